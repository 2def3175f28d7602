// Norm and Softmax. LANES threads share a row, in chunks of V columns. A thread keeps its HELD
// chunks in registers; with HELD 0 the row is too long for that, and each pass reads it again.

#if HELD > 0
#define EACH_CHUNK UNROLL for (int c = 0; c < HELD; c++) if (const idx column = (c * LANES + lane) * V; column < COLUMNS)
#define CHUNK held[c]
#else
#define EACH_CHUNK for (idx column = lane * V; column < COLUMNS; column += LANES * V)
#define CHUNK prologue(a, row, column, 0, true, {})
#endif
#define EACH_VALUE(statement) EACH_CHUNK { \
    const Pack<f32, V> chunk = CHUNK; \
    UNROLL for (int j = 0; j < V; j++) if (const f32 x = chunk.at[j]; WHOLE_CHUNKS || column + j < COLUMNS) statement; \
  }

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const int lane = threadIdx.x % LANES;
  const idx row = (idx)blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES;
  if (row >= ROWS) return;
#if HELD > 0
  Pack<f32, V> held[HELD];
  EACH_CHUNK held[c] = prologue(a, row, column, 0, true, {});
#endif
  f32 center = 0, sum = 0;
#if SOFTMAX
  center = -INFINITE;
  EACH_VALUE(center = fmaxf(center, x));
  center = across_threads<LANES>(center, Larger());
  EACH_VALUE(sum += expf(x - center));
  const f32 scale = 1 / across_threads<LANES>(sum, Plus());
#else
  if (CENTERED) {
    EACH_VALUE(center += x);
    center = across_threads<LANES>(center, Plus()) / (f32)COLUMNS;
  }
  EACH_VALUE(sum = fmaf(x - center, x - center, sum));
  const f32 scale = 1 / sqrtf(across_threads<LANES>(sum, Plus()) / (f32)COLUMNS + literal<f32>(EPSILON));
#endif
  const auto finish = [&](idx column, Pack<f32, V> chunk) {
    UNROLL for (int j = 0; j < V; j++) chunk.at[j] = (SOFTMAX ? expf(chunk.at[j] - center) : chunk.at[j] - center) * scale;
    return epilogue(a, row, column, 0, true, chunk);
  };
#if HELD > 0
  // All of the epilogue's loads come before any store, so that they are in flight together.
  Pack<Stored, V> results[HELD];
  EACH_CHUNK results[c] = finish(column, held[c]);
  EACH_CHUNK store(a, row, column, results[c]);
#else
  EACH_CHUNK store(a, row, column, finish(column, CHUNK));
#endif
}
