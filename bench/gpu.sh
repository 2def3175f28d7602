#!/usr/bin/env bash
# Reproduces the GPU checks and the comparison with PyTorch, on any CUDA machine.
#
# usage: bench/gpu.sh SHARED OUT [STAGE...]
#
# SHARED is the folder with grade.py, cases.tar.xz and peers/. Logs and results go to OUT.
# The stages, all by default:
#   tests      the Go tests that need a GPU, the parity suite among them
#   node       the ONNX project's operator cases
#   zoo        the zoo and the edge cases with --parity, and the zoo again in fp16
#   full       the full-size models, from ONNX and from .pt2, with --parity, on the GPU and the CPU
#   sanitizer  compute-sanitizer's memcheck and racecheck over the zoo and part of the parity suite
#   peers      PyTorch's times
#   table      Trident's times and errors, beside PyTorch's if OUT holds them
#   static     engines for one shape beside those for the range, and builds without -tune
#   shapes     BERT at 1,000 shapes, with batch and length dynamic
#   serve      BERT's throughput over HTTP, with and without batching
#
# It needs Go, or else BIN: a folder that "bench/gpu.sh --build BIN" filled on another machine.
# The stages from "full" on need Python with torch, torchvision, transformers and onnx.
set -uo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
packages=(parity_test parity_test/ecosystem engine backend/cuda optimize examples/temporalshift examples/pipeline)

build() {
  mkdir -p "$1"
  (cd "$root" && export CGO_ENABLED=0 && go build -ldflags='-s -w' -o "$1/" ./cmd/trident ./bench/shapes ./bench/serve &&
    for package in "${packages[@]}"; do go test -c -ldflags='-s -w' -o "$1/$(basename "$package").test" "./$package" || exit; done)
}
if [ "${1:-}" = --build ]; then
  build "$(realpath -m "$2")"
  exit
fi
[ $# -ge 2 ] || { sed -n '2,/^set/s/^# \{0,1\}//p' "$0"; exit 1; }

shared=$(realpath "$1") out=$(realpath -m "$2") work=${WORK:-${TMPDIR:-/tmp}/trident-gpu}
shift 2
[ $# -gt 0 ] || set -- tests node zoo full sanitizer peers table static shapes serve
mkdir -p "$out" "$work"
bin=$(realpath -m "${BIN:-$work/bin}")
[ -n "${BIN:-}" ] || build "$bin" || exit
[ -d "$work/zoo" ] || tar -xf "$shared/cases.tar.xz" -C "$work"
export TRIDENT_REQUIRE_GPU=1 TRIDENT_CACHE_DIR=off PYTHONDONTWRITEBYTECODE=1

# export_models MODEL... writes those of the full-size cases that are not there yet, side by side.
export_models() {
  local model
  for model; do
    [ -f "$work/full/$model/test_data_set_3/output_0.pb" ] || OMP_NUM_THREADS=2 python3 "$shared/peers/export.py" "$work/full" "$model" >/dev/null 2>&1 &
  done
  wait
}

grade() { TRIDENT_CACHE_DIR=$work/cache python3 "$shared/grade.py" "$bin/trident" "$@"; }

stage_tests() {
  local status=0
  for package in "${packages[@]}"; do
    (cd "$root/$package" && "$bin/$(basename "$package").test" -test.skip 'KernelsCompile|/^cpu$') || status=1
  done
  return $status
}

stage_node() { TRIDENT_TEST_ONNX_NODE=$work/onnx-node "$bin/parity_test.test" -test.run 'ONNXNode/cuda'; }

stage_zoo() {
  grade "$work/zoo" --target=cuda --parity && grade "$work/edges" --target=cuda --parity &&
    grade "$work/zoo" --target='cuda -precision=fp16' --tolerance 2e-2 --parity
}

stage_full() {
  export_models qkv resnet50 vit bert bert_masked
  python3 "$root/bench/export_pt2.py" "$shared/peers" "$work/full" qkv resnet50 vit bert &&
    grade "$work/full" --target=cuda --parity && grade "$work/full" --target=cpu --parity --jobs 3
}

stage_sanitizer() {
  for tool in memcheck racecheck; do
    compute-sanitizer --tool "$tool" --error-exitcode 1 "$bin/parity_test.test" \
      -test.run '(Architectures|Products|Kernels|QuantizedModels)Give/^cuda(_-precision=fp16|_-tactic=mma)?$' || return
    TRIDENT_CACHE_DIR=$work/cache compute-sanitizer --tool "$tool" --error-exitcode 1 --target-processes all \
      python3 "$shared/grade.py" "$bin/trident" "$work/zoo" --target=cuda || return
  done
}

stage_peers() { (cd "$shared/peers" && python3 gpu_peers.py "$out/peers.tsv" {qkv,vit,bert}:{fp32,tf32,fp16} resnet50:{tf32,fp16} bert:bf16); }

stage_table() {
  local peers=()
  [ ! -f "$out/peers.tsv" ] || peers=(--peers "$out/peers.tsv")
  export_models qkv resnet50 vit bert bert_masked
  python3 "$root/bench/gpu_table.py" "$bin/trident" "$work/full" "$out/table.json" "${peers[@]}" --tune
}

stage_static() {
  export_models qkv resnet50 vit bert
  python3 "$root/bench/gpu_table.py" "$bin/trident" "$work/full" "$out/static.json" --alone qkv:fp32 {resnet50,vit,bert}:fp16{,:1,:4,:32}
}

stage_shapes() {
  python3 "$root/bench/export_any_length.py" "$shared/peers" "$work/any_length.onnx" 2>/dev/null &&
    "$bin/trident" build "$work/any_length.onnx" --minShapes=x:1x1 --optShapes=x:4x128 --maxShapes=x:32x256 \
      --target='cuda -precision=fp16' -o "$work/any_length.engine" && "$bin/shapes" "$work/any_length.engine"
}

# It serves the engine that the stage "table" or "static" left.
stage_serve() { "$bin/serve" "$work/full/bert/fp16.engine"; }

failed=0
for stage; do
  printf '\n== %s (at %d s)\n' "$stage" "$SECONDS"
  "stage_$stage" 2>&1 | tee -a "$out/gpu.log" | tail -n 30 || { failed=1; echo "FAILED: $stage"; }
done
exit $failed
