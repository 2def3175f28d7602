// One pass of a radix sort, by a byte of the key. A block takes a span of a row. It first counts each
// digit there, and in a second launch moves the span's items to their places, in order. It orders each
// stretch in shared memory first, so that neighbouring threads store to neighbouring places.
// With WHOLE_ROWS a row is one stretch, which stays there through all passes.

constexpr int STRETCH = THREADS * EACH, WARPS = THREADS / 32, QUARTERS = THREADS / 256;

// Returns the sum of a count over the lesser digits. The whole block calls it, with each 256 threads counting apart.
DEV u32 over_lesser_digits(u32 count) {
  __shared__ u32 of_warp[WARPS];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 running = count;
  UNROLL for (int distance = 1; distance < 32; distance *= 2)
    if (const u32 lower = __shfl_up_sync(~0u, running, distance); lane >= distance) running += lower;
  if (lane == 31) of_warp[warp] = running;
  __syncthreads();
  for (int lower = warp / 8 * 8; lower < warp; lower++) running += of_warp[lower];
  return running - count;
}

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  __shared__ u32 tally[WARPS][256], next[256], first[256], shift[256];
  extern __shared__ __align__(16) u8 shared[];
  Item* ordered = (Item*)shared;
  const int pass = a.turn / 2, lane = threadIdx.x % 32, warp = threadIdx.x / 32, own_digit = threadIdx.x % 256;
  const idx row = blockIdx.x / (u32)SPANS, span = blockIdx.x % (u32)SPANS, length = ((LENGTH + SPANS - 1) / SPANS + 31) / 32 * 32;
  const idx begin = span * length, end = min(begin + length, LENGTH);
  const auto buffer = [&](int which) { return (Item*)ITEMS + (which % 2 * ROWS + row) * LENGTH; };
  Item items[EACH];
  const auto place_of = [&](idx start, int j) { return start + (warp * EACH + j) * 32 + lane; };
  const auto fetch = [&](idx start) {
    UNROLL for (int j = 0; j < EACH; j++) {
      const idx at = min(place_of(start, j), LENGTH - 1);
      items[j] = pass == 0 ? item_at(a, row, at) : buffer(pass)[at];
    }
  };
  const auto clear = [&] {
    UNROLL for (int digit = lane; digit < 256; digit += 32) tally[warp][digit] = 0;
    __syncwarp();
  };
  const auto order_stretch = [&](idx start, int pass) {
    __syncthreads();
    clear();
    u32 ranks[EACH];
    UNROLL for (int j = 0; j < EACH; j++) {
      const u32 digit = items[j].digit(pass);
      u32 peers = __ballot_sync(~0u, place_of(start, j) < end);
      UNROLL for (int bit = 0; bit < 8; bit++) peers &= __ballot_sync(~0u, digit >> bit & 1) ^ (digit >> bit & 1) - 1;
      ranks[j] = tally[warp][digit] + __popc(peers & (1u << lane) - 1);
      __syncwarp();
      if (peers >> lane == 1) tally[warp][digit] = ranks[j] + 1;
      __syncwarp();
    }
    __syncthreads();
    u32 total = 0;
    if (threadIdx.x < 256) UNROLL for (int other = 0; other < WARPS; other++) {
      const u32 count = tally[other][own_digit];
      tally[other][own_digit] = total, total += count;
    }
    if (const u32 lesser = over_lesser_digits(total); threadIdx.x < 256)
      first[own_digit] = lesser, shift[own_digit] = next[own_digit] - lesser, next[own_digit] += total;
    __syncthreads();
    UNROLL for (int j = 0; j < EACH; j++)
      if (const u32 digit = items[j].digit(pass); place_of(start, j) < end) ordered[first[digit] + tally[warp][digit] + ranks[j]] = items[j];
  };
  await_predecessor();
#ifdef WHOLE_ROWS
  fetch(0);
  for (int pass = 0; pass < PASSES; pass++) {
    order_stretch(0, pass);
    __syncthreads();
    UNROLL for (int j = 0; j < EACH; j++) items[j] = ordered[min(place_of(0, j), LENGTH - 1)];
  }
  UNROLL for (int j = 0; j < EACH; j++) if (place_of(0, j) < WANTED) OUTPUT[row * WANTED + place_of(0, j)] = items[j].position();
#else
  if (a.turn % 2 == 0) {
    clear();
    for (idx start = begin; start < end; start += STRETCH) {
      fetch(start);
      UNROLL for (int j = 0; j < EACH; j++) if (place_of(start, j) < end) atomicAdd(&tally[warp][items[j].digit(pass)], 1u);
    }
    __syncthreads();
    if (threadIdx.x >= 256) return;
    u32 total = 0;
    UNROLL for (int other = 0; other < WARPS; other++) total += tally[other][own_digit];
    COUNTS[blockIdx.x * (idx)256 + own_digit] = total;
    return;
  }

  // A digit's items start after all lesser digits, and after its own in the earlier spans.
  fetch(begin);
  u32 all = 0, earlier = 0;
  _Pragma("unroll 8") for (idx other = threadIdx.x / 256; other < SPANS; other += QUARTERS) {
    const u32 count = COUNTS[(row * SPANS + other) * 256 + own_digit];
    all += count, earlier += other < span ? count : 0;
  }
  if (threadIdx.x < 256) next[own_digit] = 0;
  earlier += over_lesser_digits(all);
  atomicAdd(next + own_digit, earlier);

  for (idx start = begin; start < end; start += STRETCH) {
    order_stretch(start, pass);
    if (start + STRETCH < end) fetch(start + STRETCH);
    __syncthreads();
    UNROLL for (int j = 0; j < EACH; j++) {
      const u32 at = j * THREADS + threadIdx.x;
      if (start + (idx)at >= end) continue;
      const Item item = ordered[at];
      const u32 place = at + shift[item.digit(pass)];
      if (pass < PASSES - 1) buffer(pass + 1)[place] = item;
      else if (place < WANTED) OUTPUT[row * WANTED + place] = item.position();
    }
  }
#endif
}
