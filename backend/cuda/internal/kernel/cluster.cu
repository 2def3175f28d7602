// The blocks of a cluster share one tile, and each sums a part of its depth. Each then finishes some
// of the warps' rows: the others store their sums for those rows in its shared memory.

struct Cluster {
  u32 ways, way, shift;  // ways is 1 << shift
  DEV Cluster() {
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(ways));
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(way));
    shift = ways / 2;
  }
  DEV int first_block(const Args& a) const { return (int)BLOCKS * way >> shift; }
  DEV int blocks(const Args& a) const { return ((int)BLOCKS * (way + 1) >> shift) - first_block(a); }
  DEV u32 inbox_bytes() const { return (4 * TILE_ROWS * TILE_COLUMNS >> shift) * (ways - 1); }

  // Makes the barrier that counts the bytes which the others send.
  DEV void open(u32 delivered) const { make_barrier(delivered, 1), expect_bytes(delivered, inbox_bytes()); }
  // Every thread calls announce, and await before it sends. A block's memory exists only once it has started.
  DEV void announce() const { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
  DEV void await() const { asm volatile("barrier.cluster.wait;" ::: "memory"); }

  // Returns whether this warp now holds the whole of its sums. The order in which four parts are added depends on a row's
  // place among 64, which is the same in every tile. That of two does not matter, so their owners spread over the schedulers.
  DEV bool gather(u32 inbox, u32 delivered, int warp, Sum (&sums)[TILE_COLUMNS / 2]) const {
    constexpr int WARP_BYTES = 16 * TILE_COLUMNS * 4;
    const u32 owner = ways == 2 ? (warp + warp / 4) % 2 : warp % 4, place = inbox + (warp >> shift) * (ways - 1) * WARP_BYTES + threadIdx.x % 32 * 16;
    if (owner != way) {
      u32 to, barrier;
      asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(to) : "r"(place + (way - owner - 1 & ways - 1) * WARP_BYTES), "r"(owner));
      asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(barrier) : "r"(delivered), "r"(owner));
      UNROLL for (int i = 0; i < TILE_COLUMNS / 2; i += 4) {
        asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1,%2,%3,%4}, [%5];" ::"r"(to + 128 * i), "r"(op_Bitcast<u32>(sums[i])),
                     "r"(op_Bitcast<u32>(sums[i + 1])), "r"(op_Bitcast<u32>(sums[i + 2])), "r"(op_Bitcast<u32>(sums[i + 3])), "r"(barrier) : "memory");
      }
      return false;
    }
    await_barrier(delivered, 0);
    _Pragma("unroll 1") for (u32 part = 0; part < ways - 1; part++) {
      const auto* from = (const Pack<Sum, 4>*)__cvta_shared_to_generic(place + part * WARP_BYTES);
      UNROLL for (int i = 0; i < TILE_COLUMNS / 2; i += 4) {
        const Pack<Sum, 4> theirs = from[8 * i];
        UNROLL for (int j = 0; j < 4; j++) sums[i + j] += theirs.at[j];
      }
    }
    return true;
  }
};
