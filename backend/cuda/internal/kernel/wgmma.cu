// Matrix product and implicit-GEMM convolution for Hopper.
//
// A block stays resident and takes every gridDim-th tile. Its last warp feeds a ring of buffers
// through the tensor memory accelerator, running ahead into the next tile; each warpgroup
// before it multiplies 64 rows. A stage holds 128 bytes of depth, in the 128-byte swizzle.
// A result's products are summed in the same order whatever the tile, so tiles do not affect bits.
// Where tiles are few, a cluster of blocks takes each, and no block takes a second.

constexpr int CONSUMER_WARPS = TILE_ROWS / 16, DEPTH_BLOCK = 128 / sizeof(T);
constexpr int A_BYTES = TILE_ROWS * 128, B_BYTES = TILE_COLUMNS * 128, STAGE_BYTES = A_BYTES + PLANES * B_BYTES;

DEV void await_barrier(u32 barrier, u32 parity) {
  asm volatile("{ .reg .pred done;\n"
               "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
               "@!done bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

DEV void load_tile(u32 to, const TensorMap* map, u32 barrier, int x, int y, int z) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
               ::"r"(to), "l"(map), "r"(barrier), "r"(x), "r"(y), "r"(z) : "memory");
}

DEV void load_pixels(u32 to, const TensorMap* map, u32 barrier, int channel, int x, int y, int image, u16 dx, u16 dy) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
               ::"r"(to), "l"(map), "r"(barrier), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(dx), "h"(dy) : "memory");
}

// True in one lane of the warp, in a way that lets the compiler use the uniform registers that copies take.
DEV bool elected() {
  u32 chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}

struct Ring {
  u32 base, stages, stage, parity;
  DEV u32 a() const { return base + stage * STAGE_BYTES; }
  DEV u32 b() const { return a() + A_BYTES; }
  DEV u32 full() const { return base + stages * STAGE_BYTES + 16 * stage; }
  DEV u32 empty() const { return full() + 8; }
  DEV void advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

struct Tile {
  int batch, row, column;
  DEV Tile(const Args& a, u32 number) {
    const u32 across = (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS, down = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
    column = number % across * TILE_COLUMNS, row = number / across % down * TILE_ROWS, batch = number / across / down;
  }
};

DEV void load_weights(const Args& a, const Ring& ring, const Tile& tile, int block) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(ring.full()), "n"(STAGE_BYTES) : "memory");
  UNROLL for (int plane = 0; plane < PLANES; plane++)
    load_tile(ring.b() + plane * B_BYTES, &a.maps[1], ring.full(), (block * PLANES + plane) * DEPTH_BLOCK, tile.column, tile.batch * B_BATCHED);
}

DEV void produce(const Args& a, const Cluster& cluster, Ring ring, u32 tiles) {
  const int first = cluster.first_block(a), end = first + cluster.blocks(a);
  // Constant weights do not depend on the kernel before, so they start loading while it finishes.
  int early = B_CONSTANT ? min(end, first + (int)ring.stages) : 0;
  for (int block = first; block < early; block++)
    load_weights(a, {ring.base, ring.stages, (u32)(block - first), 0}, Tile(a, blockIdx.x >> cluster.shift), block);
  for (u32 number = blockIdx.x >> cluster.shift; number < tiles; number += gridDim.x, early = 0) {
    const Tile tile(a, number);
#if CONVOLUTION
    const int x = tile.row % (int)OUT_WIDTH * STRIDE_X - PAD_X, y = tile.row / (int)OUT_WIDTH % (int)OUT_HEIGHT * STRIDE_Y - PAD_Y;
    const int image = tile.row / (int)(OUT_WIDTH * OUT_HEIGHT);
    const int per_tap = (DEPTH + DEPTH_BLOCK - 1) / DEPTH_BLOCK, tap = first ? first / per_tap : 0;
    int channel = (first - tap * per_tap) * DEPTH_BLOCK, tap_y = first ? tap / (int)TAP_COLUMNS : 0, tap_x = tap - tap_y * TAP_COLUMNS;
#endif
    await_predecessor();
    for (int block = first; block < end; block++, ring.advance()) {
      if (block >= early) {
        await_barrier(ring.empty(), ring.parity ^ 1);
        load_weights(a, ring, tile, block);
      }
#if CONVOLUTION
      load_pixels(ring.a(), &a.maps[0], ring.full(), channel, x, y, image, tap_x * DILATION_X, tap_y * DILATION_Y);
      if ((channel += DEPTH_BLOCK) >= DEPTH) {
        channel = 0;
        if (++tap_x == TAP_COLUMNS) tap_x = 0, tap_y++;
      }
#else
      load_tile(ring.a(), &a.maps[0], ring.full(), block * DEPTH_BLOCK, tile.row, tile.batch);
#endif
    }
  }
  // The next steps' constants would otherwise come from memory only as those kernels ask for them.
  constexpr u32 PIECE = 4096;
  for (u64 at = blockIdx.x * PIECE; at < a.ahead_bytes; at += gridDim.x * PIECE)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(a.ahead + at), "r"(min((u32)(a.ahead_bytes - at), PIECE)));
}

