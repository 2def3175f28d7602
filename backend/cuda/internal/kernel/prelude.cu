// Conversions, and the CUDA form of each elementwise op. Kernels are compiled with --fmad=false,
// so that fusing two ops never changes their rounding.

template <class To, class From> DEV To op_Bitcast(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}
template <class T> DEV T literal(u64 bits) { return op_Bitcast<T>(bits); }
#define INFINITE __int_as_float(0x7f800000)

DEV f32 widen(f16 x) { return from_half(x.bits); }
DEV f32 widen(bf16 x) { return __uint_as_float((u32)x.bits << 16); }
template <class T> DEV T widen(T x) { return x; }

template <class To> struct Convert {
  template <class From> static DEV To from(From x) { return (To)x; }
  static DEV To from(f32 x) { return from((f64)x); }
  static DEV To from(f64 x) {
    if (x != x) return 0;
    return (To)-1 > 0 && sizeof(To) == 8 && x > 0 ? (To)__double2ull_rz(x) : (To)__double2ll_rz(x);
  }
};
template <> struct Convert<bool> { template <class From> static DEV bool from(From x) { return x != 0; } };
template <> struct Convert<f32> { template <class From> static DEV f32 from(From x) { return (f32)x; } };
template <> struct Convert<f64> { template <class From> static DEV f64 from(From x) { return (f64)x; } };
template <> struct Convert<f16> { template <class From> static DEV f16 from(From x) { return {to_half((f32)x)}; } };
template <> struct Convert<bf16> { template <class From> static DEV bf16 from(From x) { return {to_bfloat((f32)x)}; } };
template <class To, class From> DEV To op_Cast(From x) { return Convert<To>::from(widen(x)); }

template <class To> DEV To op_Saturate(f32 x) { return (To)((To)-1 > 0 ? saturate_u8(x) : saturate_i8(x)); }

// Reads aligned neighbours, or zeros. Choosing between whole words spares taking small elements apart.
template <class Run> DEV Run load_if(bool exists, const Run* from) {
  if constexpr (sizeof(Run) % 4 == 0) {
    struct alignas(Run) Words { u32 at[sizeof(Run) / 4]; } words = {};
    if (exists) words = *(const Words*)from;
    Run run;
    UNROLL for (int j = 0, each = sizeof run.at[0]; j < sizeof(Run) / each; j++) {
      const u64 bits = each == 8 ? words.at[2 * j] | (u64)words.at[2 * j + 1] << 32 : words.at[j * each / 4] >> j * each % 4 * 8;
      memcpy(run.at + j, &bits, sizeof run.at[0]);
    }
    return run;
  } else {
    return exists ? *from : Run{};
  }
}

// Writes aligned neighbours. Bytes go as words, which the compiler would otherwise take apart and join again.
template <class T, int N> DEV void store_whole(T* to, const Pack<T, N>& from) {
  if constexpr (sizeof(T) == 1 && N % 4 == 0) *(Pack<u32, N / 4>*)to = op_Bitcast<Pack<u32, N / 4>>(from);
  else *(Pack<T, N>*)to = from;
}

// These move the first count of N neighbours, at once where they turn out to be whole and aligned.
template <class T, int N> DEV void load_run(Pack<T, N>& to, const T* from, i64 count) {
  if (count >= N && (u64)from % alignof(Pack<T, N>) == 0) to = *(const Pack<T, N>*)from;
  else UNROLL for (int j = 0; j < N; j++) if (j < count) to.at[j] = from[j];
}
template <class T, int N> DEV void store_run(T* to, const Pack<T, N>& from, i64 count) {
  if (count >= N && (u64)to % alignof(Pack<T, N>) == 0) store_whole(to, from);
  else UNROLL for (int j = 0; j < N; j++) if (j < count) to[j] = from.at[j];
}

// Folds a value over each run of LANES lanes, all of which get the result.
template <int LANES = 32, class T, class Combine> DEV T across_lanes(T x, Combine combine) {
  UNROLL for (int distance = LANES / 2; distance > 0; distance /= 2) x = combine(x, __shfl_xor_sync(~0u, x, distance));
  return x;
}
template <int LANES, class Combine> DEV f32 across_threads(f32 x, Combine combine) {
  x = across_lanes<(LANES < 32 ? LANES : 32)>(x, combine);
  if constexpr (LANES > 32) {  // the whole block
    __shared__ f32 of_warp[LANES / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = x;
    __syncthreads();
    x = of_warp[0];
    UNROLL for (int warp = 1; warp < LANES / 32; warp++) x = combine(x, of_warp[warp]);
  }
  return x;
}
struct Plus { DEV f32 operator()(f32 x, f32 y) const { return x + y; } };
struct Larger { DEV f32 operator()(f32 x, f32 y) const { return fmaxf(x, y); } };

DEV i64 op_CheckIndex(i64 index, i64 size, bool counts, BadIndex* report, u64 site) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  if (counts && *(volatile u64*)&report->site == 0 && atomicCAS(&report->site, 0ull, site) == 0) {
    report->index = index;
    report->size = size;
  }
  return 0;
}

#define UNARY(name, single, twice) \
  DEV f32 op_##name(f32 x) { return single(x); } \
  DEV f64 op_##name(f64 x) { return twice(x); }
