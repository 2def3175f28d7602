// Norm and the softmaxes. LANES threads share a row, in chunks of V columns. A thread keeps its HELD chunks in registers.
// With PARTS the row is too long for that, and has a block for each SPAN of it. The first turn stores each span's center,
// and its sum about that center. The second joins those, and reads the span again.

#ifdef PARTS
#define EACH_CHUNK _Pragma("unroll 4") for (idx column = begin + lane * V; column < end; column += LANES * V)
#define CHUNK prologue(a, row, column, 0, true, {})
#else
#define EACH_CHUNK UNROLL for (int c = 0; c < HELD; c++) if (const idx column = (c * LANES + lane) * V; column < COLUMNS)
#define CHUNK held[c]
#endif
#define EACH_VALUE(statement) EACH_CHUNK { \
    const Pack<f32, V> chunk = CHUNK; \
    UNROLL for (int j = 0; j < V; j++) if (const f32 x = chunk.at[j]; WHOLE_CHUNKS || column + j < COLUMNS) statement; \
  }

// With ACROSS, neighbouring rows are neighbours in memory. A warp then has 8 rows, and those 4 of their lanes that are folded first.
template <class Combine> DEV f32 across_row(f32 x, Combine combine) {
  if constexpr (!ACROSS) {
    return across_threads<LANES>(x, combine);
  } else {
    constexpr int WARPS = LANES / 4;
    __shared__ f32 of_warp[THREADS / 32][8];
    f32 parts[WARPS];
    UNROLL for (int distance = 16; distance >= 8; distance /= 2) x = combine(x, __shfl_xor_sync(~0u, x, distance));
    __syncthreads();
    if (threadIdx.x % 32 < 8) of_warp[threadIdx.x / 32][threadIdx.x % 8] = x;
    __syncthreads();
    UNROLL for (int warp = 0; warp < WARPS; warp++) parts[warp] = of_warp[threadIdx.x / 32 / WARPS * WARPS + warp][threadIdx.x % 8];
    UNROLL for (int half = WARPS / 2; half > 0; half /= 2) UNROLL for (int warp = 0; warp < half; warp++) parts[warp] = combine(parts[warp], parts[warp + half]);
    return parts[0];
  }
}

// It calls await before it reads anything but constants.
template <class Await, class Store> DEV void work(const Args& a, u32 number, Await await, Store store) {
  const int lane = ACROSS ? threadIdx.x % 32 / 8 * (LANES / 4) + threadIdx.x / 32 % (LANES / 4) : threadIdx.x % LANES;
  f32 center = SOFTMAX ? -0x1.fffffep127f : 0, sum = 0;  // finite, so that a span of hidden values sums to 0
#ifdef PARTS
  // The second turn starts with what is still in the cache.
  const u32 block = a.turn == 0 ? number : (u32)(ROWS * SPANS) - 1 - number;
  const idx row = block / (u32)SPANS, begin = (idx)(block % (u32)SPANS) * SPAN, end = min(begin + SPAN, COLUMNS);
  auto* parts = (Pack<f32, 2>*)PARTS + row * SPANS;
  const auto share = [&](idx span) { return (f32)min(COLUMNS - span * SPAN, SPAN); };
  if (await(); a.turn == 1) {
    for (idx i = lane; i < SPANS; i += LANES) center = SOFTMAX ? fmaxf(center, parts[i].at[0]) : fmaf(parts[i].at[0], share(i), center);
    center = SOFTMAX ? across_row(center, Larger()) : across_row(center, Plus()) / (f32)COLUMNS;
    for (idx i = lane; i < SPANS; i += LANES) {
      const f32 apart = parts[i].at[0] - center;
      sum += SOFTMAX ? parts[i].at[1] * expf(apart) : fmaf(apart * apart, share(i), parts[i].at[1]);
    }
  } else
#else
  const idx own = (idx)number * (THREADS / LANES) + (ACROSS ? threadIdx.x / (8 * LANES) * 8 + threadIdx.x % 8 : threadIdx.x / LANES);
  const idx row = ACROSS ? min(own, ROWS - 1) : own, begin = 0, end = COLUMNS;
  Early early[HELD];
  EACH_CHUNK early[c] = load_early(a, min(row, ROWS - 1), column);
  if (await(); row >= ROWS) return;
  Pack<f32, V> held[HELD];
  EACH_CHUNK held[c] = prologue(a, row, column, 0, true, {});
#endif
  if constexpr (SOFTMAX) {
    EACH_VALUE(center = fmaxf(center, x));
    center = across_row(center, Larger());
    EACH_VALUE(sum += expf(x - center));
  } else {
    if (CENTERED) {
      EACH_VALUE(center += x);
      center = across_row(center, Plus()) / (f32)(end - begin);
    }
    EACH_VALUE(sum = fmaf(x - center, x - center, sum));
  }
  sum = across_row(sum, Plus());
  const f32 scale = LOGARITHM ? logf(sum) : SOFTMAX ? 1 / sum : 1 / sqrtf(sum / (f32)COLUMNS + literal<f32>(EPSILON));
  const auto finish = [&](idx column, Pack<f32, V> chunk, const Early& early) {
    UNROLL for (int j = 0; j < V; j++) {
      const f32 x = chunk.at[j] - center;
      chunk.at[j] = LOGARITHM ? x - scale : (SOFTMAX ? expf(x) : x) * scale;
    }
    return epilogue(a, row, column, 0, true, chunk, early);
  };
#ifdef PARTS
  if (a.turn == 1) EACH_CHUNK store(row, column, finish(column, CHUNK, load_early(a, row, column)));
  else if (lane == 0) parts[block % (u32)SPANS] = {{center, sum}};
#else
  // All of the epilogue's loads come before any store, so that they are in flight together.
  Pack<Stored, V> results[HELD];
  EACH_CHUNK results[c] = finish(column, held[c], early[c]);
  if (own == row) EACH_CHUNK store(row, column, results[c]);
#endif
}

#ifndef INLINED
// With fewer registers, the assembler would ask for a row in several rounds.
KERNEL void __launch_bounds__(THREADS, 512 / THREADS) run(const __grid_constant__ Args a) {
  work(a, blockIdx.x, [] { await_predecessor(); }, [&](idx row, idx column, const Pack<Stored, V>& value) { store(a, row, column, value); });
}
#endif
