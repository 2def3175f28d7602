// Attention for any GPU. Each warp reads the tiles of keys and values for itself.

// The extra 16 bytes put eight neighbouring rows in different banks.
constexpr int K_PITCH = K_STEPS * 32 + 16, V_PITCH = V_TILES * 8 * sizeof(T) + 16, STAGE_BYTES = KEY_TILE * (K_PITCH + V_PITCH);

template <int COUNT, int WIDTH, int PITCH> DEV void load_padded(u32 to, const T* from, idx stride, idx first, idx end) {
  load_rows<COUNT, WIDTH, PITCH / 16 - 1>([=](int row, int chunk) { return to + row * PITCH + chunk * 16; }, from, stride, first, end);
}

// d += a * b, where b is as it was stored.
DEV void multiply(f32* d, const Fragment& a, u32 b0, u32 b1) {
  if (MODE == SPLIT) mma_bf16(d, a.cross, split<false>(b0).cross, split<false>(b1).cross);
  mma(d, a.high, MODE >= TF32 ? round_to_tf32(b0) : b0, MODE >= TF32 ? round_to_tf32(b1) : b1);
}

// out += weights * values, for PER_STEP keys.
DEV void add_values(f32* out, const Fragment& weights, const u8* values) {
  const int lane = threadIdx.x % 32;
#if MODE >= TF32
  const u32* row = (const u32*)(values + lane % 4 * 2 * V_PITCH) + lane / 4;
  UNROLL for (int n = 0; n < V_TILES; n++) multiply(out + 4 * n, weights, row[8 * n], row[8 * n + V_PITCH / 4]);
#else
  UNROLL for (int n = 0; n < V_TILES; n += 2) {
    u32 b[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"(shared_address(values) + lane % 16 * V_PITCH + (n + lane / 16) * 16) : "memory");
    multiply(out + 4 * n, weights, b[0], b[1]);
    multiply(out + 4 * n + 4, weights, b[2], b[3]);
  }
#endif
}

template <bool RAGGED> DEV void attend(const Args& a, const Place& at, Progress& p, const Fragment (&q)[K_STEPS], const u8* stage, idx first_key) {
  const int lane = threadIdx.x % 32, keys = RAGGED ? KEYS - first_key : KEY_TILE;
  f32 scores[KEY_TILE / 2] = {}, mask[KEY_TILE / 2];
  UNROLL for (int n = 0; n < KEY_TILE / 16; n++) {
    UNROLL for (int k = 0; k < K_STEPS && 16 * n < keys; k++) {
      u32 b[4];
      load_matrices(b, shared_address(stage) + (16 * n + lane / 16 * 8 + lane % 8) * K_PITCH + (2 * k + lane / 8 % 2) * 16);
      multiply(scores + 8 * n, q[k], b[0], b[1]);
      multiply(scores + 8 * n + 4, q[k], b[2], b[3]);
    }
  }
  load_mask<RAGGED>(a, at, first_key, mask);
  p.weigh<RAGGED>(scores, mask, keys);
  // Tensor cores truncate as they accumulate, so in SPLIT mode each tile is summed from zero.
  f32 tile_out[V_TILES * 4] = {};
  UNROLL for (int key = 0; key < KEY_TILE; key += PER_STEP)
    if (key < keys) add_values(MODE == SPLIT ? tile_out : p.out, as_operand(scores + key / 2), stage + KEY_TILE * K_PITCH + key * V_PITCH);
  UNROLL for (int i = 0; i < V_TILES * 4 && MODE == SPLIT; i++) p.out[i] += tile_out[i];
}

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  const Place at(a);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const auto load = [&](idx first_key) {
    const u32 stage = shared_address(shared) + first_key / KEY_TILE % 2 * STAGE_BYTES;
    if (first_key < KEYS) {
      load_padded<KEY_TILE, DEPTH, K_PITCH>(stage, at.k(a), K_ROW_STRIDE, first_key, KEYS);
      load_padded<KEY_TILE, COLUMNS, V_PITCH>(stage + KEY_TILE * K_PITCH, at.v(a), VALUES_ROW_STRIDE, first_key, KEYS);
    }
    commit_copies();
  };
  await_predecessor();
  const u32 queries = shared_address(shared) + 2 * STAGE_BYTES;
  load_padded<QUERY_TILE, DEPTH, K_PITCH>(queries, at.q(a), Q_ROW_STRIDE, at.block_query, QUERIES);
  load(0);
  load(KEY_TILE);
  await_copies<1>();
  __syncthreads();
  Fragment q[K_STEPS];
  UNROLL for (int k = 0; k < K_STEPS; k++) {
    load_matrices(q[k].high, queries + (16 * warp + lane % 16) * K_PITCH + (2 * k + lane / 16) * 16);
    q[k].prepare();
  }
  Progress p;
  for (idx first_key = 0; first_key < KEYS; first_key += KEY_TILE) {
    const u8* stage = shared + first_key / KEY_TILE % 2 * STAGE_BYTES;
    if (at.first_query < QUERIES) {
      if (first_key + KEY_TILE <= KEYS) attend<false>(a, at, p, q, stage, first_key);
      else attend<true>(a, at, p, q, stage, first_key);
    }
    await_copies<0>();
    __syncthreads();
    load(first_key + 2 * KEY_TILE);
  }
  p.finish(a, at, shared);
}
