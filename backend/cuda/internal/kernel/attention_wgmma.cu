// Attention for Hopper. Each warpgroup takes 64 queries, and all share the tiles of keys and values.
// Operands lie in panels of 128-byte rows. The block's size does not affect bits.
//
// The queries stay in shared memory: in registers, CUDA 13.0's assembler overwrites them inside a
// loop that never loads them again, when the two products have the same shape.

constexpr int ROW_CHUNKS = 2 * K_STEPS, K_PANELS = (K_STEPS + 3) / 4;
constexpr int V_ROWS = MODE >= TF32 ? V_TILES * 8 : KEY_TILE, V_PANELS = MODE >= TF32 ? KEY_TILE / 32 : (V_TILES + 7) / 8;
constexpr int Q_BYTES = K_PANELS * QUERY_TILE * 128, K_BYTES = K_PANELS * KEY_TILE * 128, V_BYTES = V_PANELS * V_ROWS * 128;

// The addresses of the queries, and of two stages of keys and values.
struct Stages {
  u32 q;
  DEV u32 k(idx first_key) const { return q + PLANES * (Q_BYTES + (uidx)first_key / KEY_TILE % 2 * (K_BYTES + V_BYTES)); }
  DEV u32 v(idx first_key) const { return k(first_key) + PLANES * K_BYTES; }
};

// A Feeder fills the stages. A block calls start once, and then during and after for each tile.
#if MODE < TF32
// 16-bit tiles are copied as they are, and the tensor cores transpose the values.
struct Feeder : Stages {
  template <int ROWS, int LENGTH, int CHUNKS> static DEV void copy(u32 to, const T* from, idx stride, idx first, idx end) {
    load_rows<ROWS, LENGTH, CHUNKS>([=](int row, int chunk) { return to + swizzled<ROWS>(row, chunk); }, from, stride, first, end);
  }
  DEV void load(const Args& a, const Place& at, idx first_key) {
    if (first_key < at.end) {
      copy<KEY_TILE, DEPTH, ROW_CHUNKS>(k(first_key), at.k(a), K_ROW_STRIDE, first_key, at.end);
      copy<KEY_TILE, COLUMNS, V_TILES>(v(first_key), at.v(a), VALUES_ROW_STRIDE, first_key, at.end);
    }
    commit_copies();
  }
  DEV void start(const Args& a, const Place& at) {
    copy<QUERY_TILE, DEPTH, ROW_CHUNKS>(q, at.q(a), Q_ROW_STRIDE, at.block_row, at.rows);
    load(a, at, at.begin);
    load(a, at, at.begin + KEY_TILE);
    // With large heads a processor has too few blocks to hide the wait for memory at the start of each.
    if (const idx key = at.begin + 2 * KEY_TILE + threadIdx.x / 2; DEPTH > 64 && key < at.end) {
      UNROLL for (int k = 0; k < DEPTH; k += 64) prefetch(at.k(a) + key * K_ROW_STRIDE + min(k + (int)threadIdx.x % 2 * 32, DEPTH - 1));
      UNROLL for (int k = 0; k < COLUMNS; k += 64) prefetch(at.v(a) + key * VALUES_ROW_STRIDE + min(k + (int)threadIdx.x % 2 * 32, COLUMNS - 1));
    }
    await_copies<1>();
    publish_writes();
    __syncthreads();
  }
  DEV void during(const Args& a, const Place& at, idx first_key) {}
  DEV void after(const Args& a, const Place& at, idx first_key) {
    await_copies<0>();
    publish_writes();
    __syncthreads();
    load(a, at, first_key + 2 * KEY_TILE);
  }
};
#else
// 32-bit tiles pass through registers, where each element is rounded or split once for the whole
// block. A thread's load is four chunks: of keys, or a square of values, which it stores transposed.
struct Feeder : Stages {
  static constexpr int SQUARES = KEY_TILE / 4 * V_TILES * 2, K_LOADS = KEY_TILE * ROW_CHUNKS / 4, LOADS = SQUARES + K_LOADS;
  static constexpr int ROUNDS = (LOADS + THREADS - 1) / THREADS;
  typedef Pack<u32, 4> Chunk;
  Chunk held[ROUNDS][4];

