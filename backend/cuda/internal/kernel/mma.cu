// Matrix product and implicit-GEMM convolution for any GPU from sm_80 on.
//
// A block computes one tile, through a ring of STAGES buffers that each hold 128 bytes of depth.
// A warp computes 32 x 64 results. As in the Hopper kernel, tiles do not affect bits.

constexpr int PER_COPY = 16 / sizeof(T);
constexpr int A_BYTES = TILE_ROWS * 128, B_BYTES = TILE_COLUMNS * 128, STAGE_BYTES = A_BYTES + PLANES * B_BYTES;
constexpr int ROWS_AT_ONCE = THREADS / 8;

// The place of a row's 16-byte chunk, swizzled so that eight rows fall in different banks.
DEV u32 place(int row, int chunk) { return row * 128 + (chunk ^ row % 8) * 16; }

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(128) u8 shared[];
  await_predecessor();
  const Tile tile = Tile::numbered(a, blockIdx.x);
  if (tile.is_empty()) return;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, chunk = threadIdx.x % 8;
  const int warp_row = warp % (TILE_ROWS / 32) * 32, warp_column = warp / (TILE_ROWS / 32) * 64;

  // Where each of the rows that this thread copies starts.
  idx starts[TILE_ROWS / ROWS_AT_ONCE];
  int xs[TILE_ROWS / ROWS_AT_ONCE], ys[TILE_ROWS / ROWS_AT_ONCE], zs[TILE_ROWS / ROWS_AT_ONCE];
  UNROLL for (int i = 0; i < TILE_ROWS / ROWS_AT_ONCE; i++) {
    const idx row = min(tile.row + i * ROWS_AT_ONCE + (idx)(threadIdx.x / 8), tile.end - 1);
#if CONVOLUTION
    xs[i] = (idx)((uidx)row % BY_OUT_X) * STRIDE_X - PAD_X, ys[i] = (idx)((uidx)row / BY_OUT_X % BY_OUT_Y) * STRIDE_Y - PAD_Y;
    idx plane = (uidx)row / BY_OUT_X / BY_OUT_Y;
#if CONVOLUTION == 3
    zs[i] = (idx)((uidx)plane % BY_OUT_Z) * STRIDE_Z - PAD_Z, plane = (idx)((uidx)plane / BY_OUT_Z) * EXTENT_Z + zs[i];
#endif
    starts[i] = ((plane * EXTENT_Y + ys[i]) * EXTENT_X + xs[i]) * ROW_STRIDE + tile.batch * DEPTH;
#else
    starts[i] = tile.batch * BATCH_STRIDE + row * ROW_STRIDE;
#endif
  }
  Tap tap(a, 0);
  const auto load = [&](int block) {
    if (block < BLOCKS) {
      const u32 stage = shared_address(shared) + block % STAGES * STAGE_BYTES;
      UNROLL for (int i = 0; i < TILE_ROWS / ROWS_AT_ONCE; i++) {
        idx from = starts[i] + tap.channel + chunk * PER_COPY;
        bool exists = tap.channel + chunk * PER_COPY < DEPTH;
#if CONVOLUTION
        from += (tap.y * DILATION_Y * EXTENT_X + tap.x * DILATION_X) * ROW_STRIDE;
        exists = exists && (uidx)(xs[i] + tap.x * DILATION_X) < (uidx)EXTENT_X && (uidx)(ys[i] + tap.y * DILATION_Y) < (uidx)EXTENT_Y;
#endif
#if CONVOLUTION == 3
        from += tap.z * DILATION_Z * EXTENT_Y * EXTENT_X * ROW_STRIDE;
        exists = exists && (uidx)(zs[i] + tap.z * DILATION_Z) < (uidx)EXTENT_Z;
#endif
        copy_async(stage + place(i * ROWS_AT_ONCE + threadIdx.x / 8, chunk), A + (exists ? from : 0), exists);
      }
      UNROLL for (int i = 0; i < PLANES * TILE_COLUMNS / ROWS_AT_ONCE; i++) {
        const int row = i * ROWS_AT_ONCE + threadIdx.x / 8;
        const i64 line = tile.matrix * PADDED_COLUMNS + min(tile.column + row % TILE_COLUMNS, PADDED_COLUMNS - 1);
        copy_async(stage + A_BYTES + place(row, chunk), B + ((line * BLOCKS + block) * PLANES + row / TILE_COLUMNS) * DEPTH_BLOCK + chunk * PER_COPY, true);
      }
      tap.advance(a);
    }
    commit_copies();
  };

  Sum sums[2][32] = {};
  for (int block = 0; block < STAGES - 1; block++) load(block);
  for (int block = 0; block < BLOCKS; block++) {
    await_copies<STAGES - 2>();
    __syncthreads();
    load(block + STAGES - 1);
    const u32 stage = shared_address(shared) + block % STAGES * STAGE_BYTES;
    // Tensor cores truncate as they accumulate, so in SPLIT and FLOAT8 modes each block is summed from zero.
    constexpr bool APART = MODE == SPLIT || MODE == FLOAT8;
    Sum block_sums[2][32] = {};
    Sum(&into)[2][32] = APART ? block_sums : sums;
    UNROLL for (int k = 0; k < STEPS; k++) {
      Fragment fragments[2];
      UNROLL for (int m = 0; m < 2; m++) {
        load_matrices(fragments[m].high, stage + place(warp_row + m * 16 + lane % 16, 2 * k + lane / 16));
        fragments[m].prepare();
      }
      UNROLL for (int n = 0; n < 4; n++) {
        const u32 address = stage + A_BYTES + place(warp_column + n * 16 + lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2);
        u32 b[4];
#if MODE == SPLIT
        load_matrices(b, address + B_BYTES);
        UNROLL for (int i = 0; i < 4; i++) mma_bf16(into[i / 2] + n * 8 + i % 2 * 4, fragments[i / 2].cross, b[i % 2 * 2], b[i % 2 * 2 + 1]);
#endif
        load_matrices(b, address);
        UNROLL for (int i = 0; i < 4; i++) mma(into[i / 2] + n * 8 + i % 2 * 4, fragments[i / 2].high, b[i % 2 * 2], b[i % 2 * 2 + 1]);
      }
    }
    UNROLL for (int i = 0; i < 64 && APART; i++) sums[i / 32][i % 32] += block_sums[i / 32][i % 32];
  }
  UNROLL for (int m = 0; m < 2; m++) Results<64, 0>(a, tile, warp_row + m * 16, warp_column).finish(a, sums[m]);
}
