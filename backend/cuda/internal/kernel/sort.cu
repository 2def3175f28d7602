// The phases of sorting rows, of which the first WANTED positions are stored.

DEV int power_of_two(int least) {
  int n = 1;
  while (n < least) n *= 2;
  return n;
}

DEV Item best_of_warp(Item own) {
  UNROLL for (int distance = 16; distance > 0; distance /= 2) own = better(own, own.from_lane(distance));
  return own;
}

// Sorts each run of a bitonic network's size among the first count items. The whole block calls it.
template <int MOST> __device__ __noinline__ void sort_runs(int count, int size) {
  extern __shared__ __align__(16) u8 shared[];
  Item* items = (Item*)shared;
  __syncthreads();
  UNROLL for (int run = 2; run <= MOST; run *= 2) {
    if (run > size) break;
    UNROLL for (int distance = run / 2; distance > 0; distance /= 2) {
      UNROLL for (int pair = threadIdx.x, turn = 0; turn < MOST / 2 / THREADS; turn++, pair += THREADS) {
        if (pair >= count / 2) break;
        const int low = 2 * pair - (pair & distance - 1), high = distance == run / 2 ? low ^ run - 1 : low + distance;
        const Item x = items[low], y = items[high];
        if (y < x) items[low] = y, items[high] = x;
      }
      // A warp keeps to 64 items while the distances are short.
      if (distance > 32 || distance == 1 && (run >= 64 || run == size)) __syncthreads();
      else __syncwarp();
    }
  }
}

#ifdef SELECT
// The best WANTED of the items that a block is offered. It keeps those that may yet be among them,
// and sorts when they grow many, which tightens the bound.
struct Selection {
  Item *items, bound;
  u32* count;
  DEV void trim(const Args& a) {
    const int held = *count, size = power_of_two(held);
    for (int i = held + threadIdx.x; i < size; i += THREADS) items[i] = worst();
    sort_runs<4 * THREADS>(size, size);
    if (held >= WANTED) bound = items[WANTED - 1];
    if (threadIdx.x == 0) *count = min(held, (int)WANTED);
    __syncthreads();
  }
  template <class Source> DEV void take(const Args& a, idx offered, Source source) {
    constexpr int AT_ONCE = 4;
    if (threadIdx.x == 0) *count = 0;
    for (idx start = 0; start < offered; start += AT_ONCE * THREADS) {
      Item fetched[AT_ONCE];
      UNROLL for (int j = 0; j < AT_ONCE; j++) fetched[j] = start + j * THREADS + threadIdx.x < offered ? source(start + j * THREADS + threadIdx.x) : worst();
      UNROLL for (int j = 0; j < AT_ONCE; j++) {
        __syncthreads();
        if (fetched[j] < worst() && !(bound < fetched[j])) items[atomicAdd(count, 1u)] = fetched[j];
        __syncthreads();
        if (*count >= max(THREADS, 2 * (int)WANTED)) trim(a);
      }
    }
    trim(a);
  }
};
#endif

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  Item* items = (Item*)shared;
  await_predecessor();
  const idx i = (idx)blockIdx.x * THREADS + threadIdx.x;
#if defined PICK
  // A warp finds a row's best in turn. Each lane knows the best that is left of its own group, which is every 32nd RUN,
  // and all lanes look for the next in a group that has just given one.
  constexpr int RUN = 4;
  const idx row = i / 32, lane = i % 32;
  const auto member = [&](idx group, idx j) { return item_at(a, row, (j / RUN * 32 + group) * RUN + j % RUN); };
  const idx members = (LENGTH + 32 * RUN - 1) / (32 * RUN) * RUN;
  if (row >= ROWS) return;
  if (LENGTH <= 32 * RUN) {
    Item own[RUN];
    UNROLL for (int j = 0; j < RUN; j++) own[j] = 32 * j < LENGTH ? item_at(a, row, 32 * j + lane) : worst();
    for (int rank = 0; rank < WANTED; rank++) {
      const Item best = best_of_warp(better(better(own[0], own[1]), better(own[2], own[3])));
      UNROLL for (int j = 0; j < RUN; j++) if (own[j].position() == best.position()) own[j] = worst();
      if (lane == 0) OUTPUT[row * WANTED + rank] = best.position();
    }
    return;
  }
  Item leader = worst();
  _Pragma("unroll 8") for (idx j = 0; j < members; j++) leader = better(leader, member(lane, j));
  for (int rank = 0; rank < WANTED; rank++) {
    const Item best = best_of_warp(leader);
    if (lane == 0) OUTPUT[row * WANTED + rank] = best.position();
    if (rank == WANTED - 1) break;
    const idx group = best.position() / RUN % 32;
    Item next = worst();
    for (idx j = lane; j < members; j += 32)
      if (const Item item = member(group, j); best < item) next = better(next, item);
    if (next = best_of_warp(next); lane == group) leader = next;
  }
#elif defined SORT_TILES
  // A block sorts as many rows as fit in a TILE.
  const int size = power_of_two(LENGTH);
  const auto row = [&](int j) { return (idx)blockIdx.x * (TILE / size) + j / size; };
  for (int j = threadIdx.x; j < TILE; j += THREADS) items[j] = item_at(a, row(j), j % size);
  sort_runs<TILE>(TILE, size);
  for (int j = threadIdx.x; j < TILE && row(j) < ROWS; j += THREADS)
    if (j % size < WANTED) OUTPUT[row(j) * WANTED + j % size] = items[j].position();
#elif defined LEAD
  // A group is every GROUPS-th element. The row's best lie in the groups with the best leaders. The warps share 32 groups.
  const idx place = (idx)blockIdx.x * 32 + threadIdx.x % 32, row = (uidx)place / (uidx)GROUPS;
  Item best = worst();
  _Pragma("unroll 8") for (idx member = threadIdx.x / 32; member < MEMBERS; member += THREADS / 32) best = better(best, item_at(a, row, place - row * GROUPS + member * GROUPS));
  items[threadIdx.x] = best;
  __syncthreads();
  if (threadIdx.x >= 32 || row >= ROWS) return;
  UNROLL for (int other = 32; other < THREADS; other += 32) best = better(best, items[other + threadIdx.x]);
  ((Item*)LEADERS)[place] = best;
#else
  __shared__ u32 count, chosen[THREADS];
  const idx row = blockIdx.x;
  Selection selection = {items, worst(), &count};
  selection.take(a, GROUPS, [&](idx group) { return ((const Item*)LEADERS)[row * GROUPS + group]; });
  if (threadIdx.x < WANTED) chosen[threadIdx.x] = items[threadIdx.x].position() % (u32)GROUPS;
  __syncthreads();
  selection.take(a, WANTED * MEMBERS, [&](idx j) { return item_at(a, row, chosen[(u32)j % (u32)WANTED] + (u32)j / (u32)WANTED * GROUPS); });
  if (threadIdx.x < WANTED) OUTPUT[row * WANTED + threadIdx.x] = items[threadIdx.x].position();
#endif
}
