// What happens to a tile's scores before their softmax: the scale, the bias, the mask and the band.

// The key that a thread's i-th score of a tile belongs to. Its query is the thread's i / 2 % 2.
DEV int key_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }
// How far that key lies from the thread's first, which is a constant in an unrolled loop.
DEV int key_step(int i) { return i / 4 * 8 + i % 2; }

// Hides the keys that lie beyond the last, or outside a causal query's band.
template <int N> DEV void hide_out_of_band(const Args& a, const Place& at, idx first_key, f32 (&scores)[N]) {
  const auto end = [&](const Query& query) { return CAUSAL ? min(query.end(a), at.end) : at.end; };
  if (!(CAUSAL && FOLDED) && first_key + 2 * N <= end(at.query(a, at.warp_row)) && (!WINDOW || first_key >= at.query(a, at.warp_row + 15).first(a))) return;
  UNROLL for (int i = 0; i < N; i++) {
    const Query query = at.own(a, i / 2 % 2);
    const idx origin = first_key + key_of(0), step = key_step(i);
    if (step >= end(query) - origin || WINDOW && step < query.first(a) - origin) scores[i] = -INFINITE;
  }
}

// A tile of 2 * N keys of the mask. Each way to hold it takes few loads and few registers, and then trades bits between lanes.
template <int N> struct Mask {
  static DEV bool has_bit(u64 keys, int i) { return keys >> key_of(0) >> key_step(i) & 1; }
#ifndef MASK
  DEV void load(const Args& a, const Place& at, idx first_key) {}
  DEV void apply(f32 (&scores)[N]) const {}
#elif ONE_MASK_ROW
  static constexpr int WORDS = (N + 15) / 16;
  bool seen[WORDS];  // one key in 32

  DEV void load(const Args& a, const Place& at, idx first_key) {
    UNROLL for (int word = 0; word < WORDS; word++) seen[word] = at.own(a, 0).sees(a, min(first_key + 32 * word + (int)threadIdx.x % 32, KEYS - 1));
  }
  DEV void apply(f32 (&scores)[N]) const {
    UNROLL for (int word = 0; word < WORDS; word++) {
      const u32 hidden = __ballot_sync(~0u, !seen[word]);
      if (hidden == 0) continue;
      UNROLL for (int i = 16 * word; i < 16 * word + 16 && i < N; i++) if (has_bit(hidden, i % 16)) scores[i] = literal<f32>(UNSCALED_MASKED_SCORE);
    }
  }
#else
  typedef Pack<u32, N / 8> Quarter;
  Quarter seen[2];  // of each of the thread's rows, a byte for each key

  DEV void load(const Args& a, const Place& at, idx first_key) {
    const idx first = first_key + (int)threadIdx.x % 4 * (N / 2);
    UNROLL for (int half = 0; half < 2; half++) {
      const Query query = at.own(a, half);
      if (MASK_KEY_STRIDE == 1 && first + N / 2 <= KEYS && (u64)query.mask(a, first) % sizeof(Quarter) == 0) {
        seen[half] = *(const Quarter*)query.mask(a, first);
        continue;
      }
      seen[half] = {};
      UNROLL for (int j = 0; j < N / 2; j++) seen[half].at[j / 4] |= (u32)query.sees(a, min(first + j, KEYS - 1)) << j % 4 * 8;
    }
  }
  DEV void apply(f32 (&scores)[N]) const {
    u64 rows[2];
    UNROLL for (int half = 0; half < 2; half++) {
      u32 bits = 0;  // the multiplication gathers the low bits of four bytes
      UNROLL for (int w = 0; w < N / 8; w++) bits |= (seen[half].at[w] * 0x10204080u >> 28) << 4 * w;
      rows[half] = across_lanes<4>((u64)bits << threadIdx.x % 4 * (N / 2), [](u64 x, u64 y) { return x | y; });
    }
    UNROLL for (int i = 0; i < N; i++) if (!has_bit(rows[i / 2 % 2], i)) scores[i] = literal<f32>(UNSCALED_MASKED_SCORE);
  }
#endif
};

// A thread's part of the bias and the mask for one tile.
template <int N> struct Masking {
  f32 bias[N];
  Mask<N> mask;

  template <bool RAGGED> DEV void load(const Args& a, const Place& at, idx first_key) {
    mask.load(a, at, first_key);
#ifdef BIAS
    if (!RAGGED && BIAS_KEY_STRIDE == 1 && BIAS_ROW_STRIDE % 2 == 0 && (u64)at.own(a, 0).bias_row(a) % 8 == 0) {
      UNROLL for (int i = 0; i < N; i += 2) {
        const Pack<f32, 2> pair = *(const Pack<f32, 2>*)(at.own(a, i / 2 % 2).bias_row(a) + first_key + key_of(i));
        bias[i] = pair.at[0], bias[i + 1] = pair.at[1];
      }
      return;
    }
#endif
    UNROLL for (int i = 0; i < N; i++) bias[i] = at.own(a, i / 2 % 2).bias(a, RAGGED ? min(first_key + key_of(i), KEYS - 1) : first_key + key_of(i));
  }

  DEV void apply(f32 (&scores)[N]) const {
    UNROLL for (int i = 0; i < N; i++) {
#if defined BIAS || defined CAP
      scores[i] = score_of<MODE == SPLIT>(scores[i], bias[i]);
#else
      if (!SCALE_LATE) scores[i] *= literal<f32>(SCALE);
#endif
    }
    mask.apply(scores);
  }
};
