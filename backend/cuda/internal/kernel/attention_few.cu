// Attention for few queries, as in decoding, whose time is that of reading the keys and values. A block
// takes 16 rows, and its warps take tiles of 16 keys in turn, straight into registers. Each lane reads
// neighbouring bytes, which only changes the order of a score's terms, and of the result's columns.
//
// It leaves shared memory to the L1 cache, which the products around it need.

constexpr int TILES_AHEAD = 2;  // that are on their way into the L2 cache
constexpr int WARPS = THREADS / 32, K_CHUNKS = (K_STEPS + 1) / 2, V_CHUNKS = V_TILES / PER_COPY, PITCH = V_TILES * 8 + 4;
typedef Pack<u32, 4> Chunk;

DEV Chunk chunk_of_depth(const T* row, int number, bool exists) {
  const int k = (4 * number + threadIdx.x % 4) * PER_COPY;
  return load_if(exists && (DEPTH % (4 * PER_COPY) == 0 || k < DEPTH), (const Chunk*)(row + k));
}

// The thread's two queries, which stay in registers unless they are too deep.
struct Queries {
  static constexpr bool HELD = K_CHUNKS <= 4;
  const T* rows[2];
  Chunk held[HELD ? K_CHUNKS : 1][2];
  DEV Queries(const Args& a, const Place& at) : rows{at.own(a, 0).q(a), at.own(a, 1).q(a)} {}
  DEV Chunk read(int number, int half) const { return chunk_of_depth(rows[half], number, 8 * half < MOST_ROWS); }
  DEV void load() {
    UNROLL for (int i = 0; i < 2 * K_CHUNKS && HELD; i++) held[i / 2][i % 2] = read(i / 2, i % 2);
  }
  DEV Chunk at(int number, int half) const { return HELD ? held[HELD ? number : 0][half] : read(number, half); }
};

struct Tile {
  Chunk keys[K_CHUNKS][2], values[V_CHUNKS][4];
  Masking<8> masking;
  DEV Tile(const Args& a, const Place& at, idx first_key) {
    const int lane = threadIdx.x % 32;
    UNROLL for (int i = 0; i < 2 * K_CHUNKS; i++) {
      const idx key = first_key + lane / 4 + i % 2 * 8;
      keys[i / 2][i % 2] = chunk_of_depth(at.k(a) + key * K_ROW_STRIDE, i / 2, key < at.end);
    }
    UNROLL for (int i = 0; i < 4 * V_CHUNKS; i++) {
      const idx key = first_key + key_of(i % 4 / 2 * 4 + i % 2), column = (i / 4 * 8 + lane / 4) * PER_COPY;
      const bool exists = key < at.end && (WIDTH % (V_TILES * 8) == 0 || at.first_column + column < WIDTH);
      values[i / 4][i % 4] = load_if(exists, (const Chunk*)(at.v(a) + key * VALUES_ROW_STRIDE + column));
    }
    masking.load<true>(a, at, first_key);
  }

  DEV void score(f32 (&scores)[8], const Queries& queries) const {
    UNROLL for (int k = 0; k < K_CHUNKS; k++) {
      const Chunk upper = queries.at(k, 0), lower = queries.at(k, 1);
      UNROLL for (int w = 0; w < 4; w += 2) {
        Fragment q = {{upper.at[w], lower.at[w], upper.at[w + 1], lower.at[w + 1]}};
        q.prepare();
        UNROLL for (int n = 0; n < 2; n++) multiply_stored(scores + 4 * n, q, keys[k][n].at[w], keys[k][n].at[w + 1]);
      }
    }
  }

  // Tensor cores truncate as they accumulate, so each tile is summed from zero.
  DEV void mix(Progress& p, const f32 (&scores)[8]) const {
    const Fragment weights[2] = {as_operand(scores), as_operand(scores + (MODE >= TF32 ? 4 : 0))};
    UNROLL for (int n = 0; n < V_TILES; n++) {
      const Chunk(&v)[4] = values[n / PER_COPY];
      f32 sums[4] = {};
#if MODE >= TF32
      UNROLL for (int i = 0; i < 2; i++) multiply_stored(sums, weights[i], v[2 * i].at[n % 4], v[2 * i + 1].at[n % 4]);
#else
      const u32 w = n % 8 / 2, halves = n % 2 ? 0x7632 : 0x5410;
      multiply_stored(sums, weights[0], __byte_perm(v[0].at[w], v[1].at[w], halves), __byte_perm(v[2].at[w], v[3].at[w], halves));
#endif
      UNROLL for (int j = 0; j < (MOST_ROWS > 8 ? 4 : 2); j++) p.out[4 * n + j] = fmaf(p.out[4 * n + j], p.decay[j / 2], sums[j]);
    }
  }
};

