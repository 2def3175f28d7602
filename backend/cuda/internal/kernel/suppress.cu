// Greedy non-maximum suppression. A block takes one group, THREADS boxes at a time, and compares each
// only with those that were kept. Within those THREADS, the warps settle their boxes in turn.

typedef Pack<T, 4> Box;

DEV T area(const Box& b) { return op_Max(b.at[2] - b.at[0], (T)0) * op_Max(b.at[3] - b.at[1], (T)0); }

DEV bool overlaps(const Box& b, const Box& c, f32 limit) {
  if (limit >= 0 && (c.at[2] <= b.at[0] | b.at[2] <= c.at[0] | c.at[3] <= b.at[1] | b.at[3] <= c.at[1])) return false;
  const T both = area({{op_Max(b.at[0], c.at[0]), op_Max(b.at[1], c.at[1]), op_Min(b.at[2], c.at[2]), op_Min(b.at[3], c.at[3])}});
  const T either = area(b) + area(c) - both, excess = both - limit * either;
  return op_Abs(excess) > 1e-5f * either && either > 0 ? excess > 0 : (f32)(both / either) > limit;  // only a near tie needs the division
}

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  __shared__ Box fresh[THREADS];
  __shared__ int fresh_until[THREADS / 32];
  const idx group = (idx)blockIdx.x * COUNT;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const f32 limit = *LIMIT;
#ifdef MOST
  const i64 most = *MOST;
#else
  const i64 most = COUNT;
#endif
  Box* kept = (Box*)KEPT + group;
  idx kept_count = 0;
  for (idx start = 0; start < COUNT; start += THREADS) {
    const idx i = start + threadIdx.x;
    bool alive = i < COUNT && kept_count < most && ELIGIBLE[group + i];
    Box box = {};
    if (alive) load_run(box, BOXES + 4 * (group + i), 4);
    for (idx k = 0; k < kept_count && alive; k += 4) {
      UNROLL for (int j = 0; j < 4; j++) alive &= !overlaps(kept[min(k + j, kept_count - 1)], box, limit);
    }
    int added = 0;
    for (int turn = 0; turn < THREADS / 32 && start + 32 * turn < COUNT; turn++) {
      if (warp == turn) {
        int until = added;
        for (u32 left = __ballot_sync(~0u, alive); left != 0; until++) {
          const int best = __ffs(left) - 1;
          if (lane == best) fresh[until] = kept[kept_count + until] = box, alive = kept_count + until < most;
          __syncwarp();
          if (lane > best && alive) alive = !overlaps(fresh[until], box, limit);
          left = __ballot_sync(~0u, alive && lane > best);
        }
        if (lane == 0) fresh_until[turn] = until;
      }
      __syncthreads();
      for (int k = added; k < fresh_until[turn] && warp > turn && alive; k++) alive = !overlaps(fresh[k], box, limit);
      added = fresh_until[turn];
    }
    if (i < COUNT) OUTPUT[group + i] = alive;
    kept_count += added;
    __syncthreads();
  }
}
