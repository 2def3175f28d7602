// A product with up to 16 rows, which reads its weights once, straight into registers. WAYS warps
// share the depth of a unit of 8 columns. Each lane takes neighbouring bytes of both operands, which
// only changes the order of the terms. A Slice is a lane's weights for one block of depth.

constexpr int UNITS = THREADS / 32 / WAYS, PER_COPY = 16 / sizeof(T);

// 16 bytes of depth, in two rows of the input.
struct Chunk {
  Pack<u32, 4> upper, lower;
  // Takes a way to multiply by half of it.
  template <class Multiply> DEV void add(Multiply multiply) const {
    UNROLL for (int w = 0; w < 4; w += 2) {
      Fragment x = {{upper.at[w], lower.at[w], upper.at[w + 1], lower.at[w + 1]}};
      x.prepare();
      multiply(x, w);
    }
  }
};

#ifdef BITS
constexpr int FITTING = MOST_ROWS > 8 || sizeof(T) > 2 ? 1 + (sizeof(T) == 2) : 4;
#define SLICES ((DEPTH + 127) / 128)
struct Slice {
  Packed<32> packed;
  static DEV idx first(int block) { return block * 128 + threadIdx.x % 4 * 32; }
  DEV void load(const Args& a, idx matrix, u32 column, int part, int block) {
    packed = {};
    if (WHOLE_SLICES || first(block) < DEPTH) packed.load(a, matrix * COLUMNS + min(column + part * (u32)COLUMNS / PARTS, (u32)COLUMNS - 1), first(block));
  }
  static constexpr int CHUNKS = 32 / PER_COPY;
  static DEV idx depth_of(int block, int j) { return first(block) + j * PER_COPY; }
  // Even and odd words are summed apart. With 8 rows at most, a chunk is then an operand as it lies, with its odd words as the lower rows.
  DEV void multiply(Sum* sums, const Chunk* chunks) const {
    Sum odd[4] = {};
    UNROLL for (int i = 0; i < 2 * CHUNKS; i++) {
      const u32 *upper = chunks[i / 2].upper.at, *lower = chunks[i / 2].lower.at, w = i % 2;
      Fragment x = MOST_ROWS > 8 ? Fragment{{upper[w], lower[w], upper[w + 2], lower[w + 2]}} : Fragment{{upper[0], upper[1], upper[2], upper[3]}};
      x.prepare();
      multiply_stored(w ? odd : sums, x, packed.word(i / 2 * 4 + w), packed.word(i / 2 * 4 + w + 2));
    }
    UNROLL for (int j = 0; j < 4; j++) sums[j] += odd[MOST_ROWS > 8 ? j : j ^ 2];
  }
};
#else
constexpr int FITTING = (MOST_ROWS <= 8 ? 4 : 4 / PARTS) / PLANES;
#define SLICES BLOCKS
struct Slice {
  u32 words[PLANES][2][4];
  DEV void load(const Args& a, idx matrix, u32 column, int part, int block) {
    const T* from = B + (((i64)matrix * PADDED_COLUMNS + slot_of(column, part, V, PARTS)) * BLOCKS + block) * PLANES * DEPTH_BLOCK + threadIdx.x % 4 * PER_COPY;
    UNROLL for (int j = 0; j < 2 * PLANES; j++) load_once(words[j / 2][j % 2], from + j * (DEPTH_BLOCK / 2));
  }
  static constexpr int CHUNKS = 2;
  static DEV idx depth_of(int block, int j) { return block * DEPTH_BLOCK + j * (DEPTH_BLOCK / 2) + threadIdx.x % 4 * PER_COPY; }
  DEV void multiply(Sum* sums, const Chunk* chunks) const {
    UNROLL for (int j = 0; j < CHUNKS; j++) {
      chunks[j].add([&](const Fragment& x, int w) {
#if MODE == SPLIT
        mma_bf16(sums, x.cross, words[1][j][w], words[1][j][w + 1]);
#endif
        mma(sums, x.high, words[0][j][w], words[0][j][w + 1]);
      });
    }
  }
};
#endif

// The slices that a warp has in flight: as many as its registers hold. Sizes that are not constants take some of those.
constexpr int ROUND = GENERAL && FITTING > 2 ? 2 : FITTING;

#ifdef CENTERED
// The totals of the input's rows, from the tensor cores: the squares are the diagonal of the rows times themselves.
struct Measuring {
  f32 sums[4] = {}, products[2][4] = {};
  DEV void add(const u32 (&x)[4]) {
    constexpr u32 ONES = MODE == HALF ? 0x3c003c00 : 0x3f803f80;
    if (CENTERED) mma(sums, x, ONES, ONES);
    UNROLL for (int half = 0; 8 * half < MOST_ROWS; half++) mma(products[half], x, x[half], x[half + 2]);
  }
  DEV Totals of(int half) const {
    const int row = threadIdx.x % 32 / 4;
    return {sums[2 * half], __shfl_sync(~0u, row % 2 ? products[half][2 * half + 1] : products[half][2 * half], 4 * row + row / 2)};
  }
};
#endif

