// Attention in one pass over the keys, with a running softmax, so that no scores are stored.
//
// A block takes 16 queries for each of its warps, from one head, and reads q, k and v in place.
// Keys and values come in tiles of KEY_TILE, the next one loading while this one is used.

constexpr int PER_COPY = 16 / sizeof(T), PER_STEP = 32 / sizeof(T), QUERY_TILE = THREADS / 2;
constexpr int K_STEPS = (DEPTH + PER_STEP - 1) / PER_STEP, V_TILES = (COLUMNS + 15) / 16 * 2;
// The extra 16 bytes put eight neighbouring rows in different banks.
constexpr int K_PITCH = K_STEPS * 32 + 16, V_PITCH = V_TILES * 8 * sizeof(T) + 16, STAGE_BYTES = KEY_TILE * (K_PITCH + V_PITCH);
constexpr f32 LOG2E = 1.44269504088896340736f;

// Copies COUNT rows of WIDTH elements, with zeros beyond them and beyond the last row.
template <int COUNT, int WIDTH, int PITCH> DEV void load_rows(u32 to, const T* from, idx stride, idx first, idx end) {
  constexpr int CHUNKS = PITCH / 16 - 1;
  UNROLL for (int start = 0; start < COUNT * CHUNKS; start += THREADS) {
    const int i = start + threadIdx.x, row = i / CHUNKS, column = i % CHUNKS * PER_COPY;
    const bool exists = first + row < end && column < WIDTH;
    if (COUNT * CHUNKS % THREADS == 0 || i < COUNT * CHUNKS)
      copy_async(to + row * PITCH + column * sizeof(T), from + (exists ? (first + row) * stride + column : 0), exists);
  }
}

// d += a * b, where b is as it was stored.
DEV void multiply(f32* d, const Fragment& a, u32 b0, u32 b1) {
  if (MODE == SPLIT) mma_bf16(d, a.cross, split<false>(b0).cross, split<false>(b1).cross);
  mma(d, a.high, MODE >= TF32 ? round_to_tf32(b0) : b0, MODE >= TF32 ? round_to_tf32(b1) : b1);
}

DEV u32 narrow_pair(f32 first, f32 second) {
  u32 pair;
  if (MODE == HALF) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
}

