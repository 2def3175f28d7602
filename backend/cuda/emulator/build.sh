#!/usr/bin/env bash
# Builds a stand-in for the CUDA driver and NVRTC that runs kernels on the host, as an sm_80 GPU.
# It shows what kernels compute, and nothing of their speed or of Hopper's own instructions.
#
# usage: backend/cuda/emulator/build.sh DIR, and then run anything with TRIDENT_CUDA_PATH=DIR.
# It needs g++ on x86-64. Compiled kernels stay in DIR, so remove it after changing device.h.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=$(realpath -m "$1")
mkdir -p "$out"
g++ -std=c++17 -O2 -mf16c -fno-strict-aliasing -shared -fPIC -DSOURCES="\"$here\"" -DBUILT="\"$out\"" -o "$out/libcuda.so.1" "$here"/{driver,compiler,threads,matrices}.cpp
ln -sf libcuda.so.1 "$out/libnvrtc.so.13"
