// Joins what the blocks that shared a query's keys have found. A warp takes V columns of one result.
// With no PARTS it attends by itself, for heads that fit no tile.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  const idx i = (idx)blockIdx.x * (THREADS / 32) + threadIdx.x / 32, row = (uidx)i / (WIDTH / V), column = (uidx)i % (WIDTH / V) * V;
  const Query query = {(idx)((uidx)row / (uidx)HEADS / (uidx)QUERIES), (idx)((uidx)row % (uidx)HEADS), (idx)((uidx)row / (uidx)HEADS % (uidx)QUERIES)};
  await_predecessor();
  if (query.batch >= BATCH) return;
#ifdef PARTS
  Finding mine;
  const auto raise = [&](f32 top) {
    Finding raised = {{}, top};
    raised.add(mine), mine = raised;
  };
  NO_UNROLL for (int split = threadIdx.x % 32; split < SPLITS; split += 32) {
    const Finding part = Finding::at(PARTS + (row * SPLITS + split) * PART_PITCH, column, WIDTH);
    raise(fmaxf(mine.largest, part.largest)), mine.add(part);
  }
  raise(across_lanes(mine.largest, Larger()));
  mine.total = across_lanes(mine.total, Plus());
  UNROLL for (int j = 0; j < V; j++) mine.out.at[j] = across_lanes(mine.out.at[j], Plus());
  if (threadIdx.x % 32 == 0) mine.conclude(a, query, column);
#else
  if (threadIdx.x % 32 == 0) store_result(a, query, column, attend_plainly(a, query, column));
#endif
}