KERNEL void __launch_bounds__(THREADS, 2) run(const __grid_constant__ Args a) {
  __shared__ Pack<Sum, PARTS * V> shares[UNITS][WAYS][16][8 / V];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, way = warp % WAYS;
  const u32 across = (COLUMNS / PARTS + 7) / 8, unit = min(blockIdx.x * UNITS + warp / WAYS, (u32)BATCH * across - 1);
  const Rows rows(a, unit / across, 0);
  if (rows.is_empty()) return;
  Slice slices[ROUND][PARTS];
  // Blocks are counted for the first way, so that this is a constant where the ways share them evenly.
  const auto exists = [&](int block) { return block < SLICES && (SLICES % WAYS == 0 || block + way < SLICES); };
  const auto fetch = [&](int i, int block) {
    UNROLL for (int part = 0; part < PARTS; part++) if (exists(block)) slices[i][part].load(a, rows.matrix, unit % across * 8 + lane / 4, part, block + way);
  };
  if (!B_CONSTANT) await_predecessor();
  UNROLL for (int i = 0; i < ROUND; i++) fetch(i, i * WAYS);
  if (B_CONSTANT) await_predecessor();

#ifdef NORMALIZED
  __shared__ __align__(16) Pack<T, 4> normalized[NORMALIZED / 4];
  before::work(a, 0, [] {}, [&](idx, idx column, const Pack<T, 4>& value) {
    if (normalized[column / 4] = value; blockIdx.x == 0) before::store(a, 0, column, value);
  });
  __syncthreads();
#endif
  // The last row stands in for those that do not exist.
  const auto inputs = [&](int half, idx k) {
#ifdef NORMALIZED
    const T* row = (const T*)normalized;
#else
    const T* row = A + rows.batch * BATCH_STRIDE + min(rows.row + (idx)(lane / 4 + 8 * half), rows.end - 1) * ROW_STRIDE;
#endif
    return load_if(8 * half < MOST_ROWS && (WHOLE_SLICES || k < DEPTH), (const Pack<u32, 4>*)(row + k));
  };
  // The inputs travel with the weights, since a miss would wait behind all of those in flight.
  Chunk chunks[ROUND][Slice::CHUNKS];
  const auto fetch_inputs = [&](int i, int block) {
    UNROLL for (int j = 0; j < Slice::CHUNKS; j++)
      if (const idx k = Slice::depth_of(block + way, j); exists(block)) chunks[i][j] = {inputs(0, k), inputs(1, k)};
  };
  UNROLL for (int i = 0; i < ROUND; i++) fetch_inputs(i, i * WAYS);
  Sum sums[PARTS][4] = {};
#ifdef CENTERED
  __shared__ Pack<f32, 2> totals[UNITS][WAYS][16];
  Measuring measuring;
#endif
  _Pragma("unroll 4") for (int first = 0; first < SLICES; first += ROUND * WAYS) {
    UNROLL for (int i = 0; i < ROUND; i++) {
      const int block = first + i * WAYS;
      if (!exists(block)) break;
      UNROLL for (int part = 0; part < PARTS; part++) {
        Sum block_sums[4] = {};  // tensor cores truncate as they accumulate
        slices[i][part].multiply(block_sums, chunks[i]);
        UNROLL for (int j = 0; j < 4; j++) sums[part][j] += block_sums[j];
      }
#ifdef CENTERED
      UNROLL for (int j = 0; j < Slice::CHUNKS; j++) chunks[i][j].add([&](const Fragment& x, int) { measuring.add(x.high); });
#endif
      fetch_inputs(i, block + ROUND * WAYS), fetch(i, block + ROUND * WAYS);
    }
  }

  UNROLL for (int j = 0; j < 4 * PARTS; j++) shares[warp / WAYS][way][lane / 4 + j % 4 / 2 * 8][lane % 4 * 2 / V].at[j / 4 * V + lane % 4 * 2 % V + j % 2] = sums[j / 4][j % 4];
#ifdef CENTERED
  UNROLL for (int half = 0; 8 * half < MOST_ROWS; half++)
    if (const Totals part = measuring.of(half); lane % 4 == 0) totals[warp / WAYS][way][lane / 4 + 8 * half] = {{part.sum, part.squares}};
#endif
  __syncthreads();
  const int row = lane % 16, run = lane / 16;
  const idx column = unit % across * 8 + run * V;
  if (way > 0 || run >= 8 / V || rows.row + row >= rows.end || column * PARTS >= COLUMNS || blockIdx.x * UNITS + warp / WAYS != unit) return;
  Pack<Sum, PARTS * V> total = shares[warp / WAYS][0][row][run];
  UNROLL for (int other = 1; other < WAYS; other++)
    UNROLL for (int j = 0; j < PARTS * V; j++) total.at[j] += shares[warp / WAYS][other][row][run].at[j];
#ifdef CENTERED
  Totals whole;
  UNROLL for (int other = 0; other < WAYS; other++) whole.sum += totals[warp / WAYS][other][row].at[0], whole.squares += totals[warp / WAYS][other][row].at[1];
  const Moments moments = Moments::of(a, whole);
  if (column == 0) moments.keep(a, row);
  finish_norm<V>(a, total, moments.scale, column, COLUMNS);
#endif
  const idx result_row = rows.batch * ROWS + rows.row + row;
  store(a, result_row, column, epilogue(a, result_row, column, 0, true, total));
}
