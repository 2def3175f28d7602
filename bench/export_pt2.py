"""Adds a model.pt2, for batches of 1 to 32, to each benchmark case.

The cases are those that the peers' export.py wrote. Its models are seeded, so
building one again gives the weights that the case's expected outputs came from.
"""

import argparse
import importlib
import sys
from collections.abc import Callable
from pathlib import Path

import torch

Sampler = Callable[[int], torch.Tensor]
Builder = Callable[[str], tuple[torch.nn.Module, Sampler]]

EXAMPLE_BATCH = 4
MAX_BATCH = 32


class Named(torch.nn.Module):
    """Calls a model's input x, as the cases' shapes do."""

    def __init__(self, net: torch.nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.net(x)
        return y


def export(build: Builder, case: Path, *, decompose: bool) -> None:
    """Writes the model that a case's folder is named for."""
    net, sample = build(case.name)
    batch = torch.export.Dim("batch", min=1, max=MAX_BATCH)
    program = torch.export.export(
        Named(net).eval(), (sample(EXAMPLE_BATCH),), dynamic_shapes=({0: batch},)
    )
    if decompose:
        program = program.run_decompositions()
    torch.export.save(program, case / "model.pt2")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder that holds models.py")
    parser.add_argument("cases", type=Path, help="the folder that export.py wrote")
    parser.add_argument("names", nargs="*", help="the cases to export (default: all)")
    parser.add_argument("--decompose", action="store_true", help="to core ATen ops")
    args = parser.parse_args()

    sys.path.insert(0, str(args.peers))
    build: Builder = importlib.import_module("models").build
    names = args.names or [p.parent.name for p in args.cases.glob("*/case.json")]
    if not names:
        parser.error(f"{args.cases} holds no cases")
    for name in sorted(names):
        export(build, args.cases / name, decompose=args.decompose)
        print(args.cases / name / "model.pt2")


if __name__ == "__main__":
    main()
