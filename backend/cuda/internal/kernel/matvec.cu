// A product with up to 16 rows, which reads its weights once, straight into registers. WAYS warps
// share the depth of a unit of 8 columns. Each lane takes neighbouring bytes of both operands, which
// only changes the order of the terms. A Slice is a lane's weights for one block of depth.

constexpr int UNITS = THREADS / 32 / WAYS, PER_COPY = 16 / sizeof(T);

// Adds the products of 16 bytes of depth, given that of two rows of the input and a way to multiply by half of it.
template <class Inputs, class Multiply> DEV void add_chunk(Inputs inputs, idx k, Multiply multiply) {
  const Pack<u32, 4> upper = inputs(0, k), lower = inputs(1, k);
  UNROLL for (int w = 0; w < 4; w += 2) {
    Fragment x = {{upper.at[w], lower.at[w], upper.at[w + 1], lower.at[w + 1]}};
    x.prepare();
    multiply(x, w);
  }
}

#ifdef BITS
constexpr int ROUND = 4 / PARTS;
#define SLICES ((DEPTH + 127) / 128)
struct Slice {
  Packed<32> packed;
  static DEV idx first(int block) { return block * 128 + threadIdx.x % 4 * 32; }
  DEV void load(const Args& a, idx, u32 column, int part, int block) {
    packed = {};
    if (first(block) < DEPTH) packed.load(a, min(column + part * (u32)COLUMNS / PARTS, (u32)COLUMNS - 1), first(block));
  }
  template <class Inputs> DEV void multiply(Sum* sums, Inputs inputs, int block) const {
    UNROLL for (int k = 0; k < 32; k += PER_COPY)
      add_chunk(inputs, first(block) + k, [&](const Fragment& x, int w) { multiply_stored(sums, x, packed.word(k / PER_WORD + w), packed.word(k / PER_WORD + w + 1)); });
  }
};
#else
constexpr int ROUND = 4 / PLANES / PARTS;
#define SLICES BLOCKS
struct Slice {
  u32 words[PLANES][2][4];
  DEV void load(const Args& a, idx batch, u32 column, int part, int block) {
    const T* from = B + (((i64)batch * B_BATCHED * PADDED_COLUMNS + slot_of(column, part, V, PARTS)) * BLOCKS + block) * PLANES * DEPTH_BLOCK + threadIdx.x % 4 * PER_COPY;
    UNROLL for (int j = 0; j < 2 * PLANES; j++) load_once(words[j / 2][j % 2], from + j * (DEPTH_BLOCK / 2));
  }
  template <class Inputs> DEV void multiply(Sum* sums, Inputs inputs, int block) const {
    UNROLL for (int j = 0; j < 2; j++) {
      add_chunk(inputs, block * DEPTH_BLOCK + j * (DEPTH_BLOCK / 2) + threadIdx.x % 4 * PER_COPY, [&](const Fragment& x, int w) {
#if MODE == SPLIT
        mma_bf16(sums, x.cross, words[1][j][w], words[1][j][w + 1]);
#endif
        mma(sums, x.high, words[0][j][w], words[0][j][w + 1]);
      });
    }
  }
};
#endif

KERNEL void __launch_bounds__(THREADS, 3) run(const __grid_constant__ Args a) {
  __shared__ Pack<Sum, PARTS * V> shares[UNITS][WAYS][16][8 / V];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, way = warp % WAYS;
  const u32 across = (COLUMNS / PARTS + 7) / 8, unit = min(blockIdx.x * UNITS + warp / WAYS, (u32)BATCH * across - 1);
  const idx batch = unit / across;
  Slice slices[ROUND][PARTS];
  const auto fetch = [&](int i, int block) {
    UNROLL for (int part = 0; part < PARTS; part++) if (block < SLICES) slices[i][part].load(a, batch, unit % across * 8 + lane / 4, part, block);
  };
  if (!B_CONSTANT) await_predecessor();
  UNROLL for (int i = 0; i < ROUND; i++) fetch(i, way + i * WAYS);
  if (B_CONSTANT) await_predecessor();

  const T* rows = A + batch * BATCH_STRIDE + lane / 4 * ROW_STRIDE;
  const auto inputs = [&](int half, idx k) {
    Pack<u32, 4> x = {};
    if (lane / 4 + 8 * half < ROWS && k < DEPTH) x = *(const Pack<u32, 4>*)(rows + 8 * half * ROW_STRIDE + k);
    return x;
  };
  Sum sums[PARTS][4] = {};
  NO_UNROLL for (int first = way; first < SLICES; first += ROUND * WAYS) {
    UNROLL for (int i = 0; i < ROUND; i++) {
      const int block = first + i * WAYS;
      if (block >= SLICES) break;
      UNROLL for (int part = 0; part < PARTS; part++) {
        Sum block_sums[4] = {};  // tensor cores truncate as they accumulate
        slices[i][part].multiply(block_sums, inputs, block);
        UNROLL for (int j = 0; j < 4; j++) sums[part][j] += block_sums[j];
      }
      fetch(i, block + ROUND * WAYS);
    }
  }
  if (const u32 share = gridDim.x - 1 - blockIdx.x; share < PROCESSORS && threadIdx.x == THREADS - 1) prefetch_ahead(a, share, min(gridDim.x, (u32)PROCESSORS));

  UNROLL for (int j = 0; j < 4 * PARTS; j++) shares[warp / WAYS][way][lane / 4 + j % 4 / 2 * 8][lane % 4 * 2 / V].at[j / 4 * V + lane % 4 * 2 % V + j % 2] = sums[j / 4][j % 4];
  __syncthreads();
  const int row = lane % 16, run = lane / 16;
  const idx column = unit % across * 8 + run * V;
  if (way > 0 || run >= 8 / V || row >= ROWS || column * PARTS >= COLUMNS || blockIdx.x * UNITS + warp / WAYS != unit) return;
  Pack<Sum, PARTS * V> total = shares[warp / WAYS][0][row][run];
  UNROLL for (int other = 1; other < WAYS; other++)
    UNROLL for (int j = 0; j < PARTS * V; j++) total.at[j] += shares[warp / WAYS][other][row][run].at[j];
  store(a, batch * ROWS + row, column, epilogue(a, batch * ROWS + row, column, 0, true, total));
}