// out += weights * values, for 16 keys.
DEV void weigh_values(f32 (&out)[V_TILES][4], const f32* weights, const u8* values) {
  const int lane = threadIdx.x % 32;
#if MODE >= TF32
  // The weights stay in the registers that they are in, and the keys are reordered to match.
  UNROLL for (int half = 0; half < 2; half++) {
    const f32* w = weights + 4 * half;
    Fragment p = {{__float_as_uint(w[0]), __float_as_uint(w[2]), __float_as_uint(w[1]), __float_as_uint(w[3])}};
    p.prepare();
    const u32* row = (const u32*)(values + (8 * half + lane % 4 * 2) * V_PITCH) + lane / 4;
    UNROLL for (int n = 0; n < V_TILES; n++) multiply(out[n], p, row[8 * n], row[8 * n + V_PITCH / 4]);
  }
#else
  Fragment p;
  UNROLL for (int i = 0; i < 4; i++) p.high[i] = narrow_pair(weights[2 * i], weights[2 * i + 1]);
  UNROLL for (int n = 0; n < V_TILES; n += 2) {
    u32 b[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"(shared_address(values) + lane % 16 * V_PITCH + (n + lane / 16) * 16) : "memory");
    multiply(out[n], p, b[0], b[1]);
    multiply(out[n + 1], p, b[2], b[3]);
  }
#endif
}

// What a thread knows of its two queries.
struct Progress {
  f32 out[V_TILES][4], largest[2], total[2];
};

// Takes in one tile of keys. Only the last tile is RAGGED, and pays for checking where the keys end.
template <bool RAGGED>
DEV void attend(const Args& a, Progress& p, const Fragment (&q)[K_STEPS], const u8* stage, idx first_key, const idx (&mask_rows)[2]) {
  const int lane = threadIdx.x % 32, keys = RAGGED ? KEYS - first_key : KEY_TILE;
  f32 scores[KEY_TILE / 2] = {};
  UNROLL for (int n = 0; n < KEY_TILE / 16; n++) {
    UNROLL for (int k = 0; k < K_STEPS && 16 * n < keys; k++) {
      u32 b[4];
      load_matrices(b, shared_address(stage) + (16 * n + lane / 16 * 8 + lane % 8) * K_PITCH + (2 * k + lane / 8 % 2) * 16);
      multiply(scores + 8 * n, q[k], b[0], b[1]);
      multiply(scores + 8 * n + 4, q[k], b[2], b[3]);
    }
  }
  f32 largest[2] = {p.largest[0], p.largest[1]};
  UNROLL for (int i = 0; i < KEY_TILE / 2; i++) {
    const int key = i / 4 * 8 + lane % 4 * 2 + i % 2, half = i / 2 % 2;
#ifdef MASK
    scores[i] = fmaf(scores[i], literal<f32>(SCALE), MASK[mask_rows[half] + (first_key + (RAGGED ? min(key, keys - 1) : key)) * MASK_KEY_STRIDE]);
#else
    scores[i] *= literal<f32>(SCALE);
#endif
    if (RAGGED && key >= keys) scores[i] = -INFINITE;
    largest[half] = fmaxf(largest[half], scores[i]);
  }
  f32 decay[2];
  UNROLL for (int half = 0; half < 2; half++) {
    UNROLL for (int distance = 1; distance < 4; distance *= 2) largest[half] = fmaxf(largest[half], __shfl_xor_sync(~0u, largest[half], distance));
    const f32 before = p.largest[half];
    p.largest[half] = largest[half];
    if (largest[half] == -INFINITE) largest[half] = 0;  // all masked so far: the weights are 0, not NaN
    decay[half] = exp2_fast((before - largest[half]) * LOG2E);
    p.total[half] *= decay[half];
  }
  UNROLL for (int i = 0; i < KEY_TILE / 2; i++) p.total[i / 2 % 2] += scores[i] = exp2_fast((scores[i] - largest[i / 2 % 2]) * LOG2E);
  UNROLL for (int i = 0; i < V_TILES * 4; i++) p.out[i / 4][i % 4] *= decay[i / 2 % 2];
  // Tensor cores truncate as they accumulate, so in SPLIT mode each tile is summed from zero.
  f32 tile_out[V_TILES][4] = {};
  UNROLL for (int n = 0; n < KEY_TILE / 16; n++)
    if (16 * n < keys) weigh_values(MODE == SPLIT ? tile_out : p.out, scores + 8 * n, stage + KEY_TILE * K_PITCH + 16 * n * V_PITCH);
  UNROLL for (int i = 0; i < V_TILES * 4 && MODE == SPLIT; i++) p.out[i / 4][i % 4] += tile_out[i / 4][i % 4];
}

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  const u32 query_tiles = (QUERIES + QUERY_TILE - 1) / QUERY_TILE;
  const idx head = blockIdx.x / query_tiles % (u32)HEADS, batch = blockIdx.x / query_tiles / (u32)HEADS;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const idx block_query = (idx)(blockIdx.x % query_tiles) * QUERY_TILE, first_query = block_query + 16 * warp;
  const auto load = [&](idx first_key) {
    const u32 stage = shared_address(shared) + first_key / KEY_TILE % 2 * STAGE_BYTES;
    if (first_key < KEYS) {
      load_rows<KEY_TILE, DEPTH, K_PITCH>(stage, K + batch * K_BATCH_STRIDE + head * K_HEAD_STRIDE, K_ROW_STRIDE, first_key, KEYS);
      load_rows<KEY_TILE, COLUMNS, V_PITCH>(stage + KEY_TILE * K_PITCH, VALUES + batch * VALUES_BATCH_STRIDE + head * VALUES_HEAD_STRIDE, VALUES_ROW_STRIDE, first_key, KEYS);
    }
    commit_copies();
  };
  await_predecessor();
  const u32 queries = shared_address(shared) + 2 * STAGE_BYTES;
  load_rows<QUERY_TILE, DEPTH, K_PITCH>(queries, Q + batch * Q_BATCH_STRIDE + head * Q_HEAD_STRIDE, Q_ROW_STRIDE, block_query, QUERIES);
  load(0);
  load(KEY_TILE);
  await_copies<1>();
  __syncthreads();
  Fragment q[K_STEPS];
  UNROLL for (int k = 0; k < K_STEPS; k++) {
    load_matrices(q[k].high, queries + (16 * warp + lane % 16) * K_PITCH + (2 * k + lane / 16) * 16);
    q[k].prepare();
  }
  idx mask_rows[2] = {};
#ifdef MASK
  UNROLL for (int half = 0; half < 2; half++)
    mask_rows[half] = batch * MASK_BATCH_STRIDE + head * MASK_HEAD_STRIDE + min(first_query + lane / 4 + 8 * half, QUERIES - 1) * MASK_ROW_STRIDE;
#endif

  Progress p = {{}, {-INFINITE, -INFINITE}, {}};
  for (idx first_key = 0; first_key < KEYS; first_key += KEY_TILE) {
    const u8* stage = shared + first_key / KEY_TILE % 2 * STAGE_BYTES;
    if (first_query < QUERIES) {
      if (first_key + KEY_TILE <= KEYS) attend<false>(a, p, q, stage, first_key, mask_rows);
      else attend<true>(a, p, q, stage, first_key, mask_rows);
    }
    await_copies<0>();
    __syncthreads();
    load(first_key + 2 * KEY_TILE);
  }

  // The results pass through shared memory, so that each thread stores V neighbours.
  constexpr int OUT_PITCH = V_TILES * 8 + 8;
  f32* mine = (f32*)shared + 16 * warp * OUT_PITCH;
  UNROLL for (int half = 0; half < 2; half++) {
    UNROLL for (int distance = 1; distance < 4; distance *= 2) p.total[half] += __shfl_xor_sync(~0u, p.total[half], distance);
    const f32 scale = p.total[half] == 0 && (ZERO_MASKED || KEYS == 0) ? 0 : 1 / p.total[half];
    UNROLL for (int n = 0; n < V_TILES; n++)
      *(Pack<f32, 2>*)(mine + (lane / 4 + 8 * half) * OUT_PITCH + 8 * n + lane % 4 * 2) = {{p.out[n][2 * half] * scale, p.out[n][2 * half + 1] * scale}};
  }
  __syncwarp();
  constexpr int PER_ROW = COLUMNS / V;
  UNROLL for (int start = 0; start < 16 * PER_ROW; start += 32) {
    const int query = (start + lane) / PER_ROW, column = (start + lane) % PER_ROW * V;
    const idx row = (batch * QUERIES + first_query + query) * HEADS + head;
    if (query < 16 && first_query + query < QUERIES)
      store(a, row, column, epilogue(a, row, column, 0, true, *(const Pack<f32, V>*)(mine + query * OUT_PITCH + column)));
  }
}
