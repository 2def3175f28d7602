// A reduction. LANES threads share each result: lane l folds elements l, l + LANES, ..., and then
// the lanes fold by halving. That order is the same whichever way the threads lie in the block.
// With PARTS, each CHUNK of the elements gives a result of its own, for the next stage to fold.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  constexpr int SLOTS = THREADS / LANES;
  const int lane = COLUMNS_FAST ? threadIdx.x / SLOTS : threadIdx.x % LANES;
  const int slot = COLUMNS_FAST ? threadIdx.x % SLOTS : threadIdx.x / LANES;
  const idx per_row = COLUMNS / V, place = (idx)blockIdx.x * SLOTS + slot;
  const bool live = place < ROWS * per_row * CHUNKS;
#ifdef PARTS
  const idx chunk = (uidx)place / (uidx)(ROWS * per_row), i = place - chunk * ROWS * per_row;
  const idx first = chunk * CHUNK, end = min(first + CHUNK, LENGTH);
#else
  const idx i = place, first = 0, end = LENGTH;
#endif
  const idx row = (uidx)i / (uidx)per_row, column = (i - row * per_row) * V;

  Pack<T, V> total;
  UNROLL for (int j = 0; j < V; j++) total.at[j] = literal<T>(IDENTITY);
#ifdef PITCH
  // A thread's terms are neighbours, so the block fetches all of its own together.
  __shared__ T staged[THREADS * PITCH];
  const idx origin = (idx)blockIdx.x * THREADS;
  _Pragma("unroll 8") for (u32 at = threadIdx.x; at < THREADS * LENGTH; at += THREADS) {
    const u32 owner = at / (u32)LENGTH, k = at % (u32)LENGTH;
    const uidx result = min(origin + (idx)owner, ROWS * COLUMNS - 1);
    staged[owner * PITCH + k] = prologue(a, result / (uidx)COLUMNS, result % (uidx)COLUMNS, k, true, {}).at[0];
  }
  __syncthreads();
  UNROLL_TERMS for (idx k = 0; k < LENGTH; k++) total.at[0] = COMBINE(total.at[0], staged[threadIdx.x * PITCH + k]);
#else
  if (live) {
    UNROLL_TERMS for (idx k = first + lane; k < end; k += LANES) {
      const Pack<T, V> term = prologue(a, row, column, k, true, {});
      UNROLL for (int j = 0; j < V; j++) total.at[j] = COMBINE(total.at[j], term.at[j]);
    }
  }
#endif
#if LANES > 1
  __shared__ Pack<T, V> partial[THREADS];
  for (int half = LANES / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) partial[threadIdx.x] = total;
    __syncthreads();
    if (lane < half) {
      const Pack<T, V> other = partial[threadIdx.x + half * (COLUMNS_FAST ? SLOTS : 1)];
      UNROLL for (int j = 0; j < V; j++) total.at[j] = COMBINE(total.at[j], other.at[j]);
    }
  }
#endif
  if (!live || lane > 0) return;
#ifdef PARTS
  UNROLL for (int j = 0; j < V; j++) PARTS[(i * V + j) * CHUNKS + chunk] = total.at[j];
#else
  store(a, row, column, epilogue(a, row, column, 0, true, total));
#endif
}
