// Complex numbers, and the discrete Fourier transform of a few of them in registers.

typedef Pack<f32, 2> Complex;
DEV Complex operator+(Complex x, Complex y) { return {{x.at[0] + y.at[0], x.at[1] + y.at[1]}}; }
DEV Complex operator-(Complex x, Complex y) { return {{x.at[0] - y.at[0], x.at[1] - y.at[1]}}; }
DEV Complex operator*(Complex x, Complex y) { return {{fmaf(x.at[0], y.at[0], -x.at[1] * y.at[1]), fmaf(x.at[0], y.at[1], x.at[1] * y.at[0])}}; }
DEV Complex operator*(Complex x, f32 y) { return {{x.at[0] * y, x.at[1] * y}}; }
DEV Complex add_scaled(Complex sum, Complex x, f32 y) { return {{fmaf(x.at[0], y, sum.at[0]), fmaf(x.at[1], y, sum.at[1])}}; }
DEV Complex conjugate(Complex x) { return {{x.at[0], -x.at[1]}}; }
DEV Complex over_i(Complex x) { return {{x.at[1], -x.at[0]}}; }

// The powers of exp(-2πi/N). The compiler sums their series, so that they become operands of instructions.
template <int N> struct Roots {
  Complex of[N] = {};
  DEV constexpr Roots() {
    for (int k = 0; k < N; k++) {
      f64 parts[2] = {}, term = 1;
      for (int n = 0; n < 48; n++) parts[n % 2] += n % 4 < 2 ? term : -term, term *= -6.283185307179586 * k / N / (n + 1);
      of[k].at[0] = parts[0], of[k].at[1] = parts[1];
    }
  }
};

// Returns a factor by which to split a transform, or N if it is prime.
DEV constexpr int factor_of(int n) { return n > 4 && n % 4 == 0 ? 4 : n % 2 == 0 ? 2 : n % 3 == 0 ? 3 : n; }

template <int N> DEV void butterfly(Complex (&x)[N]) {
  constexpr Roots<N> roots;
  constexpr int P = factor_of(N), Q = N / P;
  if constexpr (N == 2) {
    const Complex sum = x[0] + x[1];
    x[1] = x[0] - x[1], x[0] = sum;
  } else if constexpr (Q == 1) {  // Points r and N - r meet conjugate roots.
    Complex y[N] = {x[0]};
    UNROLL for (int q = 1; q <= N / 2; q++) {
      Complex even = x[0], odd = (x[1] - x[N - 1]) * roots.of[q].at[1];
      UNROLL for (int r = 1; r <= N / 2; r++) even = add_scaled(even, x[r] + x[N - r], roots.of[r * q % N].at[0]);
      UNROLL for (int r = 2; r <= N / 2; r++) odd = add_scaled(odd, x[r] - x[N - r], roots.of[r * q % N].at[1]);
      y[0] = y[0] + (x[q] + x[N - q]), y[q] = even - over_i(odd), y[N - q] = even + over_i(odd);
    }
    UNROLL for (int q = 0; q < N; q++) x[q] = y[q];
  } else {  // Columns, then rows. In Good's order, factors that share no divisor need no turns between them.
    constexpr bool COPRIME = P % Q != 0 && Q % P != 0;
    Complex y[P][Q];
    UNROLL for (int q = 0; q < Q; q++) {
      Complex column[P];
      UNROLL for (int p = 0; p < P; p++) column[p] = x[(p * Q + q * (COPRIME ? P : 1)) % N];
      butterfly(column);
      UNROLL for (int p = 0; p < P; p++) y[p][q] = COPRIME || p * q == 0 ? column[p] : 4 * p * q == N ? over_i(column[p]) : column[p] * roots.of[p * q];
    }
    UNROLL for (int p = 0; p < P; p++) butterfly(y[p]);
    UNROLL for (int k = 0; k < N; k++) x[k] = y[k % P][COPRIME ? k % Q : k / P];
  }
}
