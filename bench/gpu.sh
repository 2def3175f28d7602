#!/usr/bin/env bash
# Reproduces the GPU checks and the comparison with PyTorch, on any CUDA machine.
#
# usage: bench/gpu.sh OUT [STAGE...]
#
# Logs and results go to OUT. The stages, all by default:
#   tests      the Go tests that need a GPU, the parity suite among them
#   sanitizer  compute-sanitizer's memcheck and racecheck over part of the parity suite
#   wide       models of many kinds, beside PyTorch
#   cliffs     single operators, beside PyTorch
#   twins      a second member of each family of those two
#   attention  attention at each length, and with other heads and masks, beside PyTorch
#   peers      PyTorch's times for the headline models
#   table      Trident's times and errors, beside PyTorch's if OUT holds them
#   tuned      the same with -tune, for the three large models in tf32 and fp16
#   static     engines for one shape beside those for the range, each built alone
#   unbounded  jit's engines, whose batch has no bound, beside aot's
#   shapes     BERT at 1,000 shapes, with batch and length dynamic
#   padded     BERT on a full batch, and on batches of which half is padding
#   tokens     an ONNX decoder whose past is kept
#   serve      BERT's throughput over HTTP, with and without batching
#
# It needs Go, or else BIN: a folder that "bench/gpu.sh --build BIN" filled on another machine.
# The stages from "wide" on need Python with torch, torchvision, transformers and onnx.
set -uo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
packages=(parity_test frontend/internal/compose parity_test/ecosystem engine backend/cuda optimize examples/temporalshift examples/pipeline)

build() {
  mkdir -p "$1"
  (cd "$root" && export CGO_ENABLED=0 && go build -ldflags='-s -w' -o "$1/" ./cmd/trident ./bench/{padded,serve,shapes,tokens,unbounded} &&
    for package in "${packages[@]}"; do go test -c -ldflags='-s -w' -o "$1/$(basename "$package").test" "./$package" || exit; done)
}
if [ "${1:-}" = --build ]; then
  build "$(realpath -m "$2")"
  exit
fi
[ $# -ge 1 ] || { sed -n '2,/^set/s/^# \{0,1\}//p' "$0"; exit 1; }

out=$(realpath -m "$1") work=${WORK:-${TMPDIR:-/tmp}/trident-gpu}
shift
[ $# -gt 0 ] || set -- tests sanitizer wide cliffs twins attention peers table tuned static unbounded shapes padded tokens serve
mkdir -p "$out" "$work"
bin=$(realpath -m "${BIN:-$work/bin}")
[ -n "${BIN:-}" ] || build "$bin" || exit
export TRIDENT_REQUIRE_GPU=1 TRIDENT_CACHE_DIR=off PYTHONDONTWRITEBYTECODE=1

# export_models MODEL... writes those of the full-size cases that are not there yet, side by side.
export_models() {
  local model
  for model; do
    [ -f "$work/full/$model/test_data_set_3/output_0.pb" ] || OMP_NUM_THREADS=2 python3 "$root/bench/export.py" "$work/full" "$model" >/dev/null 2>&1 &
  done
  wait
}

stage_tests() {
  local status=0
  for package in "${packages[@]}"; do
    (cd "$root/$package" && "$bin/$(basename "$package").test" -test.skip 'KernelsCompile|/^cpu$') || status=1
  done
  return $status
}

stage_wide() { python3 "$root/bench/wide.py" "$bin/trident" "$out/wide.json" --work "$work/wide"; }

stage_cliffs() { python3 "$root/bench/cliffs.py" "$bin/trident" cuda "$out/cliffs.json" --work "$work/cliffs"; }

stage_twins() {
  python3 "$root/bench/wide.py" "$bin/trident" "$out/more_wide.json" --work "$work/wide" --models models.more_wide &&
    python3 "$root/bench/cliffs.py" "$bin/trident" cuda "$out/more_cliffs.json" --work "$work/cliffs" --cases models.more_operators
}

stage_attention() {
  for cases in attention more_attention; do
    python3 "$root/bench/cliffs.py" "$bin/trident" cuda "$out/$cases.json" --work "$work/cliffs" --cases "models.$cases" || return
  done
}

sanitize() { compute-sanitizer --tool "$1" --error-exitcode 1 "$bin/parity_test.test" -test.parallel 1 -test.run "$2"; }

# racecheck takes small cases, since it does not finish a deep product.
stage_sanitizer() {
  local half='^cuda_-precision=fp16$'
  sanitize memcheck "(Architectures|Products|Windows|Sequences)Give/$half" && sanitize memcheck 'TestKernelsGive/^cuda$' &&
    sanitize racecheck "ArchitecturesGive/$half" &&
    sanitize racecheck "(Products|Sequences)Give/$half/^(odd_|norms_|gated|patch|decoding\$|decoding_from|large_scores|more_heads)" &&
    sanitize racecheck 'TestKernelsGive/^cuda$/^(small_steps|short_rows|transposes|group|few_best|transforms|search|long_scatters)'
}

stage_peers() { python3 "$root/bench/gpu_peers.py" "$out/peers.tsv" {qkv,vit,bert}:{fp32,tf32,fp16} resnet50:{tf32,fp16} bert:bf16; }

# table NAME ARGUMENT... times some of the headline models.
table() {
  local peers=()
  [ ! -f "$out/peers.tsv" ] || peers=(--peers "$out/peers.tsv")
  export_models qkv resnet50 vit bert bert_masked
  python3 "$root/bench/gpu_table.py" "$bin/trident" "$work/full" "$out/$1.json" "${peers[@]}" "${@:2}"
}

stage_table() { table table; }

stage_tuned() { table tuned --tune {resnet50,vit,bert}:{tf32,fp16}; }

stage_static() { table static --alone qkv:fp32 {resnet50,vit,bert}:fp16{,:1,:4,:32}; }

stage_unbounded() {
  export_models resnet50 bert mobilenet
  for model in resnet50 bert mobilenet; do
    echo "$model" && "$bin/unbounded" "$work/full/$model/model.onnx" || return
  done
}

stage_shapes() {
  python3 "$root/bench/export_any_length.py" "$work/any_length.onnx" 2>/dev/null &&
    "$bin/trident" build "$work/any_length.onnx" --minShapes=x:1x1 --optShapes=x:4x128 --maxShapes=x:32x256 \
      --target='cuda -precision=fp16' -o "$work/any_length.engine" && "$bin/shapes" "$work/any_length.engine"
}

stage_padded() { "$bin/padded" -target 'cuda -precision=fp16' && "$bin/padded" -target 'cuda -precision=tf32'; }

stage_tokens() { python3 "$root/bench/decoder_onnx.py" "$work/decoder.onnx" && "$bin/tokens" "$work/decoder.onnx"; }

# It serves the engine that the stage "table" or "static" left.
stage_serve() { "$bin/serve" "$work/full/bert/fp16.engine"; }

failed=0
for stage; do
  printf '\n== %s (at %d s)\n' "$stage" "$SECONDS"
  "stage_$stage" 2>&1 | tee -a "$out/gpu.log" | tail -n 30 || { failed=1; echo "FAILED: $stage"; }
done
exit $failed
