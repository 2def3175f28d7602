// Stockham's fast Fourier transform of TOGETHER lines of a tensor [outer, POINTS, INNER, 2]. Each pass joins RADIX
// transforms of DONE points into one, in registers. The first reads the operand and the last stores the result, and
// between them the lines lie in shared memory. How the threads lie does not affect bits.

// Which line a thread works on, and where in it. Neighbouring threads take neighbouring lines if ACROSS.
template <u32 PER_LINE, bool ACROSS> struct Task {
  static constexpr int TURNS = (TOGETHER * PER_LINE + THREADS - 1) / THREADS;
  u32 line, place;
  bool exists;
  DEV Task(int turn) {
    const u32 i = turn * THREADS + threadIdx.x;
    line = ACROSS ? i % TOGETHER : i / PER_LINE, place = ACROSS ? i / TOGETHER : i % PER_LINE;
    exists = (turn + 1) * THREADS <= TOGETHER * PER_LINE || i < TOGETHER * PER_LINE;
  }
  DEV idx in_tensor() const { return (idx)blockIdx.x * TOGETHER + line; }
  // Returns the row of the fused programs at which the line starts, in a tensor of the given length.
  DEV idx start(const Args& a, idx length) const {
    const uidx own = min(in_tensor(), LINES - 1);
    return own / (uidx)INNER * length * INNER + own % (uidx)INNER;
  }
  // The gaps keep the first pass's stores in different banks.
  DEV Complex* held(u32 point) const {
    extern __shared__ __align__(16) u8 shared[];
    return (Complex*)shared + line * PITCH + point + point / GAP_AFTER;
  }
};

// A real signal was taken as pairs. The even samples' spectrum is told from the odd ones' by its symmetry.
DEV void separate(const Args& a) {
  typedef Task<POINTS / 2 + 1, STORES_ACROSS> Bins;
  _Pragma("unroll 4") for (int turn = 0; turn < Bins::TURNS; turn++) {
    const Bins task(turn);
    if (!task.exists || task.in_tensor() >= LINES) continue;
    const u32 k = task.place;
    const Complex here = *task.held(k), mirror = conjugate(*task.held(k == 0 ? 0 : POINTS - k));
    const Complex even = here + mirror, odd = over_i(here - mirror) * ((const Complex*)ROOTS)[POINTS + k];
    const idx low = task.start(a, BINS) + k * INNER, high = task.start(a, BINS) + (POINTS - k) * INNER;
    const auto at_low = epilogue(a, low, 0, 0, true, (even + odd) * 0.5f), at_high = epilogue(a, high, 0, 0, true, conjugate(even - odd) * 0.5f);
    store(a, low, 0, at_low);
    if (2 * k < POINTS) store(a, high, 0, at_high);
  }
}

template <u32 DONE, u32 RADIX, u32... LATER> DEV void pass(const Args& a) {
  constexpr u32 APART = POINTS / RADIX;
  constexpr bool FIRST = DONE == 1, STORES = sizeof...(LATER) == 0 && BINS == POINTS;
  typedef Task<APART, FIRST ? LOADS_ACROSS : STORES ? STORES_ACROSS : LOADS_ACROSS || STORES_ACROSS> Butterflies;
  Complex x[Butterflies::TURNS][RADIX];
  UNROLL for (int turn = 0; turn < Butterflies::TURNS; turn++) {
    const Butterflies task(turn);
    if (!task.exists) continue;
    UNROLL for (u32 r = 0; r < RADIX; r++)
      if constexpr (FIRST) x[turn][r] = prologue(a, task.start(a, POINTS) + (task.place + r * APART) * INNER, 0, 0, true, {});
      else x[turn][r] = task.held(task.place)[r * (APART + APART / GAP_AFTER)];
    if (!FIRST) UNROLL for (u32 r = 1; r < RADIX; r++) x[turn][r] = x[turn][r] * ((const Complex*)ROOTS + task.place % DONE)[r * DONE];
    butterfly(x[turn]);
  }
  if (!FIRST && !STORES) __syncthreads();
  UNROLL for (int turn = 0; turn < Butterflies::TURNS; turn++) {
    const Butterflies task(turn);
    if (!task.exists) continue;
    if constexpr (!STORES) {
      Complex* to = task.held(task.place / DONE * DONE * RADIX + task.place % DONE);
      UNROLL for (u32 r = 0; r < RADIX; r++) to[r * (DONE + DONE / GAP_AFTER)] = x[turn][r];
    } else if (task.in_tensor() < LINES) {
      const auto row = [&](u32 r) { return task.start(a, POINTS) + (task.place + r * DONE) * INNER; };
      Pack<Stored, 2> results[RADIX];
      UNROLL for (u32 r = 0; r < RADIX; r++) results[r] = epilogue(a, row(r), 0, 0, true, x[turn][r]);
      UNROLL for (u32 r = 0; r < RADIX; r++) store(a, row(r), 0, results[r]);
    }
  }
  if (!STORES) __syncthreads();
  if constexpr (sizeof...(LATER) > 0) pass<DONE * RADIX, LATER...>(a);
  else if constexpr (!STORES) separate(a);
}

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  pass<1, RADICES>(a);
}
