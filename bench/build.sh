#!/usr/bin/env bash
# Measures what a build for the CPU costs: the time per node of graphs of 2,000 and 20,000 nodes,
# and, given a model, the time and peak memory of building it. It needs GNU time.
#
#   usage: bench/build.sh [MODEL SHAPE_FLAG...]
set -euo pipefail

root=$(dirname "$0")/..
if (($# == 0)); then
	exec go test -C "$root" ./aot -run '^$' -bench Build -benchtime 1x
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -C "$root" -o "$work/trident" ./cmd/trident

# Saving waits for the disk, so bench gives the time to read and build, and build gives the memory.
"$work/trident" bench "$@" --target=cpu --duration=0 | sed 's/.*; //'
env time -f %M -o "$work/peak" "$work/trident" build "$@" --target=cpu -o "$work/engine" >/dev/null
awk -v size="$(wc -c <"$1")" '{ printf "peak memory %.0f MiB, %.2f times the file\n", $1 / 1024, $1 * 1024 / size }' "$work/peak"
