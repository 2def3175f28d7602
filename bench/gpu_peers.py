"""Times PyTorch on the GPU: eager, and torch.compile (dynamic batch, frozen weights),
each launched plainly and replayed from a CUDA graph. Inputs stay on the device;
a figure is the median wall time of one call plus a synchronize, in microseconds.
The last column is eager's ‖error‖ / ‖float64 result‖ at batch 4.

usage: gpu_peers.py OUT.tsv [MODEL:PRECISION ...]
All cases compile side by side, then are timed one at a time.
"""
import functools
import multiprocessing as mp
import os
import pathlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

CASES = ["qkv:fp32", "qkv:tf32", "qkv:fp16", "resnet50:tf32", "resnet50:fp16",
         "vit:fp32", "vit:tf32", "vit:fp16", "bert:fp32", "bert:tf32", "bert:fp16"]
BATCHES = [1, 4, 32]
DTYPES = {"fp32": "float32", "tf32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def case(spec: str, out: str, ready: Any, turn: Any) -> None:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = "/tmp/inductor-" + spec.replace(":", "-")
    import models
    import torch
    import torch._inductor.config
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    name, precision = spec.split(":")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"
    torch.backends.cudnn.benchmark = True
    torch._inductor.config.freezing = True
    net, sample = models.build(name)
    dtype = getattr(torch, DTYPES[precision])
    probe = sample(4).cuda()

    def cast(x: torch.Tensor, to: torch.dtype) -> torch.Tensor:
        return x.to(to) if x.is_floating_point() else x

    exact = net.to("cuda", torch.float64)(cast(probe, torch.float64))
    error = (net.to(dtype)(cast(probe, dtype)) - exact).norm() / exact.norm()
    if name == "resnet50":
        net = net.to(memory_format=torch.channels_last)
    inputs = {b: cast(sample(b).cuda(), dtype) for b in BATCHES}

    def median(call: Callable[[], object]) -> float:
        times = []
        for _ in range(70):
            start = time.perf_counter()
            call()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        return statistics.median(times[10:]) * 1e6

    def replay(f: Callable[..., object], x: torch.Tensor) -> float:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            f(x)
        return median(graph.replay)

    try:
        compiled = torch.compile(net)
        torch._dynamo.mark_dynamic(inputs[4], 0, min=2, max=32)
        start = time.perf_counter()
        compiled(inputs[4])
        torch.cuda.synchronize()
        build_s = time.perf_counter() - start
        for x in inputs.values():
            compiled(x), net(x)
        torch.cuda.synchronize()
    finally:
        ready.wait(timeout=400)
    with turn, open(out, "a") as f:
        for b, x in inputs.items():
            row = [median(functools.partial(net, x)), replay(net, x), median(functools.partial(compiled, x)), replay(compiled, x)]
            print(name, precision, b, *(f"{t:.0f}" for t in row), f"{build_s:.0f}", f"{error:.0e}", sep="\t", file=f, flush=True)


if __name__ == "__main__":
    out, cases = sys.argv[1], sys.argv[2:] or CASES
    if unknown := [c for c in cases if c.partition(":")[2] not in DTYPES]:
        sys.exit(f"unknown precision in {unknown}")
    with open(out, "w") as f:
        print("model\tprecision\tbatch\teager\teager+graph\tcompile\tcompile+graph\tfirst_compile_s\terror", file=f)
    ctx = mp.get_context("spawn")
    ready, turn = ctx.Barrier(len(cases)), ctx.Lock()
    workers = [ctx.Process(target=case, args=(c, out, ready, turn)) for c in cases]
    for w in workers:
        w.start()
    for w in workers:
        w.join()
    print(pathlib.Path(out).read_text())
