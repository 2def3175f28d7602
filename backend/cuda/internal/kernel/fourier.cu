// Stockham's fast Fourier transform of TOGETHER rows, between two buffers in shared memory.
// Each pass joins RADIX transforms of DONE points into one. ROOTS are those of twice the POINTS.

typedef Pack<f32, 2> Complex;
DEV Complex operator+(Complex x, Complex y) { return {{x.at[0] + y.at[0], x.at[1] + y.at[1]}}; }
DEV Complex operator-(Complex x, Complex y) { return {{x.at[0] - y.at[0], x.at[1] - y.at[1]}}; }
DEV Complex operator*(Complex x, Complex y) { return {{fmaf(x.at[0], y.at[0], -x.at[1] * y.at[1]), fmaf(x.at[0], y.at[1], x.at[1] * y.at[0])}}; }

template <int REST, int TRIED = 2> struct Radix { static constexpr int VALUE = REST % 4 == 0 ? 4 : REST % TRIED == 0 ? TRIED : Radix<REST, TRIED + 1>::VALUE; };
template <int REST> struct Radix<REST, 13> { static constexpr int VALUE = 13; };

template <int DONE> DEV const Complex* transform(const Complex* roots, Complex* from, Complex* to) {
  __syncthreads();
  if constexpr (DONE == POINTS) {
    return from;
  } else {
    constexpr u32 RADIX = Radix<POINTS / DONE>::VALUE, APART = POINTS / RADIX;
    for (u32 i = threadIdx.x; i < TOGETHER * APART; i += THREADS) {
      const u32 row = i / APART * POINTS, j = i % APART, k = j % DONE;
      Complex x[RADIX], *y = to + row + j / DONE * DONE * RADIX + k;
      UNROLL for (int r = 0; r < RADIX; r++) {
        x[r] = from[row + j + r * APART];
        if (r > 0 && DONE > 1) x[r] = x[r] * roots[2 * r * k * (APART / DONE)];
      }
      if constexpr (RADIX == 2) {
        y[0] = x[0] + x[1], y[DONE] = x[0] - x[1];
      } else if constexpr (RADIX == 4) {
        const Complex even = x[0] + x[2], odd = x[1] + x[3], near = x[0] - x[2], far = x[1] - x[3], turned = {{far.at[1], -far.at[0]}};
        y[0] = even + odd, y[DONE] = near + turned, y[2 * DONE] = even - odd, y[3 * DONE] = near - turned;
      } else {
        UNROLL for (int q = 0; q < RADIX; q++) {
          Complex sum = x[0];
          UNROLL for (int r = 1; r < RADIX; r++) sum = sum + (q == 0 ? x[r] : x[r] * roots[r * q % RADIX * 2 * APART]);
          y[q * DONE] = sum;
        }
      }
    }
    return transform<DONE * RADIX>(roots, to, from);
  }
}

// A real signal was taken as pairs. The even samples' spectrum is told from the odd ones' by its symmetry.
DEV Complex bin(const Complex* roots, const Complex* z, u32 k) {
  if (BINS == POINTS) return z[k];
  const Complex here = z[k % POINTS], mirror = z[(POINTS - k) % POINTS];
  const Complex even = {{here.at[0] + mirror.at[0], here.at[1] - mirror.at[1]}}, odd = {{here.at[1] + mirror.at[1], mirror.at[0] - here.at[0]}};
  const Complex twice = k == POINTS ? even - odd : even + odd * roots[k];
  return {{twice.at[0] / 2, twice.at[1] / 2}};
}

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  await_predecessor();
  Complex* held = (Complex*)shared;
  const idx first = (idx)blockIdx.x * TOGETHER;
  _Pragma("unroll 4") for (u32 i = threadIdx.x; i < TOGETHER * POINTS; i += THREADS) held[i] = prologue(a, min(first + (idx)(i / POINTS), ROWS - 1), i % POINTS * 2, 0, true, {});
  const Complex* result = transform<1>((const Complex*)ROOTS, held, held + TOGETHER * POINTS);
  for (u32 i = threadIdx.x; i < TOGETHER * BINS; i += THREADS)
    if (const idx row = first + i / BINS, column = i % BINS * 2; row < ROWS)
      store(a, row, column, epilogue(a, row, column, 0, true, bin((const Complex*)ROOTS, result + i / BINS * POINTS, i % BINS)));
}
