// For each value, how many elements of its sorted row go before it.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const idx i = (idx)blockIdx.x * THREADS + threadIdx.x;
  if (i >= ROWS * COLUMNS) return;
  const auto* sorted = SORTED + (idx)((uidx)i / (uidx)COLUMNS) * LENGTH;
  const Key key = key_of(widen(VALUES[i]));
  OUTPUT[i] = count_before(LENGTH, [&](idx at) { return COMBINE(key_of(widen(sorted[at])), key); });
}
