// A running fold. LANES threads walk along a row in stretches of LANES * V. With STRETCHES a block
// takes one stretch, and either stores its total in TOTALS or goes on from the CARRIES before it.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  constexpr int STRETCH = LANES * V, IN_WARP = LANES < 32 ? LANES : 32;
  const int lane = threadIdx.x % LANES;
  const Wide identity = literal<Wide>(IDENTITY);
  Wide carry = identity;
#ifdef STRETCHES
  const idx row = blockIdx.x / (u32)STRETCHES, begin = (idx)(blockIdx.x % (u32)STRETCHES) * STRETCH, end = begin + 1;
#else
  const idx row = (idx)blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES, begin = 0, end = row < ROWS ? COLUMNS : 0;
#endif
#ifdef CARRIES
  if (begin > 0) carry = CARRIES[blockIdx.x - 1];
#endif
  for (idx start = begin; start < end; start += STRETCH) {
    const idx first = start + lane * V;
    Pack<T, V> run = {};
    if (first < COLUMNS) run = prologue(a, row, first, 0, true, {});
    Wide running[V], total = identity;
    UNROLL for (int j = 0; j < V; j++) running[j] = total = first + j < COLUMNS ? COMBINE(total, (Wide)run.at[j]) : total;
    UNROLL for (int distance = 1; distance < IN_WARP; distance *= 2) {
      const Wide earlier = __shfl_up_sync(~0u, total, distance);
      if (lane % IN_WARP >= distance) total = COMBINE(earlier, total);
    }
    Wide before = carry;
    const Wide in_warp = __shfl_up_sync(~0u, total, 1);
#if LANES > 32
    __shared__ Wide of_warp[LANES / 32];
    __syncthreads();
    if (lane % 32 == 31) of_warp[lane / 32] = total;
    __syncthreads();
    UNROLL for (int warp = 0; warp < LANES / 32; warp++) {
      if (warp == lane / 32) before = carry;
      carry = COMBINE(carry, of_warp[warp]);
    }
#else
    carry = COMBINE(carry, __shfl_sync(~0u, total, threadIdx.x % 32 | LANES - 1));
#endif
#ifdef TOTALS
    if (lane == 0) TOTALS[blockIdx.x] = carry;
#else
    if (lane % IN_WARP > 0) before = COMBINE(before, in_warp);
    UNROLL for (int j = 0; j < V; j++) run.at[j] = (T)COMBINE(before, running[j]);
    T* to = OUTPUT + (idx)((uidx)row / (uidx)INNER * COLUMNS + first) * INNER + (uidx)row % (uidx)INNER;
    if (INNER == 1) store_run(to, run, COLUMNS - first);
    else UNROLL for (int j = 0; j < V; j++) if (first + j < COLUMNS) to[j * INNER] = run.at[j];
#endif
  }
}
