#!/usr/bin/env python3
"""Holds the trident command to ONNX Runtime on random graphs with dynamic shapes.

Each graph is built once for its range, and run at four shapes; jit then compiles it for one shape.
A graph that differs is kept, with its inputs. It needs numpy, onnx and onnxruntime."""
import argparse
import collections
import pathlib
import shutil
import subprocess
import sys
import tempfile

import hazards  # noqa: F401 (it adds to PROPOSALS)
import numpy as np
from graphs import Graph, Value, generate
from proposals import PROPOSALS

TOLERANCE = 1e-4  # of a result's largest value, or of 1


def difference(got: np.ndarray, want: np.ndarray) -> str | None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"got {got.dtype}{list(got.shape)}, want {want.dtype}{list(want.shape)}"
    allowed = TOLERANCE * abs(want).max(initial=1) if want.dtype.kind == "f" else 0
    wrong = np.argwhere(~(abs(got.astype(np.float64) - want) <= allowed))
    if len(wrong) == 0:
        return None
    at = tuple(wrong[0].tolist())
    return f"{len(wrong)} of {list(want.shape)} differ; at {at} got {got[at]}, want {want[at]}"


def first_fault(g: Graph, outputs: list[Value], command: list[str], folder: pathlib.Path) -> str | None:
    def shapes(point: int) -> str:
        return ",".join(f"{x.name}:{'x'.join(map(str, x.samples[point].shape))}" for x in g.inputs)

    def refusal(*arguments: str) -> str | None:
        done = subprocess.run([command[0], *arguments, *command[1:]], cwd=folder, capture_output=True, text=True, timeout=300, check=False)
        return f"trident {' '.join(arguments)}\n{done.stderr}" if done.returncode else None

    (folder / "model.onnx").write_bytes(g.file(outputs))
    if fault := refusal("build", "model.onnx", f"--minShapes={shapes(0)}", f"--maxShapes={shapes(1)}", "-o", "model.engine"):
        return fault
    for subject, point in [*(("model.engine", point) for point in range(len(g.points))), ("model.onnx", -1)]:
        np.savez(folder / "inputs.npz", allow_pickle=False, **{x.name: x.samples[point] for x in g.inputs})
        if fault := refusal("run", subject, "inputs.npz", "--out=."):
            return fault
        for i, y in enumerate(outputs):
            if fault := difference(np.load(folder / f"output_{i}.npy"), y.samples[point]):
                maker = next(node.name for node in g.nodes if y.name in node.output)
                return f"{subject} at {shapes(point)}: {y.name}, from {maker}: {fault}"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trident", type=pathlib.Path, help="the built command")
    parser.add_argument("--graphs", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the seed of the first graph")
    parser.add_argument("--target", default="cpu")
    arguments = parser.parse_args()
    command = [str(arguments.trident.resolve()), f"--target={arguments.target}"]
    operators: collections.Counter[str] = collections.Counter()
    failed = 0
    for seed in range(arguments.first, arguments.first + arguments.graphs):
        g, folder = generate(seed, PROPOSALS), pathlib.Path(tempfile.mkdtemp(prefix=f"graph-{seed}-"))
        operators.update(node.op_type for node in g.nodes)
        if fault := first_fault(g, [v for v in g.results if not v.read], command, folder):
            # With every value as an output, the first to differ names the node, unless fusion is at fault.
            (folder / "every-value").mkdir()
            print(f"graph {seed}, opset {g.opset}, kept in {folder}\n  {first_fault(g, [v for v in g.results if not v.wild], command, folder / 'every-value') or fault}", flush=True)
            failed += 1
        else:
            shutil.rmtree(folder)
    print(f"{arguments.graphs - failed} of {arguments.graphs} graphs agree; they have {operators.total()} nodes of {len(operators)} operators")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
