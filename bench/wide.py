"""Times Trident beside PyTorch on the GPU, in fp16, over many kinds of model.

Trident builds one engine for a model's whole range, from its .pt2. PyTorch's figure is its best of four at each size:
eager, and torch.compile for that one size with frozen weights, each launched plainly and from a CUDA graph.
A figure is the median wall time of one call and the wait for it, in microseconds, with the inputs on the device.
An error is |result - float32 result| / |float32 result|, for the first output at the smallest size.
All models are prepared side by side and then timed one at a time. OUT.json also holds Trident's slowest steps.
"""
import argparse
import importlib
import json
import multiprocessing
import os
import pathlib
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from typing import Any

import numpy


def median(call: Callable[[], object]) -> float:
    import torch
    times: list[float] = []
    stop = time.perf_counter() + 0.25
    while len(times) < 8 or (len(times) < 100 and time.perf_counter() < stop):
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:]) * 1e6


def best_launch(f: Callable[..., object], inputs: Any) -> float:
    import torch
    plain, graph = median(lambda: f(*inputs)), torch.cuda.CUDAGraph()
    try:
        with torch.cuda.graph(graph):
            f(*inputs)
    except RuntimeError:  # it waits for the host
        return plain
    return min(plain, median(graph.replay))


def narrow(inputs: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(x.half() if x.is_floating_point() else x for x in inputs)


def first(y: Any) -> numpy.ndarray:
    return (y[0] if isinstance(y, tuple) else y).float().cpu().numpy()


def prepare(args: argparse.Namespace, name: str, folder: pathlib.Path) -> tuple[Any, dict[int, Any]]:
    """Writes the .pt2, its inputs and their shapes. Returns the module and its inputs at each size."""
    import models
    import torch
    make, sample, sizes, axes = importlib.import_module(args.models).MODELS[name]
    torch.manual_seed(0)
    net = make()
    half = getattr(net, "half_on_disk", False)
    net = net.eval().half() if half else models.roughen(net, lambda n: sample(2)[0])
    example, dynamic = sample(max(sizes[0], 2)), torch.export.ShapesCollection()
    example, size = narrow(example) if half else example, torch.export.Dim.DYNAMIC(max=max(sizes[-1], 3))
    for x, axis in zip(example, axes):
        dynamic[x] = {axis: size}
    program = torch.export.export(net, example, dynamic_shapes=dynamic if axes else None)
    torch.export.save(program, folder / "model.pt2")
    inputs = {n: narrow(sample(n)) for n in sizes}
    for i, x in enumerate(inputs[sizes[0]]):
        numpy.save(folder / f"input_{i:02}.npy", x.numpy())
    names = program.graph_signature.user_inputs
    shapes = {n: ",".join(f"{k}:{'x'.join(map(str, x.shape))}" for k, x in zip(names, xs)) for n, xs in inputs.items()}
    (folder / "shapes.json").write_text(json.dumps(shapes))
    return net, inputs


def trident(args: argparse.Namespace, *words: object) -> str:
    done = subprocess.run([args.trident, *map(str, words)], capture_output=True, text=True, timeout=args.deadline if words[0] == "build" else 40, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip()[-400:])
    return done.stdout


def build(args: argparse.Namespace, folder: pathlib.Path, exact: numpy.ndarray) -> dict[str, float]:
    """Builds the engine and checks its answer."""
    shapes, start = list(json.loads((folder / "shapes.json").read_text()).values()), time.time()
    trident(args, "build", folder / "model.pt2", f"--minShapes={shapes[0]}", f"--optShapes={shapes[-1]}", f"--maxShapes={shapes[-1]}", f"--target={args.target}", "-o", folder / "engine")
    seconds = time.time() - start
    trident(args, "run", folder / "engine", *sorted(folder.glob("input_*")), f"--out={folder}")
    return {"build_s": round(seconds, 1), "error": float(numpy.linalg.norm(numpy.load(folder / "output_0.npy") - exact) / numpy.linalg.norm(exact))}


def worker(args: argparse.Namespace, name: str, pipe: Connection) -> None:
    folder = args.work / name
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="2", TORCHINDUCTOR_CACHE_DIR=str(folder / "inductor"))
    warnings.filterwarnings("ignore")
    import concurrent.futures

    import torch
    import torch._inductor.config
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    net, inputs = prepare(args, name, folder)
    if args.export_only:
        return pipe.send({})
    torch.backends.cudnn.allow_tf32 = False
    inputs = {n: [x.cuda() for x in xs] for n, xs in inputs.items()}
    small = next(iter(inputs.values()))
    exact = first(net.cuda().float()(*(x.float() if x.is_floating_point() else x for x in small)))
    ours = concurrent.futures.ThreadPoolExecutor().submit(build, args, folder, exact)
    torch.backends.cudnn.benchmark = torch._inductor.config.freezing = True
    peer_type = getattr(net, "peer_type", torch.float16)
    net = net.to(peer_type).to(memory_format=torch.channels_last_3d if small[0].dim() == 5 else torch.channels_last)
    inputs = {n: [x.to(peer_type) if x.is_floating_point() else x for x in xs] for n, xs in inputs.items()}
    small = next(iter(inputs.values()))
    record: dict[str, Any] = {"peer_error": float(((first(net(*small)) - exact) ** 2).sum() ** 0.5 / (exact ** 2).sum() ** 0.5)}
    peers, start = {"eager": net}, time.time()
    if not args.peers:
        try:
            compiled = torch.compile(net, dynamic=False)
            for xs in inputs.values():
                compiled(*xs), net(*xs)
            peers["compiled"], record["peer_build_s"] = compiled, round(time.time() - start)
        except RuntimeError as e:
            record["peer_failure"] = str(e)[:200]
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    pipe.send(record | ({"failure": str(ours.exception())} if ours.exception() else ours.result()))
    pipe.recv()
    pipe.send({str(n): {} if args.peers else {k: round(best_launch(f, xs)) for k, f in peers.items()} for n, xs in inputs.items()})