DEV void release(u32 barrier) {
  if (threadIdx.x % 32 == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

#if MODE == SPLIT
// Tensor cores truncate as they accumulate, so each block is summed from zero, smallest terms
// first, and then added with proper rounding.
DEV void multiply(int blocks, Ring& ring, int warp, f32 (&sums)[TILE_COLUMNS / 2]) {
  const int lane = threadIdx.x % 32, row = warp * 16 + lane % 16;
  f32 block_sums[TILE_COLUMNS / 2] = {};
  for (int block = 0; block < blocks; block++, ring.advance()) {
    await_barrier(ring.full(), ring.parity);
    Fragment fragments[STEPS];
    UNROLL for (int k = 0; k < STEPS; k++) load_matrices(fragments[k].high, ring.a() + row * 128 + ((2 * k + lane / 16) ^ row % 8) * 16);
    UNROLL for (int k = 0; k < STEPS; k++) fragments[k].prepare(), pin(fragments[k].high), pin(fragments[k].cross);
    pin(block_sums);
    start_products();
    UNROLL for (int k = 0; k < STEPS; k++) wgmma_cross(block_sums, fragments[k].cross, descriptor(ring.b() + B_BYTES) + 2 * k, k > 0);
    UNROLL for (int k = 0; k < STEPS; k++) wgmma_high(block_sums, fragments[k].high, descriptor(ring.b()) + 2 * k, true);
    commit_products();
    await_products<0>();
    pin(block_sums);
    release(ring.empty());
    UNROLL for (int i = 0; i < TILE_COLUMNS / 2; i++) sums[i] += block_sums[i];
  }
}
#else
DEV void multiply(int blocks, Ring& ring, int warp, Sum (&sums)[TILE_COLUMNS / 2]) {
  u32 previous = 0;
  pin(sums);
  for (int block = 0; block < blocks; block++, ring.advance()) {
    await_barrier(ring.full(), ring.parity);
    start_products();
    UNROLL for (int k = 0; k < STEPS; k++) wgmma(sums, descriptor(ring.a() + warp / 4 * 64 * 128) + 2 * k, descriptor(ring.b()) + 2 * k, true);
    commit_products();
    await_products<1>();
    if (block > 0) release(previous);
    previous = ring.empty();
  }
  await_products<0>();
  pin(sums);
  if (blocks > 0) release(previous);
}
#endif

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ u8 shared[];
  if (threadIdx.x == THREADS - 1) asm volatile("prefetch.tensormap [%0];\nprefetch.tensormap [%1];" ::"l"(&a.maps[0]), "l"(&a.maps[1]));
  const Cluster cluster;
  u32 room;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(room));
  Ring ring = {(shared_address(shared) + 1023) & ~1023u, (room - RING_OVERHEAD - cluster.inbox_bytes()) / STAGE_BYTES, 0, 0};
  if (threadIdx.x < ring.stages) {
    const Ring mine = {ring.base, ring.stages, threadIdx.x, 0};
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(mine.full()));
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(mine.empty()), "n"(CONSUMER_WARPS));
    publish_writes();
  }
  __syncthreads();
  if (cluster.ways > 1) cluster.announce();
  const u32 tiles = BATCH * ((ROWS + TILE_ROWS - 1) / TILE_ROWS) * ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS);
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == CONSUMER_WARPS) {
    if (elected()) produce(a, cluster, ring, tiles);
    __syncwarp();
    if (cluster.ways > 1) cluster.await(), cluster.meet();
    return;
  }
  for (u32 number = blockIdx.x >> cluster.shift; number < tiles; number += gridDim.x) {
    const Tile tile(a, number);
    Sum sums[TILE_COLUMNS / 2] = {};
    multiply(cluster.blocks(a), ring, warp, sums);
    if (cluster.ways > 1 && !cluster.gather(ring.base + ring.stages * STAGE_BYTES + 256, warp, sums)) return;
    await_predecessor();
    store_tile<TILE_COLUMNS>(a, sums, tile.batch, tile.row + warp * 16, tile.column);
  }
}
