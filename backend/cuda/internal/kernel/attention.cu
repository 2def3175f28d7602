// Attention in one pass over the keys, with a running softmax, so that no scores are stored.
// This file has what its kernels share.
//
// Unless it is FOLDED, a block takes 16 queries for each of its warps, and COLUMNS of the values' WIDTH.
// It reads q, k and v in place. Keys and values come in tiles of KEY_TILE, the next one loading while this one is used.
// Only the last tile is RAGGED, and pays for checking where the keys end. Tiles that are hidden from
// all of the block's queries, before the first visible key or after the last, are never loaded.

constexpr int PER_COPY = 16 / sizeof(T), PER_STEP = 32 / sizeof(T);
constexpr int K_STEPS = (DEPTH + PER_STEP - 1) / PER_STEP, V_UNIT = FOLDED ? PER_COPY : 2;
constexpr int V_TILES = (COLUMNS + 8 * V_UNIT - 1) / (8 * V_UNIT) * V_UNIT;  // of 8 columns

// Where a warp works.
struct Place {
  idx batch, head, rows, block_row, warp_row, begin, end;
  int split, first_column;
  Sequence sequence;
  // Causal tiles go from the longest, for as many heads together as keep their keys in the cache.
  DEV Place(const Args& a, u32 i, u32 together = CAUSAL && !FOLDED ? 8 : 1) {
    rows = FOLDED ? GROUP * QUERIES : QUERIES;
    const u32 tiles = (rows + QUERY_TILE - 1) / QUERY_TILE, heads = FOLDED ? HEADS / GROUP : HEADS;
    first_column = i % SLABS * COLUMNS, i /= SLABS;
    split = i % (u32)SPLITS, i /= (u32)SPLITS;
    const u32 first = (u32)(i / BY_TILES) / together * together, count = together > 1 ? min(together, (u32)BATCH * heads - first) : 1, rest = i - first * tiles;
    const u32 tile = count == together ? rest / together : rest / count;
    block_row = (idx)(CAUSAL ? tiles - 1 - tile : tile) * QUERY_TILE, i = first + rest - tile * count;
    head = i % heads * (FOLDED ? GROUP : 1), batch = i / heads;
    sequence.find(a, batch);
    if (!FOLDED) rows = sequence.queries(a);
    warp_row = block_row + (FOLDED ? 0 : threadIdx.x / 32 * 16);
    begin = max(query(a, FOLDED ? 0 : block_row).first(a), (idx)0) / KEY_TILE * KEY_TILE + (FOLDED ? threadIdx.x / 32 * SPLITS + split : 0) * KEY_TILE;
    end = min(query(a, FOLDED ? rows - 1 : block_row + QUERY_TILE - 1).end(a), KEYS);
  }
  // The query in a row, or the last one in place of one that does not exist.
  DEV Query query(const Args& a, idx row) const {
    row = min(row, rows - 1);
    return {batch, FOLDED ? head + (idx)((uidx)row / (uidx)QUERIES) : head, FOLDED ? (idx)((uidx)row % (uidx)QUERIES) : row, sequence};
  }
  DEV Query own(const Args& a, int half) const { return query(a, warp_row + threadIdx.x % 32 / 4 + 8 * half); }
  DEV const T* q(const Args& a) const { return query(a, 0).q(a); }
  DEV const T* k(const Args& a) const { return query(a, 0).k(a); }
  DEV const T* v(const Args& a) const { return query(a, 0).v(a) + first_column; }
  DEV idx stride(const Args& a) const { return KEY_TILE * (FOLDED ? THREADS / 32 * SPLITS : 1); }

  // Whether the block's queries lie beyond the end of a short sequence.
  DEV bool is_idle() const { return sizeof(Sequence) > 1 && block_row >= rows; }

  // Narrows the keys to those that the mask shows to some query. The whole block calls it.
  DEV void skip_masked(const Args& a) {
#if SKIPS_MASKED
    if (KEYS <= 2 * KEY_TILE) return;
    __shared__ u32 found[2];
    const u32 pieces = end > begin ? (end - begin + 15) / 16 : 0;
    if (threadIdx.x == 0) found[0] = ~0u, found[1] = 0;
    __syncthreads();
    u32 least = ~0u, most = 0;
    const u32 distinct = ONE_MASK_ROW ? 1 : min(rows - block_row, (idx)QUERY_TILE);
    _Pragma("unroll 4") for (u32 i = threadIdx.x; i < pieces * distinct; i += THREADS) {
      const u32 tile = i % pieces / (KEY_TILE / 16);
      if (query(a, block_row + i / pieces).sees_any(a, begin + i % pieces * 16)) least = min(least, tile), most = max(most, tile + 1);
    }
    if (most > 0) atomicMin(found, least), atomicMax(found + 1, most);
    __syncthreads();
    if (found[1] > 0) end = min(end, begin + (idx)found[1] * KEY_TILE), begin += found[0] * KEY_TILE;
    else if (literal<f32>(MASKED_SCORE) == -INFINITE) end = 0;  // with a filler, a blind query takes every key
#endif
  }
};