def bench(args: argparse.Namespace, name: str, record: dict[str, Any]) -> None:
    folder = args.work / name
    shapes = json.loads((folder / "shapes.json").read_text())
    inputs = [f"--shapes={s}" for s in shapes.values()]
    if len(shapes) == 1:  # a decoder's work depends on its position
        inputs = sorted(map(str, folder.glob("input_*")))
    lines = trident(args, "bench", folder / "engine", *inputs, "--json", "--profile", "--duration=200ms")
    for size, timed in zip(shapes, map(json.loads, lines.splitlines())):
        steps: dict[str, tuple[int, int]] = {}
        for step in timed["steps"]:
            count, total = steps.get(key := f"{step['kind']} {step.get('tactic', '').split(' ')[0]}".strip(" ,"), (0, 0))
            steps[key] = count + 1, round(total + step["time_us"])
        record["sizes"][size].update(trident=round(timed["median_us"]), steps=dict(sorted(steps.items(), key=lambda s: -s[1][1])[:6]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trident", type=os.path.abspath)
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("names", nargs="*", help="default: all")
    parser.add_argument("--models", default="models.wide", help="the module that lists them")
    parser.add_argument("--target", default="cuda -precision=fp16 -io=fp16")
    parser.add_argument("--peers", type=pathlib.Path, help="take PyTorch's times from this earlier OUT.json, to iterate; not for figures that are reported")
    parser.add_argument("--export-only", action="store_true", help="write the models under --work and stop; needs no GPU")
    parser.add_argument("--work", type=pathlib.Path, default=pathlib.Path("/tmp/wide"))
    parser.add_argument("--deadline", type=int, default=360, help="seconds for preparing")
    args, context, workers = parser.parse_args(), multiprocessing.get_context("spawn"), {}
    records: dict[str, dict[str, Any]] = {}
    for name in args.names or importlib.import_module(args.models).MODELS:
        pipe, theirs = context.Pipe()
        workers[name] = context.Process(target=worker, args=(args, name, theirs)), pipe
        workers[name][0].start()
        theirs.close()
    stop = time.time() + args.deadline
    for name, (process, pipe) in workers.items():
        try:
            records[name] = pipe.recv() if pipe.poll(max(0, stop - time.time())) else {"unprepared": "past the deadline"}
        except EOFError:
            records[name] = {"unprepared": "its script failed"}
        if "unprepared" in records[name]:
            process.kill()
            print(name, records[name], flush=True)
    ratios = []
    for name, record in records.items():
        if args.export_only or "unprepared" in record:
            continue
        process, pipe = workers[name]
        try:
            pipe.send("your turn")
            record["sizes"] = pipe.recv()
            process.join()
            for size, earlier in json.loads(args.peers.read_text())[name]["sizes"].items() if args.peers else ():
                record["sizes"][size] = {k: earlier[k] for k in ("eager", "compiled") if k in earlier}
            if "failure" not in record:
                bench(args, name, record)
        except (EOFError, RuntimeError, subprocess.TimeoutExpired) as e:
            record["failure"] = "too slow to time" if isinstance(e, subprocess.TimeoutExpired) else repr(e)
        for size, cell in record.get("sizes", {}).items():
            peer = min(cell.get(k, float("inf")) for k in ("eager", "compiled"))
            cell["speedup"] = round(peer / cell["trident"], 4) if "trident" in cell else 0
            ratios.append(cell["speedup"])
            print(f"{name:14}{size:>5}  PyTorch {peer:>7}  Trident {cell.get('trident', '-'):>8}  {cell['speedup']:5.2f}x  error {record.get('error', 0):.0e} (PyTorch {record['peer_error']:.0e})", record.get("failure", "")[:150], flush=True)
        args.out.write_text(json.dumps(records, indent=1))
    if ran := [r for r in ratios if r]:
        print(f"{statistics.geometric_mean(ran):.2f}x over the {len(ran)} of {len(ratios)} cells that ran; worst {min(ran):.2f}x")


if __name__ == "__main__":
    main()
