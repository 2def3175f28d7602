#!/usr/bin/env bash
# Compares Trident with ONNX Runtime on the CPU: the same files, the same threads, in alternation.
# It also gives how the time grows from batch 4 to batch 32, and the resident memory. It needs Linux.
#
#   usage: bench/cpu.sh [CASES]
#
# CASES keeps the models between runs. Each figure is the median of the rounds' medians.
#
#   PYTHON  an interpreter with torch, torchvision, transformers, onnx and onnxruntime (python3)
#   MODELS  the models to time (all below)
#   ROUNDS  how often to alternate (2)
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bench=$(dirname "$0")
mkdir -p "${1:-$work/cases}"
cases=$(cd "${1:-$work/cases}" && pwd)
python=${PYTHON:-python3}
models=${MODELS:-qkv resnet50 vit bert mobilenet encoder16 encoder128}
threads=$("$python" -c 'import os; print(os.cpu_count())')
export PYTHONDONTWRITEBYTECODE=1

CGO_ENABLED=0 go build -C "$bench/.." -o "$work/" ./cmd/trident ./bench/resident

# ours BATCH... times the current model, with one engine for batches of 1 to 32.
ours() {
	local batch shapes=()
	for batch; do shapes+=("--shapes=x:$batch$shape"); done
	"$work/trident" bench "$cases/$model/model.onnx" --json --target="cpu -threads=$threads" \
		--minShapes="x:1$shape" --optShapes="x:4$shape" --maxShapes="x:32$shape" "${shapes[@]}"
}

for model in $models; do
	[[ -f $cases/$model/model.onnx ]] || "$python" "$bench/export.py" "$cases" "$model" >&2
	mkdir -p "$work/only/$model"
	ln -s "$cases/$model" "$work/only/$model/$model"
	shape=$(sed 's/.*"minShapes": "x:1\([^"]*\)".*/\1/' "$cases/$model/case.json")
	for round in $(seq "${ROUNDS:-2}"); do
		echo "$model, round $round" >&2
		"$python" "$bench/cpu_peers.py" "$work/only/$model" >>"$work/$model.theirs"
		ours 1 4 >>"$work/$model.ours"
	done
	echo "$model, batch 32" >&2
	ours 4 32 4 >"$work/$model.growth"
	"$work/resident" -target="cpu -threads=$threads" "$cases/$model/model.onnx" >"$work/$model.memory"
done

"$python" - "$work" "$models" <<'END'
import json, pathlib, statistics, sys

import onnxruntime

work, main, ratios = pathlib.Path(sys.argv[1]), {"qkv", "resnet50", "vit", "bert"}, {}
print("| model | batch | Trident, ms | ONNX Runtime, ms | ratio |\n|---|--:|--:|--:|--:|")
for model in sys.argv[2].split():
    runs = [json.loads(line) for line in (work / f"{model}.ours").read_text().splitlines()]
    rows = [line.split("\t") for line in (work / f"{model}.theirs").read_text().splitlines()]
    for batch in "1", "4":
        ours = statistics.median(run["median_us"] / 1e3 for run in runs if run["shapes"].startswith(f"x:{batch}x"))
        theirs = statistics.median(float(row[2]) for row in rows if row[1] == batch)
        ratios[model, batch] = ours / theirs
        print(f"| {model} | {batch} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
print(f"\n{runs[0]['device']}, against ONNX Runtime {onnxruntime.__version__}")
for names in [m for m in sys.argv[2].split() if m in main], sys.argv[2].split():
    if cells := [ratio for (model, _), ratio in ratios.items() if model in names]:
        print(f"geometric mean {statistics.geometric_mean(cells):.2f}, worst {max(cells):.2f}: {', '.join(names)}")

print("\n| model | batch 32, ms | over batch 4 | weights, MiB | packed | arena | resident | over weights + arena |\n|---|" + "--:|" * 7)
for model in sys.argv[2].split():
    before, large, after = (json.loads(line)["median_us"] / 1e3 for line in (work / f"{model}.growth").read_text().splitlines())
    memory = json.loads((work / f"{model}.memory").read_text())
    sizes = memory["weights"], memory["packed"], memory["arena"], memory["resident"] - memory["idle"] - memory["tensors"]
    print(f"| {model} | {large:.1f} | {2 * large / (before + after):.2f} | {' | '.join(f'{n / 2**20:.0f}' for n in sizes)} | {memory['ratio']:.2f} |")
print(f"\nResident memory leaves out the inputs, the outputs, and the {memory['idle'] / 2**20:.0f} MiB of the process before the model is read.")
END
