"""Times Trident on the GPU, checks its error against float64, and prints it beside PyTorch.

usage: gpu_table.py TRIDENT CASES OUT [--peers PEERS.tsv] [--tune] [MODEL:PRECISION[:BATCH] ...]

CASES is what export.py wrote, and PEERS.tsv what gpu_peers.py wrote. Each row is
one engine, built cold, for batch 1..32 or for the one batch that it names. Engines are built side by
side, as the peer's are, unless --alone or --tune is given; they are then timed one at a time.
int8 and fp8 are calibrated on the samples at batch 1, 3 and 4. The cosine is taken on the one at batch 32.
"""

import argparse
import csv
import json
import os
import pathlib
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx

BATCHES = {1: 0, 4: 2, 32: 3}  # batch -> its data set
DEFAULT = [f"{m}:{p}" for m in ("qkv", "resnet50", "vit", "bert") for p in ("fp32", "tf32", "fp16")]
DEFAULT += ["bert_masked:fp16", "bert:bf16", "resnet50:int8", "bert:int8", "vit:fp8", "bert:fp8"]
CALIBRATED = ("int8", "fp8")


@dataclass
class Row:
    model: str
    precision: str
    only_batch: str = ""
    build_s: float = 0.0
    error: float = 0.0
    cosine: float = 0.0
    timings: list[dict[str, Any]] = field(default_factory=list)

    @property
    def batches(self) -> list[int]:
        return [int(self.only_batch)] if self.only_batch else list(BATCHES)

    @property
    def name(self) -> str:
        return f"{self.model}:{self.precision}:{self.only_batch}".rstrip(":")