// Copies COUNT rows of LENGTH elements to CHUNKS of 16 bytes each, with zeros beyond them and beyond the last row.
template <int COUNT, int LENGTH, int CHUNKS, class Address> DEV void load_rows(Address to, const T* from, idx stride, idx first, idx end) {
  UNROLL for (u32 start = 0; start < COUNT * CHUNKS; start += THREADS) {
    const int row = THREADS % CHUNKS ? (start + threadIdx.x) / CHUNKS : start / CHUNKS + threadIdx.x / CHUNKS, chunk = (start + threadIdx.x) % CHUNKS;
    const bool exists = first + row < end && chunk * PER_COPY < LENGTH;
    if (COUNT * CHUNKS % THREADS == 0 || row < COUNT) copy_async(to(row, chunk), from + (exists ? (first + row) * stride + chunk * PER_COPY : 0), exists);
  }
}

// The key that a thread's i-th score of a tile belongs to. Its query is the thread's i / 2 % 2.
DEV int key_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

// A thread's part of the bias and the mask for one tile.
template <int N> struct Masking {
  f32 bias[N];
  bool seen[N];
  template <bool RAGGED> DEV void load(const Args& a, const Place& at, idx first_key) {
    UNROLL for (int i = 0; i < N; i++) {
      const idx key = RAGGED ? min(first_key + key_of(i), KEYS - 1) : first_key + key_of(i);
      bias[i] = at.own(a, i / 2 % 2).bias(a, key), seen[i] = at.own(a, i / 2 % 2).sees(a, key);
    }
  }
};

// Hides the keys that lie beyond the last, or outside a causal query's band.
template <int N> DEV void hide_out_of_band(const Args& a, const Place& at, idx first_key, f32 (&scores)[N]) {
  const auto end = [&](const Query& query) { return CAUSAL ? min(query.end(a), at.end) : at.end; };
  if (!(CAUSAL && FOLDED) && first_key + 2 * N <= end(at.query(a, at.warp_row)) && (!WINDOW || first_key >= at.query(a, at.warp_row + 15).first(a))) return;
  UNROLL for (int i = 0; i < N; i++) {
    const Query query = at.own(a, i / 2 % 2);
    const idx origin = first_key + key_of(0), step = i / 4 * 8 + i % 2;  // so that each comparison is with a constant
    if (step >= end(query) - origin || WINDOW && step < query.first(a) - origin) scores[i] = -INFINITE;
  }
}

// What a thread knows of its two queries.
struct Progress {
  f32 out[V_TILES * 4] = {}, largest[2] = {-INFINITE, -INFINITE}, total[2] = {}, decay[2];

  // Turns a tile's scores into weights, whose scale fade then brings the results so far to.
  template <bool RAGGED, int N> DEV void weigh(const Args& a, const Place& at, idx first_key, f32 (&scores)[N], const Masking<N>& masking) {
    f32 top[2] = {largest[0], largest[1]};
    UNROLL for (int i = 0; i < N; i++) {
#if defined BIAS || defined CAP
      scores[i] = score_of<MODE == SPLIT>(scores[i], masking.bias[i]);
#else
      if (!SCALE_LATE) scores[i] *= literal<f32>(SCALE);
#endif
      if (!masking.seen[i]) scores[i] = literal<f32>(UNSCALED_MASKED_SCORE);
    }
    if (RAGGED || CAUSAL) hide_out_of_band(a, at, first_key, scores);
    UNROLL for (int i = 0; i < N; i++) top[i / 2 % 2] = fmaxf(top[i / 2 % 2], scores[i]);
    UNROLL for (int half = 0; half < 2; half++) {
      UNROLL for (int distance = 1; distance < 4; distance *= 2) top[half] = fmaxf(top[half], __shfl_xor_sync(~0u, top[half], distance));
      const f32 before = largest[half];
      largest[half] = top[half];
      if (top[half] == -INFINITE) top[half] = 0;  // all masked so far: the weights are 0, not NaN
      decay[half] = exp2_fast((before - top[half]) * to_exponent());
      total[half] *= decay[half];
    }
    // In 16 bits one fused instruction subtracts and scales, if rounding the scaled top moves no weight by more than 4e-5.
    const auto apart = [&](int half) { return MODE >= TF32 || fabsf(top[half]) * to_exponent() > 1024; };
    if (MODE >= TF32 || __ballot_sync(~0u, apart(0) || apart(1))) {
      UNROLL for (int i = 0; i < N; i++) scores[i] -= apart(i / 2 % 2) ? top[i / 2 % 2] : 0;
    }
    UNROLL for (int i = 0; i < N; i++) total[i / 2 % 2] += scores[i] = exp2_fast(fmaf(scores[i], to_exponent(), apart(i / 2 % 2) ? 0 : -top[i / 2 % 2] * to_exponent()));
  }
  DEV void forget_weights() { largest[0] = largest[1] = -INFINITE, total[0] = total[1] = 0; }
  DEV void fade() {
    UNROLL for (int i = 0; i < V_TILES * 4; i++) out[i] *= decay[i / 2 % 2];
  }
};

// The weights of PER_STEP keys as an operand. They stay in the thread that they are in, so with
// 32-bit values the keys must come in the order 0 2 4 6 1 3 5 7.
DEV Fragment as_operand(const f32* w) {
  Fragment f;
  UNROLL for (int i = 0; i < 4; i++) {
#if MODE == HALF
    f.high[i] = two_halves(w[2 * i], w[2 * i + 1]);
#elif MODE == BFLOAT
    f.high[i] = two_bfloats(w[2 * i], w[2 * i + 1]);
#else
    f.high[i] = __float_as_uint(w[i % 2 * 2 + i / 2]);
#endif
  }
  f.prepare<true>();  // a weight is at most 1, and a NaN reaches the result through the total
  return f;
}
