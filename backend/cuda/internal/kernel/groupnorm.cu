// The three phases of a group norm. A part is the mean of a stretch of one channel, and the sum of
// the squares of its deviations, which can be joined with others without cancellation. They lie as [images, stretches, channels].

typedef Pack<f32, 2> Pair;

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const auto count_of = [&](idx stretch) { return min(PIXELS - stretch * STRETCH, (idx)STRETCH); };
#ifdef JOIN
  const idx first = (idx)blockIdx.x * PER_GROUP, count = PER_GROUP * STRETCHES;
  const idx image = (uidx)first / (uidx)CHANNELS;
  const auto stretch_of = [&](idx i) { return (idx)((uidx)i / (uidx)PER_GROUP); };
  const auto part_at = [&](idx i) { return ((const Pair*)PARTS)[(image * (STRETCHES - 1) + stretch_of(i)) * CHANNELS + first + (i - stretch_of(i) * PER_GROUP)]; };
  const f32 elements = (f32)PER_GROUP * (f32)PIXELS;
  f32 sum = 0, squares = 0;
  _Pragma("unroll 8") for (idx i = threadIdx.x; i < count; i += THREADS) sum = fmaf(part_at(i).at[0], count_of(stretch_of(i)), sum);
  const f32 mean = across_threads<THREADS>(sum, Plus()) / elements;
  _Pragma("unroll 8") for (idx i = threadIdx.x; i < count; i += THREADS) {
    const Pair part = part_at(i);
    squares += fmaf((part.at[0] - mean) * (part.at[0] - mean), count_of(stretch_of(i)), part.at[1]);
  }
  const f32 scale = 1 / sqrtf(across_threads<THREADS>(squares, Plus()) / elements + literal<f32>(EPSILON));
  for (idx c = threadIdx.x; c < PER_GROUP; c += THREADS) ((Pair*)STATISTICS)[first + c] = {{mean, scale}};
#else
  const idx i = (idx)blockIdx.x * THREADS + threadIdx.x, row = (uidx)i / (uidx)(CHANNELS / V), column = (i - row * (CHANNELS / V)) * V;
#endif
#ifdef MEASURE
  const idx image = (uidx)row / (uidx)STRETCHES, stretch = row - image * STRETCHES, first = image * PIXELS + stretch * STRETCH;
  if (image >= IMAGES) return;
  const int count = count_of(stretch);
  const Pack<f32, V> origin = prologue(a, first, column, 0, true, {});
  f32 sums[V] = {}, squares[V] = {};
  _Pragma("unroll 16") for (int k = 0; k < STRETCH; k++) {
    const Pack<f32, V> x = prologue(a, first + (k < count ? k : 0), column, 0, true, {});
    UNROLL for (int j = 0; j < V; j++) {
      const f32 deviation = x.at[j] - origin.at[j];
      sums[j] += deviation, squares[j] = fmaf(deviation, deviation, squares[j]);
    }
  }
  Pack<f32, 2 * V> parts;
  UNROLL for (int j = 0; j < V; j++) {
    const f32 mean = sums[j] / count;
    parts.at[2 * j] = origin.at[j] + mean, parts.at[2 * j + 1] = max_or_nan(fmaf(-mean, sums[j], squares[j]), 0);
  }
  ((Pack<f32, 2 * V>*)PARTS)[i] = parts;
#endif
#ifdef NORMALIZE
  if (row >= IMAGES * PIXELS) return;
  const auto statistics = *(const Pack<f32, 2 * V>*)(STATISTICS + 2 * ((idx)((uidx)row / (uidx)PIXELS) * CHANNELS + column));
  Pack<f32, V> x = prologue(a, row, column, 0, true, {});
  UNROLL for (int j = 0; j < V; j++) x.at[j] = (x.at[j] - statistics.at[2 * j]) * statistics.at[2 * j + 1];
  store(a, row, column, epilogue(a, row, column, 0, true, x));
#endif
}
