// Matrix product and implicit-GEMM convolution for Hopper.
//
// A block stays resident and takes every gridDim-th tile. Its last warps feed a ring of buffers through
// the tensor memory accelerator, one for each operand, running ahead into the next tile; each warpgroup
// before them multiplies 64 rows. A stage holds 128 bytes of depth, in the 128-byte swizzle.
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
  DEV Corner(const Args& a, u32 row, int group) : channel(group * DEPTH) {
    const u32 line = row / BY_OUT_X, plane = line / BY_OUT_Y;
    x = row % BY_OUT_X * STRIDE_X - PAD_X, y = line % BY_OUT_Y * STRIDE_Y - PAD_Y, image = plane;
#if CONVOLUTION == 3
    z = plane % BY_OUT_Z * STRIDE_Z - PAD_Z, image = plane / BY_OUT_Z;
#endif
  }
  DEV void load(const Args& a, u32 to, const TensorMap* map, u32 barrier, const Tap& tap) const {
    const u16 dx = tap.x * DILATION_X, dy = tap.y * DILATION_Y;
#if CONVOLUTION == 3
    asm volatile("cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};"
                 ::"r"(to), "l"(map), "r"(barrier), "r"(channel + tap.channel), "r"(x), "r"(y), "r"(z), "r"(image),
                 "h"(dx), "h"(dy), "h"((u16)(tap.z * DILATION_Z)) : "memory");
#else
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
                 ::"r"(to), "l"(map), "r"(barrier), "r"(channel + tap.channel), "r"(x), "r"(y), "r"(image), "h"(dx), "h"(dy) : "memory");
#endif
  }
};
#endif

struct Ring {
  u32 base, stages, stage, parity;
  DEV u32 a() const { return base + stage * STAGE_BYTES; }
  DEV u32 b() const { return a() + A_BYTES; }
  // After the stages come 256 bytes of barriers, 192 for each warp's copies that nothing reads, and what a cluster sends.
  DEV u32 end() const { return base + stages * STAGE_BYTES; }
  DEV u32 delivered() const { return end() + 248; }
  DEV u32 unread(int warp) const { return end() + 256 + 192 * warp; }
  DEV u32 inbox() const { return unread(CONSUMER_WARPS); }
  DEV u32 full() const { return end() + 16 * stage; }
  DEV u32 empty() const { return full() + 8; }
  DEV void advance() {
    if (++stage == stages) stage = 0, parity ^= 1;
  }
};

// The first blocks may have a tile more than the others, so two of them should not share a processor.
// Those that do are neighbours if it came free at once, and otherwise half of the grid apart.
DEV u32 first_turn(const Cluster& cluster) {
  if (RESIDENT == 1 || gridDim.x != 2 * PROCESSORS || cluster.ways > 1) return blockIdx.x >> cluster.shift;
  return blockIdx.x / 2 + (blockIdx.x % 2 != blockIdx.x / PROCESSORS) * PROCESSORS;
}

// Tiles may go from the last, which the kernel before has left in the cache.
DEV Tile tile_at(const Args& a, u32 turn) { return Tile::numbered(a, BACKWARDS ? (u32)TILES - 1 - turn : turn); }

DEV Lines rows_of(const Args& a, const Tile& tile) { return lines_from(a.maps, tile.loaded(a), TILE_ROWS, HALO); }
DEV Lines columns_of(const Args& a, const Tile& tile) { return lines_from(a.maps + 2, (COLUMNS + 31) / 32 * 32 - tile.column, TILE_COLUMNS); }

// A small product's time is mostly the wait for its first loads, so these two do as little as they can before those.
DEV void feed_rows(const Args& a, const Cluster& cluster, Ring ring) {
  const int first = cluster.first_block(a), end = first + cluster.blocks(a);
  NO_UNROLL for (u32 number = first_turn(cluster); number < TILES; number += gridDim.x) {
    const Tile tile = tile_at(a, number);
    if (tile.is_empty()) break;
    const Lines rows = rows_of(a, tile);
#if CONVOLUTION
    const Corner corner(a, tile.row, GROUPED ? tile.batch : 0);
    Tap tap(a, first);
#endif
    NO_UNROLL for (int block = first; block < end; block++, ring.advance()) {
      await_barrier(ring.empty(), ring.parity ^ 1);
      if (block == first) await_predecessor();
#if CONVOLUTION
      corner.load(a, ring.a(), rows.map, ring.full(), tap);
      tap.advance(a);
#else
      load_tile(ring.a(), rows.map, ring.full(), block * DEPTH_BLOCK, tile.row, tile.batch);
#endif
    }
  }
}

