// Finds the moments of a product's rows, with 16 threads for each.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  constexpr int RUN = 8;
  await_predecessor();
  const idx row = (idx)blockIdx.x * (THREADS / 16) + threadIdx.x / 16;
  const T* from = A + min(row, ROWS - 1) * ROW_STRIDE;
  Totals totals;
  _Pragma("unroll 8") for (int first = 0; first < DEPTH; first += 128) {
    Totals part;
    const int k = first + threadIdx.x % 16 * RUN;
    part.add(load_if(k < DEPTH, (const Pack<T, RUN>*)(from + k)));
    part.add_lane(2), part.add_lane(1);
    totals.add(part);
  }
  totals.add_lane(8), totals.add_lane(4);
  if (threadIdx.x % 16 == 0 && row < ROWS) Moments::of(a, totals).keep(a, row);
}
