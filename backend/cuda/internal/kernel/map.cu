// An elementwise program: each thread computes V neighbouring columns of one row.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  if (!APART) await_predecessor();
  const idx per_row = (COLUMNS + V - 1) / V, i = (idx)blockIdx.x * THREADS + threadIdx.x;
  if (i >= ROWS * per_row) return;
  const idx row = ONE_ROW ? 0 : (uidx)i / (uidx)per_row, column = (i - row * per_row) * V;
  store(a, row, column, epilogue(a, row, column, 0, true, {}));
}