  // Eight neighbouring threads read whole sectors, and write to different banks.
  struct Square {
    u32 column, chunk;
    DEV Square(u32 i) : column((i / 8 % V_TILES * 2 + i % 2) * 4), chunk(i / 8 / V_TILES * 4 + i / 2 % 4) {}
    DEV u32 key(int j) const { return chunk / 2 * 8 + chunk % 2 + 2 * j; }
  };

  template <int LENGTH> static DEV Chunk read(const T* from, idx stride, idx row, idx end, u32 column) {
    return row < end && (LENGTH % 16 == 0 || column < LENGTH) ? *(const Chunk*)(from + row * stride + column) : Chunk{};
  }

  template <bool FIRST> static DEV void write(u32 to, u32 plane_bytes, const Chunk& x) {
    UNROLL for (int plane = 0; plane < PLANES; plane++) {
      u32 y[4];
      UNROLL for (int j = 0; j < 4; j++) y[j] = plane ? split<FIRST>(x.at[j]).cross : round_to_tf32(x.at[j]);
      asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(to + plane * plane_bytes), "r"(y[0]), "r"(y[1]), "r"(y[2]), "r"(y[3]) : "memory");
    }
  }

  template <class OfValues, class OfKeys> DEV void each_chunk(OfValues of_values, OfKeys of_keys) {
    UNROLL for (int round = 0; round < ROUNDS; round++) {
      if (const u32 i = round * THREADS + threadIdx.x % THREADS; i < SQUARES) {
        UNROLL for (int j = 0; j < 4; j++) of_values(held[round], j, Square(i));
      } else if (i < LOADS) {
        UNROLL for (int j = 0; j < 4; j++) of_keys(held[round][j], (i - SQUARES) / ROW_CHUNKS + j * (KEY_TILE / 4), (i - SQUARES) % ROW_CHUNKS);
      }
    }
  }

  DEV void fetch(const Args& a, const Place& at, idx first_key) {
    each_chunk([&](Chunk* x, int j, Square s) { x[j] = read<COLUMNS>(at.v(a), VALUES_ROW_STRIDE, first_key + s.key(j), at.end, s.column); },
               [&](Chunk& x, u32 key, u32 chunk) { x = read<DEPTH>(at.k(a), K_ROW_STRIDE, first_key + key, at.end, 4 * chunk); });
  }

  // Stores the tile that was fetched, and fetches the next.
  DEV void advance(const Args& a, const Place& at, idx first_key) {
    each_chunk([&](Chunk* x, int j, Square s) {
                 write<false>(v(first_key) + swizzled<V_ROWS>(s.column + j, s.chunk), V_BYTES, {{x[0].at[j], x[1].at[j], x[2].at[j], x[3].at[j]}});
               },
               [&](Chunk& x, u32 key, u32 chunk) { write<false>(k(first_key) + swizzled<KEY_TILE>(key, chunk), K_BYTES, x); });
    publish_writes();
    fetch(a, at, first_key + KEY_TILE);
  }

  DEV void start(const Args& a, const Place& at) {
    Chunk queries[K_STEPS];
    const auto row = [](int j) { return (j * THREADS + threadIdx.x) / ROW_CHUNKS; };
    const auto chunk = [](int j) { return (j * THREADS + threadIdx.x) % ROW_CHUNKS; };
    UNROLL for (int j = 0; j < K_STEPS; j++) queries[j] = read<DEPTH>(at.q(a), Q_ROW_STRIDE, at.block_row + row(j), at.rows, 4 * chunk(j));
    fetch(a, at, at.begin);
    UNROLL for (int j = 0; j < K_STEPS; j++) write<true>(q + swizzled<QUERY_TILE>(row(j), chunk(j)), Q_BYTES, queries[j]);
    advance(a, at, at.begin);
    __syncthreads();
  }
  DEV void during(const Args& a, const Place& at, idx first_key) {
    if (first_key + KEY_TILE < at.end) advance(a, at, first_key + KEY_TILE);
  }
  DEV void after(const Args& a, const Place& at, idx first_key) { __syncthreads(); }
};
#endif