DEV void feed_weights(const Args& a, const Cluster& cluster, Ring ring) {
  const int first = cluster.first_block(a), end = first + cluster.blocks(a);
  if (!B_CONSTANT) await_predecessor();  // constant weights load while the kernel before finishes
  NO_UNROLL for (u32 number = first_turn(cluster); number < TILES; number += gridDim.x) {
    const Tile tile = tile_at(a, number);
    if (tile.is_empty()) break;
    const Lines columns = columns_of(a, tile);
    const int bytes = (rows_of(a, tile).count + ACROSS * PLANES * columns.count) * 128;
    NO_UNROLL for (int block = first; block < end; block++, ring.advance()) {
      await_barrier(ring.empty(), ring.parity ^ 1);
      expect_bytes(ring.full(), bytes);
#if HALO
      const int apart = BY_TAP_BLOCKS.value, start = block + (u32)block / BY_TAP_BLOCKS * apart * (ACROSS - 1);
#else
      const int apart = 1, start = block * PLANES;
#endif
      UNROLL for (int i = 0; i < ACROSS * PLANES; i++)
        load_tile(ring.b() + i * B_BYTES, columns.map, ring.full(), (start + i * apart) * DEPTH_BLOCK, tile.column, tile.matrix);
    }
  }
  // The next steps' constants would otherwise come from memory only as those kernels ask for them.
  constexpr u32 PIECE = 4096;
  await_predecessor();
  NO_UNROLL for (u32 at = blockIdx.x * PIECE; at < (u32)a.ahead_bytes; at += gridDim.x * PIECE)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(a.ahead + at), "r"(min((u32)a.ahead_bytes - at, PIECE)));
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
  NO_UNROLL for (int block = 0; block < blocks; block++, ring.advance()) {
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

DEV void consume(const Args& a, const Cluster& cluster, Ring ring, int warp) {
  if (cluster.ways > 1) cluster.await();
  NO_UNROLL for (u32 number = first_turn(cluster); number < TILES; number += gridDim.x) {
    const Tile tile = tile_at(a, number);
    if (tile.is_empty()) break;
    await_predecessor();
    Results<TILE_COLUMNS, RUNS_AHEAD> results(a, tile, warp * 16, 0);
    // A copy is the one load that needs no register, and that the compiler keeps although nothing reads it.
    results.warm(a, warp, [&](const void* from, int slot) {
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(ring.unread(warp) + 4 * slot), "l"((u64)from & ~3ull));
    });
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
    if (cluster.ways > 1 && !cluster.gather(ring.inbox(), ring.delivered(), warp, sums)) return;
    results.finish(a, sums);
  }
}

KERNEL void __launch_bounds__(THREADS, RESIDENT) run(const __grid_constant__ Args a) {
  extern __shared__ u8 shared[];
  const Cluster cluster;
  const int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  u32 room;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(room));
  const Ring ring = {(shared_address(shared) + 1023) & ~1023u, (room - RING_OVERHEAD - cluster.inbox_bytes()) / STAGE_BYTES, 0, 0};
  if (warp < CONSUMER_WARPS && elected()) {
    NO_UNROLL for (u32 i = warp; i < 2 * ring.stages; i += CONSUMER_WARPS) make_barrier(ring.end() + 8 * i, warp % 2 ? CONSUMER_WARPS : 1);
    if (warp == CONSUMER_WARPS - 1 && cluster.ways > 1) cluster.open(ring.delivered());
    publish_barriers();
  }
  if (warp >= CONSUMER_WARPS && elected()) {
    UNROLL for (int i = 0; i < 2; i++) asm volatile("prefetch.tensormap [%0];" ::"l"(&a.maps[warp % 2 * 2 + i]));
  }
  __syncthreads();
  if (cluster.ways > 1) cluster.announce();
  if (warp >= CONSUMER_WARPS) {
    if constexpr (LENDS) lend_registers<TILE_ROWS / 64>();
    if (warp == CONSUMER_WARPS && elected()) feed_rows(a, cluster, ring);
    if (warp == CONSUMER_WARPS + 1 && elected()) feed_weights(a, cluster, ring);
  } else {
    if constexpr (LENDS) borrow_registers<TILE_ROWS / 64>();
    consume(a, cluster, ring, warp);
  }
}
