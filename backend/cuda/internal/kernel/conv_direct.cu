// A convolution without tensor cores. A thread computes V channels of PIXELS neighbours in a row.

typedef Pack<Sum, V> Run;

// Adds COUNT taps, of which the first is at x for the first pixel. Where windows overlap, each pixel is loaded once.
template <int COUNT, class Load> DEV void add_taps(const Args& a, Run (&sums)[PIXELS], const Sum* weights, idx x, Load load) {
  constexpr bool OVERLAP = DILATION == 1 && STRIDE < COUNT;
  Run pixels[OVERLAP ? (PIXELS - 1) * STRIDE + COUNT : 1];
  UNROLL for (int i = 0; OVERLAP && i < sizeof pixels / sizeof(Run); i++) pixels[i] = load(x + i);
  UNROLL for (int tap = 0; tap < COUNT; tap++) {
    const Run weight = *(const Run*)(weights + tap * GROUP_IN * ALL_OUT);
    UNROLL for (int p = 0; p < PIXELS; p++) {
      const Run pixel = OVERLAP ? pixels[OVERLAP ? p * STRIDE + tap : 0] : load(x + p * STRIDE + tap * DILATION);
      UNROLL for (int j = 0; j < V; j++) sums[p].at[j] = multiply_add(pixel.at[j], weight.at[j], sums[p].at[j]);
    }
  }
}

KERNEL void __launch_bounds__(THREADS, 4) run(const __grid_constant__ Args a) {
  constexpr int AT_ONCE = TAPS < 12 ? TAPS : 8;
  // Neighbouring threads take the same stretch of neighbouring rows, whose windows overlap in the cache.
  const uidx i = (idx)blockIdx.x * THREADS + threadIdx.x, runs = ALL_OUT / V, stretches = (PLAIN_OUT_X + PIXELS - 1) / PIXELS;
  const uidx place = i / runs, strip = place / (uidx)PLAIN_OUT_Y, plane = strip / stretches;
  const idx column = (i - place * runs) * V, first = (strip - plane * stretches) * PIXELS, out_row = plane * PLAIN_OUT_Y + (place - strip * PLAIN_OUT_Y);
  await_predecessor();
  if (plane >= IMAGES * PLAIN_OUT_Z) return;
  Run sums[PIXELS] = {};
  each_row_of_taps(a, out_row, column, [&](const T* row, bool exists, const Sum* weights) {
    NO_UNROLL for (int channel = 0; channel < GROUP_IN; channel++) {
      const auto load = [&](idx x) {
        const bool inside = exists && (uidx)x < (uidx)SIZE_X;
        Pack<T, V> stored = load_if(OWN_CHANNEL && inside, (const Pack<T, V>*)(row + column + x * CHANNELS));
        UNROLL for (int j = 0; j < V; j++)
          if (!OWN_CHANNEL && inside) stored.at[j] = row[x * CHANNELS + (uidx)(column + j) / (uidx)GROUP_OUT * GROUP_IN + channel];
        Run wide;
        UNROLL for (int j = 0; j < V; j++) wide.at[j] = widen(stored.at[j]);
        return wide;
      };
      NO_UNROLL for (int tap = 0; tap + AT_ONCE <= TAPS; tap += AT_ONCE)
        add_taps<AT_ONCE>(a, sums, weights + (tap * GROUP_IN + channel) * ALL_OUT, first * STRIDE - PLAIN_PAD_X + tap * DILATION, load);
      if constexpr (constexpr int DONE = TAPS / AT_ONCE * AT_ONCE; DONE < TAPS)
        add_taps<TAPS - DONE>(a, sums, weights + (DONE * GROUP_IN + channel) * ALL_OUT, first * STRIDE - PLAIN_PAD_X + DONE * DILATION, load);
    }
  });
  Pack<Stored, V> results[PIXELS];
  UNROLL for (int p = 0; p < PIXELS; p++)
    results[p] = epilogue(a, out_row * PLAIN_OUT_X + min(first + p, PLAIN_OUT_X - 1), column, 0, first + p < PLAIN_OUT_X, sums[p]);
  UNROLL for (int p = 0; p < PIXELS; p++)
    if (first + p < PLAIN_OUT_X) store(a, out_row * PLAIN_OUT_X + first + p, column, results[p]);
}
