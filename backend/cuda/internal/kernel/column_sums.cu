// A vector times a product's weights, once, as they are packed. A warp takes a column.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const i64 column = (i64)blockIdx.x * (THREADS / 32) + threadIdx.x / 32;
  if (column >= COLUMNS) return;
  f64 sum = 0;
  for (i64 k = threadIdx.x % 32; k < DEPTH; k += 32) sum += (f64)VECTOR[k] * widen(INPUT[column * COLUMN_STRIDE + k * CHANNEL_STRIDE]);
  sum = across_lanes(sum, [](f64 x, f64 y) { return x + y; });
#ifdef BIAS
  sum += BIAS[column];
#endif
  if (threadIdx.x % 32 == 0) OUTPUT[column] = sum;
}