UNARY(Floor, floorf, floor) UNARY(Ceil, ceilf, ceil) UNARY(Round, rintf, rint) UNARY(Sqrt, sqrtf, sqrt)
UNARY(Exp, expf, exp) UNARY(Expm1, expm1f, expm1) UNARY(Log, logf, log) UNARY(Log1p, log1pf, log1p)
UNARY(Sin, sinf, sin) UNARY(Cos, cosf, cos) UNARY(Tan, tanf, tan) UNARY(Erf, erff, erf)
UNARY(Asin, asinf, asin) UNARY(Acos, acosf, acos) UNARY(Atan, atanf, atan)
UNARY(Sinh, sinhf, sinh) UNARY(Cosh, coshf, cosh) UNARY(Tanh, tanhf, tanh)
UNARY(Asinh, asinhf, asinh) UNARY(Acosh, acoshf, acosh) UNARY(Atanh, atanhf, atanh)
UNARY(Abs, fabsf, fabs) UNARY(Neg, -, -)
DEV f64 op_Sigmoid(f64 x) { return 1 / (1 + exp(-x)); }
// Within 2e-7 of the truth, at a quarter of the cost of expf and a rounded division.
DEV f32 op_Sigmoid(f32 x) { return __fdividef(1, 1 + exp2_fast(x * -1.44269504088896340736f)); }

#define BINARY(name, single, twice) \
  DEV f32 op_##name(f32 x, f32 y) { return single; } \
  DEV f64 op_##name(f64 x, f64 y) { return twice; }
BINARY(Add, x + y, x + y) BINARY(Sub, x - y, x - y) BINARY(Mul, x * y, x * y) BINARY(Div, x / y, x / y)
BINARY(Rem, fmodf(x, y), fmod(x, y)) BINARY(Pow, powf(x, y), pow(x, y)) BINARY(Atan2, atan2f(x, y), atan2(x, y))

// x / y as above, given 1 / y: one step of refinement rounds it correctly, with no slow path.
DEV f32 divide_by_constant(f32 x, f32 y, f32 reciprocal) {
  const f32 quotient = x * reciprocal, remainder = fmaf(-quotient, y, x);
  return fabsf(remainder) > 0 ? fmaf(remainder, reciprocal, quotient) : quotient;
}

// Integers wrap around, which only unsigned arithmetic promises.
template <class T> DEV T op_Add(T x, T y) { return (T)((u64)x + (u64)y); }
template <class T> DEV T op_Sub(T x, T y) { return (T)((u64)x - (u64)y); }
template <class T> DEV T op_Mul(T x, T y) { return (T)((u64)x * (u64)y); }
template <class T> DEV T op_Neg(T x) { return (T)(0 - (u64)x); }
template <class T> DEV T op_Abs(T x) { return x > 0 ? x : op_Neg(x); }
template <class T> DEV bool is_minus_one(T x) { return (T)-1 < 1 && x == (T)-1; }
template <class T> DEV T op_Div(T x, T y) { return y == 0 ? 0 : is_minus_one(y) ? op_Neg(x) : x / y; }
template <class T> DEV T op_Rem(T x, T y) { return y == 0 || is_minus_one(y) ? 0 : x % y; }
template <class T> DEV T op_Pow(T x, T y) {
  if (y < 1 && y != 0) return x == 1 || is_minus_one(x) ? (y & 1 ? x : 1) : 0;
  T power = 1;
  for (; y != 0; x = op_Mul(x, x), y >>= 1)
    if (y & 1) power = op_Mul(power, x);
  return power;
}
template <class T> DEV T op_And(T x, T y) { return x & y; }
template <class T> DEV T op_Or(T x, T y) { return x | y; }
template <class T> DEV T op_Xor(T x, T y) { return x ^ y; }
template <class T> DEV T op_Not(T x) { return ~x; }
DEV bool op_Not(bool x) { return !x; }
template <class T> DEV T op_Shl(T x, T y) { return (u64)y < 8 * sizeof(T) ? (T)((u64)x << y) : 0; }
template <class T> DEV T op_Shr(T x, T y) { return (u64)y < 8 * sizeof(T) ? x >> y : x >> (8 * sizeof(T) - 1) >> 1; }

template <class T> DEV bool op_Equal(T x, T y) { return x == y; }
template <class T> DEV bool op_Less(T x, T y) { return x < y; }
template <class T> DEV bool op_LessEqual(T x, T y) { return x <= y; }
template <class T> DEV T op_Select(bool condition, T yes, T no) { return condition ? yes : no; }
template <class T> DEV T op_Max(T x, T y) { return x > y || x != x ? x : y; }
template <class T> DEV T op_Min(T x, T y) { return x < y || x != x ? x : y; }
DEV f32 op_Max(f32 x, f32 y) { return max_or_nan(x, y); }
DEV f32 op_Min(f32 x, f32 y) { return min_or_nan(x, y); }

// gelu(x) = max(x, 0) - |x| Q(|x|), where Q is the normal distribution's tail. log2 Q is a minimax
// polynomial, weighted so that the result is as accurate as the form with erff, at a third of the cost.
DEV f32 op_Gelu(f32 x) {
  f32 t = fminf(fabsf(x), 14.0f);
  f32 p = -1.456295990e-06f;
  p = fmaf(p, t, 2.372877316e-05f);
  p = fmaf(p, t, -1.165264039e-04f);
  p = fmaf(p, t, -2.920350817e-04f);
  p = fmaf(p, t, 7.245921530e-03f);
  p = fmaf(p, t, -5.260605738e-02f);
  p = fmaf(p, t, -4.591783583e-01f);
  p = fmaf(p, t, -1.151107788e+00f);
  p = fmaf(p, t, -1.000000000e+00f);
  return fmaf(-t, exp2_fast(p), op_Max(x, 0.0f));
}
// The same with a parabola, which is within 8e-4.
DEV f32 op_RoughGelu(f32 x) {
  const f32 t = fabsf(x);
  return fmaf(-t, exp2_fast(fmaf(fmaf(-0.5626641f, t, -1.0975944f), t, -1.0f)), op_Max(x, 0.0f));
}
DEV f64 op_Gelu(f64 x) { return 0.5 * x * erfc(-x * 0.70710678118654752440); }
