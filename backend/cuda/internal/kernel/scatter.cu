// Scatter, with the same result as applying the updates in order.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const idx i = (idx)blockIdx.x * THREADS + threadIdx.x;
#ifdef COMBINE
  // One thread owns each line along the axis.
  if (i >= OUTER * INNER) return;
  const idx outer = i / INNER, inner = i % INNER;
  for (idx k = 0; k < COUNT; k++) {
    const idx from = (outer * COUNT + k) * INNER + inner, to = (outer * LENGTH + INDEX[from]) * INNER + inner;
    OUTPUT[to] = COMBINE(OUTPUT[to], UPDATES[from]);
  }
#else
  // Three launches: clear the claims, claim each target for its last update, and let that one write.
  if (i >= OUTER * COUNT * INNER) return;
  const idx to = (i / INNER / COUNT * LENGTH + INDEX[i]) * INNER + i % INNER;
  if (PHASE == 0) atomicExch(CLAIMS + to, 0ull);
  if (PHASE == 1) atomicMax(CLAIMS + to, (u64)i);
  if (PHASE == 2 && CLAIMS[to] == (u64)i) OUTPUT[to] = UPDATES[i];
#endif
}
