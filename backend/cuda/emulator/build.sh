#!/usr/bin/env bash
# Builds a stand-in for the CUDA driver and NVRTC that runs kernels on the host, as an sm_80 GPU.
# It shows what kernels compute, and nothing of their speed or of Hopper's own instructions.
#
# usage: backend/cuda/emulator/build.sh DIR, and then run anything with TRIDENT_CUDA_PATH=DIR.
# It needs g++ on x86-64. Compiled kernels stay in DIR, so remove it after changing device.h.
# faults.h lists the faults that it can have.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=$(realpath -m "$1")
mkdir -p "$out"
library() { g++ -std=c++17 -mf16c -fno-strict-aliasing -shared -fPIC -DSOURCES="\"$here\"" -DBUILT="\"$out\"" -o "$out/$1" "${@:2}"; }
rm -f "$out"/lib*.so.*
library libcuda.so.1 -O2 "$here"/{driver,threads,matrices}.cpp
library libnvrtc.so.13 -DMAJOR=13 -DMINOR=0 "$here/compiler.cpp"
library libnvrtc.so.12 -DMAJOR=12 -DMINOR=1 "$here/compiler.cpp"
library libcublasLt.so.13 "$here/cublaslt.cpp"
