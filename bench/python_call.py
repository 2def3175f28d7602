"""Times a call to a tiny engine from Python, and with `trident bench` from Go, to show what Python adds.

usage: python_call.py [TRIDENT]
"""

import subprocess
import sys
import tempfile
import timeit
from typing import Any

import torch
import trident

device = "cuda" if torch.cuda.is_available() else "cpu"
model, x = torch.nn.Linear(8, 8).to(device), torch.randn(4, 8, device=device)


def report(label: str, module: Any) -> None:
    def waited() -> None:
        module(x)
        stream.synchronize()

    stream: Any = torch.cuda.current_stream() if device == "cuda" else None
    module(x)
    best = min(timeit.repeat(waited if stream else lambda: module(x), number=500, repeat=10))
    print(f"{label:44} {best / 500 * 1e6:5.1f} µs", flush=True)


with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
    ahead = trident.compile(model, inputs=x)
    trident.save(ahead, f"{folder}/tiny.engine")
    report("eager PyTorch", model)
    report("trident.load", trident.load(f"{folder}/tiny.engine"))
    report("trident.compile", ahead)
    report('torch.compile(backend="trident")', torch.compile(model, backend="trident"))
    result = (model(x),)
    torch.compiler.reset()
    report("torch.compile, with a graph that does nothing", torch.compile(model, backend=lambda *_: lambda *_: result))
    if sys.argv[1:]:
        subprocess.run([sys.argv[1], "bench", f"{folder}/tiny.engine"], check=True)
