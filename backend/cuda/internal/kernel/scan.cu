// A running sum or product: one block for each row, which it takes in stretches of THREADS * EACH.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  constexpr int EACH = 8;
  __shared__ Wide totals[THREADS];
  const T* in = INPUT + (idx)blockIdx.x * COLUMNS;
  T* out = OUTPUT + (idx)blockIdx.x * COLUMNS;
  Wide carry = IDENTITY;
  for (idx start = 0; start < COLUMNS; start += THREADS * EACH) {
    const idx first = start + threadIdx.x * EACH;
    Wide running[EACH], total = IDENTITY;
    UNROLL for (int j = 0; j < EACH; j++) running[j] = total = first + j < COLUMNS ? COMBINE(total, (Wide)in[first + j]) : total;
    totals[threadIdx.x] = total;
    __syncthreads();
    for (int distance = 1; distance < THREADS; distance *= 2) {
      if (threadIdx.x >= distance) total = COMBINE(totals[threadIdx.x - distance], total);
      __syncthreads();
      totals[threadIdx.x] = total;
      __syncthreads();
    }
    const Wide before = threadIdx.x > 0 ? COMBINE(carry, totals[threadIdx.x - 1]) : carry;
    UNROLL for (int j = 0; j < EACH; j++) if (first + j < COLUMNS) out[first + j] = (T)COMBINE(before, running[j]);
    carry = COMBINE(carry, totals[THREADS - 1]);
    __syncthreads();
  }
}
