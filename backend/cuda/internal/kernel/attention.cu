// Attention in one pass over the keys, with a running softmax, so that no scores are stored.
// This file has how its kernels share out the work.
//
// Unless it is FOLDED, a block takes 16 queries for each of its warps, and COLUMNS of the values' WIDTH.
// It reads q, k and v in place. Keys and values come in tiles of KEY_TILE, the next one loading while this one is used.
// Only the last tile is RAGGED, and pays for checking where the keys end. Tiles that are hidden from
// all of the block's queries, before the first visible key or after the last, are never loaded.

constexpr int PER_COPY = 16 / sizeof(T), PER_STEP = 32 / sizeof(T);
constexpr int K_STEPS = (DEPTH + PER_STEP - 1) / PER_STEP, V_UNIT = FOLDED ? PER_COPY : 2;
constexpr int V_TILES = (COLUMNS + 8 * V_UNIT - 1) / (8 * V_UNIT) * V_UNIT;  // of 8 columns

// Whether a head should go through the whole batch before the next, to find its bias in the cache.
DEV bool shares_large_bias(const Args& a) {
#ifdef BIAS
  return !FOLDED && BIAS_BATCH_STRIDE == 0 && (i64)HEADS * BIAS_HEAD_STRIDE > 1 << 21;
#else
  return false;
#endif
}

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
    if (shares_large_bias(a)) head = i / (u32)BATCH, batch = i % (u32)BATCH;
    else head = i % heads * (FOLDED ? GROUP : 1), batch = i / heads;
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
