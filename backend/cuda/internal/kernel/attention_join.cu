// Joins what the blocks that shared a query's keys have found. A warp takes V columns of one result.
// With no SPLITS at all it attends by itself, for heads that fit no tile.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const idx i = (idx)blockIdx.x * (THREADS / 32) + threadIdx.x / 32, row = (uidx)i / (WIDTH / V), column = (uidx)i % (WIDTH / V) * V;
  const Query query = {(idx)((uidx)row / (uidx)HEADS / (uidx)QUERIES), (idx)((uidx)row % (uidx)HEADS), (idx)((uidx)row / (uidx)HEADS % (uidx)QUERIES)};
  if (query.batch >= BATCH) return;
  Pack<f32, V> out = {};
#ifdef PARTS
  const f32* parts = PARTS + row * SPLITS * PART_PITCH;
  f32 largest = -INFINITE, total = 0;
  const auto exponent = [](f32 score, f32 top) { return top == -INFINITE ? 0 : (score - top) * to_exponent(); };
  _Pragma("unroll 4") for (int split = threadIdx.x % 32; split < SPLITS; split += 32) {
    const f32* part = parts + split * PART_PITCH;
    const Pack<f32, V> theirs = *(const Pack<f32, V>*)(part + column);
    const f32 top = fmaxf(largest, part[WIDTH]), fading = exp2_fast(exponent(largest, top)), decay = exp2_fast(exponent(part[WIDTH], top));
    largest = top, total = fmaf(part[WIDTH + 1], decay, total * fading);
    UNROLL for (int j = 0; j < V; j++) out.at[j] = fmaf(theirs.at[j], decay, out.at[j] * fading);
  }
  const f32 fading = exp2_fast(exponent(largest, across_lanes(largest, Larger()))), scale = reciprocal(a, across_lanes(total * fading, Plus()));
  UNROLL for (int j = 0; j < V; j++) out.at[j] = across_lanes(out.at[j] * fading, Plus()) * scale;
#endif
  if (threadIdx.x % 32 == 0) store_result(a, query, column, SPLITS == 0 || is_suspect(out) ? attend_plainly(a, query, column) : out);
}
