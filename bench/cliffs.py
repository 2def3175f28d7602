"""Times single operators at real sizes beside eager PyTorch, to find those that fall off a cliff. Works for the GPU and the CPU.

A time is the median of one call and the wait for it, in microseconds, with the inputs on the device; PyTorch's is the better of a
plain launch and a CUDA graph. On a GPU a case marked half runs in fp16 on both sides, and all others in float32 with tf32 off.
The error is |ours - PyTorch's float32 result| / |that result|.
"""
import argparse
import concurrent.futures
import copy
import functools
import importlib
import json
import multiprocessing
import os
import pathlib
import shutil
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy
import torch
import torchvision
from torch import nn
from torch.nn import functional as F
from wide import best_launch, median


def module(expression: str, members: Callable[[], dict[str, Any]], names: Iterable[str]) -> nn.Module:
    scope: dict[str, Any] = {"torch": torch, "F": F, "torchvision": torchvision}
    exec(f"def forward(m, {', '.join(names)}): return {expression}", scope)  # noqa: S102 - the expressions are the benchmark's own source
    net = type("Case", (nn.Module,), {"forward": scope["forward"]})()
    for name, member in members().items():
        net.register_buffer(name, member) if isinstance(member, torch.Tensor) else setattr(net, name, member)
    return net.eval()


def trident(args: argparse.Namespace, *words: object) -> str:
    try:
        done = subprocess.run([args.trident, *map(str, words)], capture_output=True, text=True, timeout=args.timeout, check=False)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"no answer to {words[0]} in {args.timeout} s") from None
    if done.returncode:
        raise RuntimeError(" ".join(done.stderr.split())[-200:])
    return done.stdout


def check(args: argparse.Namespace, folder: pathlib.Path, half: bool, exact: numpy.ndarray) -> float:
    """Builds the engine, and returns its error."""
    trident(args, "build", folder / "model.pt2", f"--target={args.device}" + " -precision=fp16 -io=fp16" * half, "-o", folder / "engine")
    trident(args, "run", folder / "engine", *sorted(folder.glob("input_*")), f"--out={folder}")
    got = numpy.load(folder / "output_0.npy").astype("f8")
    return float(numpy.linalg.norm(got - exact) / numpy.linalg.norm(exact)) if got.shape == exact.shape else float("inf")


def on_cpu(net: nn.Module, inputs: Any) -> float:
    times: list[float] = []
    stop = time.perf_counter() + 0.3
    while len(times) < 4 or time.perf_counter() < stop:
        start = time.perf_counter()
        net(*inputs)
        times.append(time.perf_counter() - start)
    time.sleep(0.3)  # its threads spin for a while, and would take cores from the next to be timed
    return statistics.median(times[1:]) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trident", type=os.path.abspath)
    parser.add_argument("device", choices=("cuda", "cpu"))
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--cases", default="models.operators", help="the module that lists them")
    parser.add_argument("--work", type=pathlib.Path, default=pathlib.Path("/tmp/cliffs"))
    parser.add_argument("--timeout", type=int, default=30)
    args, pool, prepared = parser.parse_args(), concurrent.futures.ThreadPoolExecutor(max(multiprocessing.cpu_count() // 2, 1)), {}
    records: dict[str, dict[str, Any]] = {}
    warnings.filterwarnings("ignore")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    cases = importlib.import_module(args.cases).CASES
    for name in args.names or cases:
        (expression, half, members, shapes), folder = cases[name], args.work / name
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        net, half = module(expression, members, shapes), half and args.device == "cuda"
        inputs = [torch.randn(s).half().float() if half else torch.randn(s) for s in shapes.values()]
        torch.export.save(torch.export.export(net, tuple(inputs)), folder / "model.pt2")
        for i, x in enumerate(inputs):
            numpy.save(folder / f"input_{i}.npy", (x.half() if half else x).numpy())
        net, inputs = copy.deepcopy(net).to(args.device), [x.to(args.device) for x in inputs]
        error = pool.submit(check, args, folder, half, net(*inputs).double().cpu().numpy())
        prepared[name] = error, net.half() if half else net, [x.half() if half else x for x in inputs], half
    pool.shutdown()
    for name, (error, net, inputs, half) in prepared.items():
        waits = any(word in cases[name][0] for word in ("nms", "unique", "isin", "nonzero", "[x >", "bincount", "histc"))  # a failed capture spoils later ones
        peer = on_cpu(net, inputs) if args.device == "cpu" else median(functools.partial(net, *inputs)) if waits else best_launch(net, inputs)
        record = records[name] = {"half": half, "peer": round(peer)}
        try:
            record["error"] = error.result()
            timing = trident(args, "bench", args.work / name / "engine", *sorted((args.work / name).glob("input_*")), "--json", "--duration=100ms")
            record["trident"] = round(json.loads(timing)["median_us"])
        except RuntimeError as e:
            record["failure"] = str(e)
        record["speedup"] = round(peer / record.get("trident", float("inf")), 4)
        print(f"{name:22} PyTorch {record['peer']:>8}  Trident {record.get('trident', '-'):>9}  {record['speedup']:7.3f}x  error {record.get('error', 0):.0e}", record.get("failure", ""), flush=True)
        args.out.write_text(json.dumps(records, indent=1))
        shutil.rmtree(args.work / name)
    ran = [r["speedup"] for r in records.values() if r["speedup"]]
    wrong = [name for name, r in records.items() if not r.get("error", 0) <= (3e-3 if r["half"] else 1e-4)]
    print(f"{statistics.geometric_mean(ran or [1e-9]):.2f}x over the {len(ran)} of {len(records)} that ran; {len(records) - sum(s >= 0.67 for s in ran)} under 0.67x; wrong: {wrong}")


if __name__ == "__main__":
    main()
