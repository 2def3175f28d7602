// Attention for any GPU. Each warp reads the tiles of keys and values for itself.

// The extra 16 bytes put eight neighbouring rows in different banks.
constexpr int K_PITCH = K_STEPS * 32 + 16, V_PITCH = V_TILES * 8 * sizeof(T) + 16, STAGE_BYTES = KEY_TILE * (K_PITCH + V_PITCH);

template <int COUNT, int LENGTH, int PITCH> DEV void load_padded(u32 to, const T* from, idx stride, idx first, idx end) {
  load_rows<COUNT, LENGTH, PITCH / 16 - 1>([=](int row, int chunk) { return to + row * PITCH + chunk * 16; }, from, stride, first, end);
}

// out += weights * values, for PER_STEP keys.
DEV void add_values(f32* out, const Fragment& weights, const u8* values) {
  const int lane = threadIdx.x % 32;
#if MODE >= TF32
  const u32* row = (const u32*)(values + lane % 4 * 2 * V_PITCH) + lane / 4;
  UNROLL for (int n = 0; n < V_TILES; n++) multiply_stored(out + 4 * n, weights, row[8 * n], row[8 * n + V_PITCH / 4]);
#else
  UNROLL for (int n = 0; n < V_TILES; n += 2) {
    u32 b[4];
    load_transposed(b, shared_address(values) + lane % 16 * V_PITCH + (n + lane / 16) * 16);
    multiply_stored(out + 4 * n, weights, b[0], b[1]);
    multiply_stored(out + 4 * n + 4, weights, b[2], b[3]);
  }
#endif
}

// A warp's queries, which stay in registers unless they are too deep.
struct Queries {
  static constexpr bool HELD = DEPTH <= 128;
  u32 address;
  Fragment held[HELD ? K_STEPS : 1];
  DEV Fragment load(int k) const {
    Fragment f;
    load_matrices(f.high, address + 32 * k);
    f.prepare();
    return f;
  }
  DEV Queries(u32 tile) : address(tile + (threadIdx.x / 32 * 16 + threadIdx.x % 16) * K_PITCH + threadIdx.x % 32 / 16 * 16) {
    UNROLL for (int k = 0; k < K_STEPS && HELD; k++) held[k] = load(k);
  }
  DEV Fragment at(int k) const { return HELD ? held[HELD ? k : 0] : load(k); }
};

template <bool RAGGED> DEV void attend(const Args& a, const Place& at, Progress& p, const Queries& queries, const u8* stage, idx first_key) {
  const int lane = threadIdx.x % 32, keys = RAGGED ? at.end - first_key : KEY_TILE;
  f32 scores[KEY_TILE / 2] = {};
  Masking<KEY_TILE / 2> masking;
  UNROLL for (int k = 0; k < K_STEPS; k++) {
    const Fragment q = queries.at(k);
    UNROLL for (int n = 0; n < KEY_TILE / 16; n++) {
      if (16 * n >= keys) continue;
      u32 b[4];
      load_matrices(b, shared_address(stage) + (16 * n + lane / 16 * 8 + lane % 8) * K_PITCH + (2 * k + lane / 8 % 2) * 16);
      multiply_stored(scores + 8 * n, q, b[0], b[1]);
      multiply_stored(scores + 8 * n + 4, q, b[2], b[3]);
    }
  }
  masking.load<RAGGED>(a, at, first_key);
  p.weigh<RAGGED>(a, at, first_key, scores, masking);
  p.fade();
  // Tensor cores truncate as they accumulate, so in SPLIT mode each tile is summed from zero.
  f32 tile_out[V_TILES * 4] = {};
  UNROLL for (int key = 0; key < KEY_TILE; key += PER_STEP)
    if (key < keys) add_values(MODE == SPLIT ? tile_out : p.out, as_operand(scores + key / 2), stage + KEY_TILE * K_PITCH + key * V_PITCH);
  UNROLL for (int i = 0; i < V_TILES * 4 && MODE == SPLIT; i++) p.out[i] += tile_out[i];
}

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  Place at(a, blockIdx.x);
  const auto load = [&](idx first_key, int turn) {
    const u32 stage = shared_address(shared) + turn * STAGE_BYTES;
    if (first_key < at.end) {
      load_padded<KEY_TILE, DEPTH, K_PITCH>(stage, at.k(a), K_ROW_STRIDE, first_key, at.end);
      load_padded<KEY_TILE, COLUMNS, V_PITCH>(stage + KEY_TILE * K_PITCH, at.v(a), VALUES_ROW_STRIDE, first_key, at.end);
    }
    commit_copies();
  };
  await_predecessor();
  if (at.is_idle()) return;
  const u32 tile = shared_address(shared) + 2 * STAGE_BYTES;
  UNROLL for (int i = threadIdx.x; i < QUERY_TILE * 2 * K_STEPS; i += THREADS) {
    const int row = i / (2 * K_STEPS), chunk = i % (2 * K_STEPS);
    const bool exists = chunk * PER_COPY < DEPTH;
    copy_async(tile + row * K_PITCH + chunk * 16, at.query(a, at.block_row + row).q(a) + (exists ? chunk * PER_COPY : 0), exists);
  }
  at.skip_masked(a);
  load(at.begin, 0);
  load(at.begin + KEY_TILE, 1);
  await_copies<1>();
  __syncthreads();
  const Queries queries(tile);
  Progress p;
  int turn = 0;
  for (idx first_key = at.begin; first_key < at.end; first_key += KEY_TILE, turn ^= 1) {
    if (at.warp_row < at.rows) {
      if (first_key + KEY_TILE <= at.end) attend<false>(a, at, p, queries, shared + turn * STAGE_BYTES, first_key);
      else attend<true>(a, at, p, queries, shared + turn * STAGE_BYTES, first_key);
    }
    __syncthreads();
    load(first_key + 2 * KEY_TILE, turn);
    await_copies<1>();
    __syncthreads();
  }
  store_results(a, at, p.out, p.total);
}
