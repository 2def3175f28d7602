// An elementwise program: each thread computes V neighbouring columns of one row. With WARP_ROWS a
// block takes a tile of 32 rows by 8 runs, so that a transposed load uses all that it fetches.

DEV void work(const Args& a, u32 block) {
  const idx per_row = (COLUMNS + V - 1) / V;
#if WARP_ROWS
  constexpr int DOWN = 32 / WARP_ROWS;
  const u32 across = (per_row + 7) / 8, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const idx row = (idx)(block / across) * 32 + warp % DOWN * WARP_ROWS + lane / DOWN;
  const idx column = ((idx)(block % across) * 8 + warp / DOWN * DOWN + lane % DOWN) * V;
  if (row >= ROWS || column >= COLUMNS) return;
#else
  const idx i = (idx)block * THREADS + threadIdx.x;
  if (i >= ROWS * per_row) return;
  const idx row = ONE_ROW ? 0 : (uidx)i / BY_RUNS, column = (i - row * per_row) * V;
#endif
  store(a, row, column, epilogue(a, row, column, 0, true, {}));
}
