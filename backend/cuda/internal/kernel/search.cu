// For each value, how many elements of its sorted row go before it.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
#ifdef LEVELS
  // Each of a row's SPANS blocks holds the elements that the first halvings can ask about, as a heap.
  __shared__ Key heap[1 << LEVELS];
  const idx row = blockIdx.x / (u32)SPANS;
  const auto* sorted = SORTED + row * LENGTH;
  for (u32 node = threadIdx.x + 1; node < 1 << LEVELS; node += THREADS) {
    idx first = 0, count = LENGTH;
    UNROLL for (int bit = LEVELS - 2; bit >= 0; bit--)
      if (node >> bit > 1) first += node >> bit & 1 ? count / 2 : 0, count -= count / 2;
    heap[node] = key_of(widen(sorted[first + count / 2 - 1]));
  }
  __syncthreads();
  for (idx column = (idx)(blockIdx.x % (u32)SPANS) * THREADS + threadIdx.x; column < COLUMNS; column += SPANS * THREADS) {
    const Key key = key_of(widen(VALUES[row * COLUMNS + column]));
    idx first = 0, count = LENGTH;
    UNROLL for (u32 node = 1, level = 0; level < LEVELS; level++, count -= count / 2) {
      const bool before = COMBINE(heap[node], key);
      node = 2 * node + before, first += before ? count / 2 : 0;
    }
    OUTPUT[row * COLUMNS + column] = first + count_before(count, [&](idx at) { return COMBINE(key_of(widen(sorted[first + at])), key); });
  }
#else
  const idx i = (idx)blockIdx.x * THREADS + threadIdx.x;
  if (i >= ROWS * COLUMNS) return;
  const auto* sorted = SORTED + (idx)((uidx)i / (uidx)COLUMNS) * LENGTH;
  const Key key = key_of(widen(VALUES[i]));
  OUTPUT[i] = count_before(LENGTH, [&](idx at) { return COMBINE(key_of(widen(sorted[at])), key); });
#endif
}
