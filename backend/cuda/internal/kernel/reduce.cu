// A reduction. LANES threads share each result: lane l folds elements l, l + LANES, ..., and then
// the lanes fold by halving. That order is the same whichever way the threads lie in the block.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  constexpr int SLOTS = THREADS / LANES;
  const int lane = COLUMNS_FAST ? threadIdx.x / SLOTS : threadIdx.x % LANES;
  const int slot = COLUMNS_FAST ? threadIdx.x % SLOTS : threadIdx.x / LANES;
  const idx per_row = COLUMNS / V, i = (idx)blockIdx.x * SLOTS + slot;
  const bool live = i < ROWS * per_row;
  const idx row = (uidx)i / (uidx)per_row, column = (i - row * per_row) * V;

  Pack<T, V> total;
  UNROLL for (int j = 0; j < V; j++) total.at[j] = literal<T>(IDENTITY);
  if (live) {
    UNROLL_TERMS for (idx k = lane; k < LENGTH; k += LANES) {
      const Pack<T, V> term = prologue(a, row, column, k, true, {});
      UNROLL for (int j = 0; j < V; j++) total.at[j] = COMBINE(total.at[j], term.at[j]);
    }
  }
#if LANES > 1
  __shared__ Pack<T, V> partial[THREADS];
  for (int half = LANES / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) partial[threadIdx.x] = total;
    __syncthreads();
    if (lane < half) {
      const Pack<T, V> other = partial[threadIdx.x + half * (COLUMNS_FAST ? SLOTS : 1)];
      UNROLL for (int j = 0; j < V; j++) total.at[j] = COMBINE(total.at[j], other.at[j]);
    }
  }
#endif
  if (live && lane == 0) store(a, row, column, epilogue(a, row, column, 0, true, total));
}