// In SPLIT mode, both products start from zero and take their smallest terms first.
template <int N> DEV void start_scores(f32 (&scores)[N], u32 q, u32 keys) {
  pin(scores);
  start_products();
#if MODE == SPLIT
  UNROLL for (int k = 0; k < K_STEPS; k++) score_cross(scores, step<QUERY_TILE>(q + Q_BYTES, k), step<KEY_TILE>(keys + K_BYTES, k), k > 0);
#endif
  UNROLL for (int k = 0; k < K_STEPS; k++) score(scores, step<QUERY_TILE>(q, k), step<KEY_TILE>(keys, k), MODE == SPLIT || k > 0);
  commit_products();
}

template <int STEPS> DEV void start_mixing(f32 (&out)[V_TILES * 4], Fragment (&weights)[STEPS], u32 values) {
  UNROLL for (int k = 0; k < STEPS; k++) {
    pin(weights[k].high);
    if (MODE == SPLIT) pin(weights[k].cross);
  }
  pin(out);
  start_products();
#if MODE == SPLIT
  UNROLL for (int k = 0; k < STEPS; k++) mix_cross(out, weights[k].cross, step<V_ROWS>(values + V_BYTES, k), k > 0);
#endif
  UNROLL for (int k = 0; k < STEPS; k++)
    mix(out, weights[k].high, MODE >= TF32 ? step<V_ROWS>(values, k) : descriptor(values, V_ROWS * 128) + k * PER_STEP * 128 / 16, true);
  commit_products();
}

// Takes in the first COUNT keys of a tile.
template <int COUNT, bool RAGGED> DEV void attend(const Args& a, const Place& at, Progress& p, Feeder& feeder, u32 q, idx first_key) {
  f32 scores[COUNT / 2], tile_out[V_TILES * 4];
  Masking<COUNT / 2> masking;
  start_scores(scores, q, feeder.k(first_key));
  if (!RAGGED && MODE == SPLIT) feeder.during(a, at, first_key);  // its second product leaves no registers for this
  masking.template load<RAGGED>(a, at, first_key);
  await_products<0>();
  pin(scores);

  p.weigh<RAGGED>(a, at, first_key, scores, masking);
  p.fade();
  Fragment weights[COUNT / PER_STEP];
  UNROLL for (int k = 0; k < COUNT / PER_STEP; k++) weights[k] = as_operand(scores + k * PER_STEP / 2);
  auto& out = MODE == SPLIT ? tile_out : p.out;
  start_mixing(out, weights, feeder.v(first_key));
  if (!RAGGED && MODE != SPLIT) feeder.during(a, at, first_key);
  await_products<0>();
  pin(out);
  UNROLL for (int i = 0; i < V_TILES * 4 && MODE == SPLIT; i++) p.out[i] += tile_out[i];
  feeder.after(a, at, first_key);
}

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  Place at(a, blockIdx.x);
  Feeder feeder;
  feeder.q = (shared_address(shared) + 1023) & ~1023u;
  await_predecessor();
  if (at.is_idle()) return;
  at.skip_masked(a);
  feeder.start(a, at);
  const u32 q = feeder.q + __shfl_sync(~0u, threadIdx.x / 128, 0) * 64 * 128;
  Progress p;
  idx first_key = at.begin;
  NO_UNROLL for (; first_key + KEY_TILE <= at.end; first_key += KEY_TILE) attend<KEY_TILE, false>(a, at, p, feeder, q, first_key);
  if (at.end - first_key > SHORT_TILE) attend<KEY_TILE, true>(a, at, p, feeder, q, first_key);
  else if (at.end - first_key > 0) attend<SHORT_TILE, true>(a, at, p, feeder, q, first_key);
  store_results(a, at, p.out, p.total);
}
