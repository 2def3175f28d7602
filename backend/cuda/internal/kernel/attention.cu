// Attention in one pass over the keys, with a running softmax, so that no scores are stored.
// This file has what its two kernels share.
//
// A block takes 16 queries for each of its warps, from one head, and reads q, k and v in place.
// Keys and values come in tiles of KEY_TILE, the next one loading while this one is used. Only the
// last tile is RAGGED, and pays for checking where the keys end.

constexpr int PER_COPY = 16 / sizeof(T), PER_STEP = 32 / sizeof(T), QUERY_TILE = THREADS / 2;
constexpr int K_STEPS = (DEPTH + PER_STEP - 1) / PER_STEP, V_TILES = (COLUMNS + 15) / 16 * 2;
constexpr f32 LOG2E = 1.44269504088896340736f;

// Where a warp works.
struct Place {
  idx batch, head, block_query, first_query;
  DEV Place(const Args& a) {
    const u32 query_tiles = (QUERIES + QUERY_TILE - 1) / QUERY_TILE;
    head = blockIdx.x / query_tiles % (u32)HEADS, batch = blockIdx.x / query_tiles / (u32)HEADS;
    block_query = (idx)(blockIdx.x % query_tiles) * QUERY_TILE, first_query = block_query + threadIdx.x / 32 * 16;
  }
  // One of this thread's two queries, or the last query in place of one that does not exist.
  DEV idx query(const Args& a, int half) const { return min(first_query + (idx)(threadIdx.x % 32 / 4 + 8 * half), QUERIES - 1); }
  DEV const T* q(const Args& a) const { return Q + batch * Q_BATCH_STRIDE + head * Q_HEAD_STRIDE; }
  DEV const T* k(const Args& a) const { return K + batch * K_BATCH_STRIDE + head * K_HEAD_STRIDE; }
  DEV const T* v(const Args& a) const { return VALUES + batch * VALUES_BATCH_STRIDE + head * VALUES_HEAD_STRIDE; }
};

// Copies COUNT rows of WIDTH elements to CHUNKS of 16 bytes each, with zeros beyond them and beyond the last row.
template <int COUNT, int WIDTH, int CHUNKS, class Address> DEV void load_rows(Address to, const T* from, idx stride, idx first, idx end) {
  UNROLL for (u32 start = 0; start < COUNT * CHUNKS; start += THREADS) {
    const int row = THREADS % CHUNKS ? (start + threadIdx.x) / CHUNKS : start / CHUNKS + threadIdx.x / CHUNKS, chunk = (start + threadIdx.x) % CHUNKS;
    const bool exists = first + row < end && chunk * PER_COPY < WIDTH;
    if (COUNT * CHUNKS % THREADS == 0 || row < COUNT) copy_async(to(row, chunk), from + (exists ? (first + row) * stride + chunk * PER_COPY : 0), exists);
  }
}

// The key that a thread's i-th score of a tile belongs to. Its query is the thread's i / 2 % 2.
DEV int key_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

template <bool RAGGED, int N> DEV void load_mask(const Args& a, const Place& at, idx first_key, f32 (&mask)[N]) {
#ifdef MASK
  UNROLL for (int i = 0; i < N; i++) {
    const idx key = RAGGED ? min(first_key + key_of(i), KEYS - 1) : first_key + key_of(i);
    mask[i] = MASK[at.batch * MASK_BATCH_STRIDE + at.head * MASK_HEAD_STRIDE + at.query(a, i / 2 % 2) * MASK_ROW_STRIDE + key * MASK_KEY_STRIDE];
  }
#endif
}

// What a thread knows of its two queries.
struct Progress {
  f32 out[V_TILES * 4] = {}, largest[2] = {-INFINITE, -INFINITE}, total[2] = {};

  // Turns a tile's scores into weights, and brings what came before to their scale.
  template <bool RAGGED, int N> DEV void weigh(f32 (&scores)[N], const f32 (&mask)[N], int keys) {
    const f32 scale = literal<f32>(SCALE), to_exponent = SCALE_LATE ? scale * LOG2E : LOG2E;
    f32 top[2] = {largest[0], largest[1]}, decay[2];
    UNROLL for (int i = 0; i < N; i++) {
#ifdef MASK
      scores[i] = fmaf(scores[i], scale, mask[i]);
#else
      if (!SCALE_LATE) scores[i] *= scale;
#endif
      if (RAGGED && key_of(i) >= keys) scores[i] = -INFINITE;
      top[i / 2 % 2] = fmaxf(top[i / 2 % 2], scores[i]);
    }
    UNROLL for (int half = 0; half < 2; half++) {
      UNROLL for (int distance = 1; distance < 4; distance *= 2) top[half] = fmaxf(top[half], __shfl_xor_sync(~0u, top[half], distance));
      const f32 before = largest[half];
      largest[half] = top[half];
      if (top[half] == -INFINITE) top[half] = 0;  // all masked so far: the weights are 0, not NaN
      decay[half] = exp2_fast((before - top[half]) * to_exponent);
      total[half] *= decay[half];
    }
    UNROLL for (int i = 0; i < N; i++) total[i / 2 % 2] += scores[i] = exp2_fast((scores[i] - top[i / 2 % 2]) * to_exponent);
    UNROLL for (int i = 0; i < V_TILES * 4; i++) out[i] *= decay[i / 2 % 2];
  }

  // The results pass through shared memory, so that each thread stores V neighbours.
  DEV void finish(const Args& a, const Place& at, u8* shared) {
    constexpr int PITCH = V_TILES * 8 + 8, PER_ROW = COLUMNS / V;
    const int lane = threadIdx.x % 32;
    f32* mine = (f32*)shared + threadIdx.x / 32 * 16 * PITCH;
    UNROLL for (int half = 0; half < 2; half++) {
      UNROLL for (int distance = 1; distance < 4; distance *= 2) total[half] += __shfl_xor_sync(~0u, total[half], distance);
      const f32 scale = total[half] == 0 && (ZERO_MASKED || KEYS == 0) ? 0 : 1 / total[half];
      UNROLL for (int n = 0; n < V_TILES; n++)
        *(Pack<f32, 2>*)(mine + (lane / 4 + 8 * half) * PITCH + 8 * n + lane % 4 * 2) = {{out[4 * n + 2 * half] * scale, out[4 * n + 2 * half + 1] * scale}};
    }
    __syncwarp();
    UNROLL for (int start = 0; start < 16 * PER_ROW; start += 32) {
      const int query = (start + lane) / PER_ROW, column = (start + lane) % PER_ROW * V;
      const idx row = (at.batch * QUERIES + at.first_query + query) * HEADS + at.head;
      if (query < 16 && at.first_query + query < QUERIES)
        store(a, row, column, epilogue(a, row, column, 0, true, *(const Pack<f32, V>*)(mine + query * PITCH + column)));
    }
  }
};

// The weights of PER_STEP keys as an operand. They stay in the thread that they are in, so with
// 32-bit values the keys must come in the order 0 2 4 6 1 3 5 7.
DEV Fragment as_operand(const f32* w) {
  Fragment f;
  UNROLL for (int i = 0; i < 4; i++) {
#if MODE == HALF
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(f.high[i]) : "f"(w[2 * i + 1]), "f"(w[2 * i]));
#elif MODE == BFLOAT
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(f.high[i]) : "f"(w[2 * i + 1]), "f"(w[2 * i]));
#else
    f.high[i] = __float_as_uint(w[i % 2 * 2 + i / 2]);
#endif
  }
  f.prepare<true>();  // a weight is at most 1, and a NaN reaches the result through the total
  return f;
}
