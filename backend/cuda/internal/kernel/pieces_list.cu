// One warp cuts runs of rows into pieces of up to LENGTH. Whatever the ENDS hold, the pieces cover each row once.

template <class Combine> DEV idx running(idx x, Combine combine) {
  UNROLL for (int distance = 1; distance < 32; distance *= 2)
    if (const idx lower = __shfl_up_sync(~0u, x, distance); threadIdx.x >= distance) x = combine(x, lower);
  return x;
}

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  idx rows_before = 0, listed = 0;
  NO_UNROLL for (idx run = threadIdx.x; run - (idx)threadIdx.x < RUNS; run += 32) {
    const idx given = run < RUNS - 1 ? min(max(ENDS[run], (i64)rows_before), (i64)ROWS) : ROWS;
    const idx end = running(given, [](idx x, idx y) { return max(x, y); }), lower_end = __shfl_up_sync(~0u, end, 1);
    const idx first = threadIdx.x == 0 ? rows_before : lower_end, count = (end - first + LENGTH - 1) / LENGTH;
    const idx after = listed + running(count, [](idx x, idx y) { return x + y; });
    NO_UNROLL for (idx i = 0; i < count; i++) Piece::at(a, after - count + i) = {run, first + i * LENGTH, min(first + (i + 1) * LENGTH, end)};
    rows_before = __shfl_sync(~0u, end, 31), listed = __shfl_sync(~0u, after, 31);
  }
  NO_UNROLL for (idx i = listed + threadIdx.x; i < MOST; i += 32) Piece::at(a, i) = {};
}
