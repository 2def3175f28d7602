// Matrix product and implicit-GEMM convolution for Hopper.
//
// A block stays resident and takes every gridDim-th tile. Its last warp feeds a ring of buffers
// through the tensor memory accelerator, running ahead into the next tile; each warpgroup
// before it multiplies 64 rows. A stage holds 128 bytes of depth, in the 128-byte swizzle.
// A result's products are summed in the same order whatever the tile, so tiles do not affect bits.
// Where tiles are few, a cluster of blocks takes each, and no block takes a second.
// With a HALO, a stage serves ACROSS taps of a row, which read its pixels at different offsets.

constexpr int CONSUMER_WARPS = TILE_ROWS / 16;
constexpr int A_BYTES = (TILE_ROWS + HALO + 7) / 8 * 1024, B_BYTES = TILE_COLUMNS * 128, STAGE_BYTES = A_BYTES + ACROSS * PLANES * B_BYTES;

DEV void load_tile(u32 to, const TensorMap* map, u32 barrier, int x, int y, int z) {
  asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];"
               ::"r"(to), "l"(map), "r"(barrier), "r"(x), "r"(y), "r"(z) : "memory");
}

#if CONVOLUTION
// Where the first window of a tile starts.
struct Corner {
  int x, y, z, image, channel;
  DEV Corner(const Args& a, int row, int group) : channel(group * DEPTH) {
    x = row % (int)OUT_X * STRIDE_X - PAD_X, y = row / (int)OUT_X % (int)OUT_Y * STRIDE_Y - PAD_Y, image = row / (int)(OUT_X * OUT_Y);
#if CONVOLUTION == 3
    z = image % (int)OUT_Z * STRIDE_Z - PAD_Z, image /= (int)OUT_Z;
#endif
  }
  DEV void load(const Args& a, u32 to, u32 barrier, const Tap& tap) const {
    const u16 dx = tap.x * DILATION_X, dy = tap.y * DILATION_Y;
#if CONVOLUTION == 3
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};"
                 ::"r"(to), "l"(&a.maps[0]), "r"(barrier), "r"(channel + tap.channel), "r"(x), "r"(y), "r"(z), "r"(image),
                 "h"(dx), "h"(dy), "h"((u16)(tap.z * DILATION_Z)) : "memory");
#else
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
                 ::"r"(to), "l"(&a.maps[0]), "r"(barrier), "r"(channel + tap.channel), "r"(x), "r"(y), "r"(image), "h"(dx), "h"(dy) : "memory");
#endif
  }
};
#endif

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
  expect_bytes(ring.full(), STAGE_BYTES - A_BYTES + (TILE_ROWS + HALO) * 128);
  const int per_tap = HALO ? (DEPTH + DEPTH_BLOCK - 1) / DEPTH_BLOCK : 1, first = HALO ? block + block / per_tap * per_tap * (ACROSS - 1) : block * PLANES;
  UNROLL for (int i = 0; i < ACROSS * PLANES; i++)
    load_tile(ring.b() + i * B_BYTES, &a.maps[1], ring.full(), (first + i * per_tap) * DEPTH_BLOCK, tile.column, tile.batch * B_BATCHED);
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
    const Corner corner(a, tile.row, GROUPED ? tile.batch : 0);
    Tap tap(a, first);
#endif
    await_predecessor();
    for (int block = first; block < end; block++, ring.advance()) {
      if (block >= early) {
        await_barrier(ring.empty(), ring.parity ^ 1);
        load_weights(a, ring, tile, block);
      }
#if CONVOLUTION
      corner.load(a, ring.a(), ring.full(), tap);
      tap.advance(a);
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

#if MODE == SPLIT
// Tensor cores truncate as they accumulate, so each block is summed from zero, smallest terms
// first, and then added with proper rounding.
template <class Then> DEV void multiply(int blocks, Ring& ring, int warp, f32 (&sums)[TILE_COLUMNS / 2], Then) {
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
template <class Then> DEV void multiply(int blocks, Ring& ring, int warp, Sum (&sums)[TILE_COLUMNS / 2], Then near_the_end) {
  u32 previous = 0;
  pin(sums);
  for (int block = 0; block < blocks; block++, ring.advance()) {
    await_barrier(ring.full(), ring.parity);
    start_products();
    UNROLL for (int tap = 0; tap < ACROSS; tap++) {
      const u32 pixels = ring.a() + (warp / 4 * 64 + tap * HALO / max(ACROSS - 1, 1)) * 128;
      UNROLL for (int k = 0; k < STEPS; k++) wgmma(sums, descriptor(pixels) + 2 * k, descriptor(ring.b() + tap * B_BYTES) + 2 * k, true);
    }
    commit_products();
    if (block == max(blocks - 5, 0)) near_the_end();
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
  const Cluster cluster;
  const u32 tiles = BATCH * ((ROWS + TILE_ROWS - 1) / TILE_ROWS) * ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS);
  if (threadIdx.x == THREADS - 1) asm volatile("prefetch.tensormap [%0];\nprefetch.tensormap [%1];" ::"l"(&a.maps[0]), "l"(&a.maps[1]));
  u32 room;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(room));
  Ring ring = {(shared_address(shared) + 1023) & ~1023u, (room - RING_OVERHEAD - cluster.inbox_bytes()) / STAGE_BYTES, 0, 0};
  // After the stages come 256 bytes of barriers, 128 for copies that nothing reads, and what a cluster sends.
  const u32 inbox = ring.base + ring.stages * STAGE_BYTES + 384, unread = inbox - 128 + threadIdx.x % 32 * 4, delivered = inbox - 136;
  if (threadIdx.x < ring.stages) {
    const Ring mine = {ring.base, ring.stages, threadIdx.x, 0};
    make_barrier(mine.full(), 1), make_barrier(mine.empty(), CONSUMER_WARPS);
    if (threadIdx.x == 0 && cluster.ways > 1) cluster.open(delivered);
    publish_writes();
  }
  __syncthreads();
  if (cluster.ways > 1) cluster.announce();
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == CONSUMER_WARPS) {
    if (elected()) produce(a, cluster, ring, tiles);
    return;
  }
  if (cluster.ways > 1) cluster.await();
  for (u32 number = blockIdx.x >> cluster.shift; number < tiles; number += gridDim.x) {
    const Tile tile(a, number);
    await_predecessor();
    Results<TILE_COLUMNS, RUNS_AHEAD> results(a, tile.batch, tile.row + warp * 16, tile.column);
    // A copy is the one load that needs no register, and that the compiler keeps although nothing reads it.
    results.warm(a, [=](const void* from) { asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(unread), "l"((u64)from & ~3ull)); });
    Sum sums[TILE_COLUMNS / 2] = {};
#if CHAIN
    for (int left = cluster.blocks(a); left > 0; left -= CHAIN) {
      Sum part[TILE_COLUMNS / 2] = {};
      multiply(min(left, CHAIN), ring, warp, part, [] {});
      UNROLL for (int i = 0; i < TILE_COLUMNS / 2; i++) sums[i] += part[i];
    }
#else
    multiply(cluster.blocks(a), ring, warp, sums, [&] { if (RESIDENT == 1) results.ask_for_rest(a); });
#endif
    asm volatile("cp.async.wait_all;");
    if (cluster.ways > 1 && !cluster.gather(inbox, delivered, warp, sums)) return;
    results.finish(a, sums);
  }
}
