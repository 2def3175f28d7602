"""Times a call to a tiny engine with 200 weights from Python, and with `trident bench` from Go, to show what Python adds.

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


class Scales(torch.nn.Module):
    """Has 100 layers of two weights each. Their sums are constants, so the engine has almost nothing to do."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.LayerNorm(8) for _ in range(100))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * sum(layer.weight for layer in self.layers) + sum(layer.bias for layer in self.layers)  # type: ignore[misc]


def microseconds(*modules: Any) -> list[float]:
    """Returns the best time of each. They take turns, so that a busy spell falls on all alike."""
    def once(module: Any) -> float:
        def waited() -> None:
            module(x)
            stream.synchronize()

        module(x)
        return timeit.timeit(waited if stream else lambda: module(x), number=20) / 20 * 1e6

    stream: Any = torch.cuda.current_stream() if device == "cuda" else None
    return [min(times) for times in zip(*([once(module) for module in modules] for _ in range(200)))]


model, x = Scales().to(device), torch.randn(4, 8, device=device)
with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
    ahead, result = trident.compile(model, inputs=x), (model(x),)
    trident.save(ahead, f"{folder}/tiny.engine")
    loaded, compiled, whole, dynamo = microseconds(
        trident.load(f"{folder}/tiny.engine"), ahead, torch.compile(model, backend="trident"), torch.compile(model, backend=lambda *_: lambda *_: result))
    print(f"trident.load                     {loaded:5.1f} µs")
    print(f"trident.compile                  {compiled:5.1f} µs")
    print(f'torch.compile(backend="trident") {whole - dynamo:5.1f} µs, besides the {dynamo:.1f} µs that it takes with a back end that does nothing')
    with torch.enable_grad():
        (unfrozen,) = microseconds(ahead)
        model.requires_grad_(False)
        print(f"trident.compile without no_grad  {unfrozen:5.1f} µs, or {microseconds(ahead)[0]:.1f} µs with frozen weights", flush=True)
    if sys.argv[1:]:
        subprocess.run([sys.argv[1], "bench", f"{folder}/tiny.engine"], check=True)