def call(*words: object) -> str:
    # Without this, NVRTC's own disk cache would make a build look faster than a cold one is.
    environment = os.environ | {"CUDA_CACHE_DISABLE": "1"}
    return subprocess.run([str(w) for w in words], check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def read(path: pathlib.Path) -> np.ndarray:
    return onnx.numpy_helper.to_array(onnx.load_tensor(str(path))).astype(np.float64)


def engine_of(args: argparse.Namespace, row: Row) -> pathlib.Path:
    return pathlib.Path(args.cases, row.model, f"{row.precision}{row.only_batch}.engine")


def shape_at(args: argparse.Namespace, row: Row, batch: int) -> str:
    rest = json.loads((args.cases / row.model / "case.json").read_text())["minShapes"].removeprefix("x:1")
    return f"x:{batch}{rest}"


def calibrate(args: argparse.Namespace, row: Row) -> None:
    folder = args.cases / row.model
    (folder / "samples").mkdir(exist_ok=True)
    for number in range(3):
        shutil.copy(folder / f"test_data_set_{number}" / "input_0.pb", folder / "samples" / f"{number}.pb")
    call(args.trident, "calibrate", folder / "model.onnx", f"--samples={folder / 'samples'}", "-o", folder / "calibration")


def build(args: argparse.Namespace, row: Row) -> None:
    folder = args.cases / row.model
    ends = [int(row.only_batch)] * 3 if row.only_batch else list(BATCHES)
    ranges = [f"--{end}Shapes={shape_at(args, row, batch)}" for end, batch in zip(("min", "opt", "max"), ends)]
    more = {"fp16": "-io=fp16", "bf16": "-io=bf16"}.get(row.precision, "")
    if row.precision in CALIBRATED:
        more = f'-io=fp16 -calibration="{folder / "calibration"}"'
    target = f"--target=cuda -precision={row.precision} {more}{' -tune' if args.tune else ''}"
    start = time.perf_counter()
    call(args.trident, "build", folder / "model.onnx", *ranges, target, "-o", engine_of(args, row))
    row.build_s = time.perf_counter() - start


def check(args: argparse.Namespace, row: Row) -> None:
    for batch in row.batches:
        data, out = args.cases / row.model / f"test_data_set_{BATCHES[batch]}", engine_of(args, row).with_suffix(".out")
        call(args.trident, "run", engine_of(args, row), data / "input_0.pb", f"--out={out}", "--format=pb")
        got, want = read(out / "output_0.pb"), read(data / "output_0.pb")
        row.error = float(np.maximum(row.error, np.linalg.norm(got - want) / np.linalg.norm(want)))
        if batch == max(BATCHES):
            got, want = got - got.mean(0), want - want.mean(0)
            row.cosine = float((got * want).sum() / np.linalg.norm(got) / np.linalg.norm(want))


def measure(args: argparse.Namespace, row: Row) -> None:
    shapes = [f"--shapes={shape_at(args, row, batch)}" for batch in row.batches]
    lines = call(args.trident, "bench", engine_of(args, row), *shapes, "--json", "--profile", "--duration=100ms")
    row.timings = [json.loads(line) for line in lines.splitlines()]


def best_of_peer(path: pathlib.Path | None) -> dict[tuple[str, str, int], tuple[float, str]]:
    if path is None:
        return {}
    ways = ("eager", "eager+graph", "compile", "compile+graph")
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
    return {(r["model"], r["precision"], int(r["batch"])): (min(float(r[w]) for w in ways), r["error"]) for r in rows}


def report(rows: list[Row], peer: dict[tuple[str, str, int], tuple[float, str]]) -> None:
    print(rows[0].timings[0]["device"])
    print("| model | precision | Trident µs | best PyTorch µs | speed-up | error | PyTorch's | cosine | build s | load s | first call ms | arena/live |")
    print("|---|---|---|---|---|---|---|---|---|---|---|---|")
    gains = []
    for row in rows:
        ours = [t["median_us"] for t in row.timings]
        theirs = [peer[key] for batch in row.batches if (key := (row.model, row.precision, batch)) in peer]
        ratios = [t / o for (t, _), o in zip(theirs, ours)]
        if row.model in ("resnet50", "vit", "bert") and row.precision in ("tf32", "fp16") and not row.only_batch:
            gains += ratios
        first = row.timings[0]
        cells = [
            row.model, row.name.partition(":")[2], " / ".join(f"{t:.1f}" if t < 100 else f"{t:.0f}" for t in ours),
            " / ".join(f"{t:.0f}" for t, _ in theirs), " / ".join(f"{r:.2f}" for r in ratios),
            f"{row.error:.1e}", theirs[0][1] if theirs else "", f"{row.cosine:.4f}" if row.cosine else "", f"{row.build_s:.1f}", f"{first['build_ms'] / 1e3:.1f}",
            f"{max(t['first_call_us'] for t in row.timings) / 1e3:.1f}", f"{first['arena_bytes'] / max(first['live_bytes'], 1):.2f}",
        ]
        print("|", " | ".join(cells), "|")
    if gains:
        print(f"geometric mean over {len(gains)} tf32 and fp16 cells without qkv: {statistics.geometric_mean(gains):.2f}; worst {min(gains):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in "trident", "cases", "out":
        parser.add_argument(name, type=pathlib.Path)
    parser.add_argument("rows", nargs="*", default=DEFAULT)
    parser.add_argument("--peers", type=pathlib.Path)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--alone", action="store_true", help="build one engine at a time, for true build times")
    args = parser.parse_intermixed_args()
    rows = [Row(*spec.split(":")[:3]) for spec in args.rows]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda row: calibrate(args, row), {row.model: row for row in rows if row.precision in CALIBRATED}.values()))
    with ThreadPoolExecutor(1 if args.alone or args.tune else 6) as pool:
        list(pool.map(lambda row: build(args, row), rows))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: check(args, row), rows))
    for row in rows:
        measure(args, row)
    args.out.write_text(json.dumps({row.name: row.timings for row in rows}))
    report(rows, best_of_peer(args.peers))


if __name__ == "__main__":
    main()