// Brings a tile into the L2 cache, which is safe even while the kernel before is writing it.
DEV void ask_for(const Args& a, const Place& at, idx first_key) {
  const idx key = first_key + threadIdx.x % 32 / 2;
  const int start = threadIdx.x % 2 * 4 * PER_COPY;
  if (key >= at.end) return;
  UNROLL for (int k = start; k < DEPTH + start; k += 8 * PER_COPY) prefetch(at.k(a) + key * K_ROW_STRIDE + min(k, DEPTH - 1));
  UNROLL for (int k = start; k < COLUMNS + start; k += 8 * PER_COPY) prefetch(at.v(a) + key * VALUES_ROW_STRIDE + min(k, WIDTH - 1 - at.first_column));
}

// Has a bit for each of the warp's 32 tiles from a key on, which is set if some query may see it.
DEV u32 shown_from(const Args& a, const Place& at, idx first_key) {
  const idx key = first_key + threadIdx.x % 32 * at.stride(a);
  bool shown = key < at.end;
#if SKIPS_MASKED
  const int distinct = !shown ? 0 : ONE_MASK_ROW ? 1 : min(at.rows - at.block_row, (idx)QUERY_TILE);
  shown = false;
  NO_UNROLL for (int row = 0; row < distinct; row++) shown |= at.query(a, at.block_row + row).sees_any(a, key);
#endif
  return __ballot_sync(~0u, shown);
}

// Joins what the warps have found, and stores that: as a result, or as a part for attention_join.cu.
DEV void finish(const Args& a, const Place& at, Progress& p, f32* shared) {
  const int lane = threadIdx.x % 32, rows = min(at.rows - at.block_row, (idx)QUERY_TILE);
  UNROLL for (int half = 0; 8 * half < MOST_ROWS; half++) {
    const f32 total = across_lanes<4>(p.total[half], Plus());
    if (lane / 4 + 8 * half >= rows) continue;
    f32* mine = shared + (threadIdx.x / 32 * rows + lane / 4 + 8 * half) * PITCH;
    UNROLL for (int n = 0; n < 2 * V_TILES; n += 4) {
      const int first = n / 2 / PER_COPY * PER_COPY + n % PER_COPY, odd = n / PER_COPY % 2;
      const f32* from = p.out + 4 * first + 2 * half + odd;
      *(Pack<f32, 4>*)(mine + (first / PER_COPY * 8 + lane % 4 * 2 + odd) * PER_COPY + n % PER_COPY) = {{from[0], from[4], from[8], from[12]}};
    }
    if (lane % 4 == 0) mine[V_TILES * 8] = p.largest[half], mine[V_TILES * 8 + 1] = total;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < rows * (COLUMNS / V); i += THREADS) {
    const int row = i / (COLUMNS / V), within = i % (COLUMNS / V) * V, column = at.first_column + within;
    if (SLABS * COLUMNS != WIDTH && column >= WIDTH) continue;
    Finding whole;
    UNROLL for (int warp = 0; warp < WARPS; warp++) whole.largest = fmaxf(whole.largest, shared[(warp * rows + row) * PITCH + V_TILES * 8]);
    UNROLL for (int warp = 0; warp < WARPS; warp++) whole.add(Finding::at(shared + (warp * rows + row) * PITCH, within, V_TILES * 8));
    const Query query = at.query(a, at.block_row + row);
    if (SPLITS > 1) whole.put(PARTS + (query.result_row(a) * SPLITS + at.split) * PART_PITCH, column);
    else whole.conclude(a, query, column);
  }
}

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  const Place at(a, blockIdx.x);
  Queries queries(a, at);
  UNROLL for (int i = 0; i < TILES_AHEAD; i++) ask_for(a, at, at.begin + i * at.stride(a));
  await_predecessor();
  queries.load();
  Progress p;
  // The first tile does not wait for the mask to show it.
  NO_UNROLL for (idx key = at.begin; key < at.end;) {
    const Tile tile(a, at, key);
    idx next = key + at.stride(a);
    u32 shown = 0;
    NO_UNROLL for (; next < at.end && (shown = shown_from(a, at, next)) == 0;) next += 32 * at.stride(a);
    if (shown >> TILES_AHEAD - 1 & 1) ask_for(a, at, next + (TILES_AHEAD - 1) * at.stride(a));
    f32 scores[8] = {};
    tile.score(scores, queries);
    p.weigh<true>(a, at, key, scores, tile.masking);
    tile.mix(p, scores);
    key = shown == 0 ? at.end : next + (__ffs(shown) - 1) * at.stride(a);
  }
  finish(a, at, p, (f32*)shared);
}
