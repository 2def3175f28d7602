// How the emulator runs a grid: one block at a time, with each of its threads as a coroutine.
#pragma once

struct Index { unsigned x; };
extern Index threadIdx, blockIdx, gridDim;

// The registers of one warp's lanes, as they were when all of them had called exchange.
typedef unsigned long long Lanes[32][4];

const Lanes& exchange(const void* mine, int bytes);
void await_block();
bool run_grid(void (*kernel)(const void*), const void* args, unsigned blocks, unsigned threads, unsigned shared_bytes);
