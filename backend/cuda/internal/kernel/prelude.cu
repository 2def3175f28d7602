// What every kernel starts with: types, conversions and the CUDA form of each elementwise op.
// Kernels are compiled with --fmad=false, so that fusing two ops never changes their rounding.

#define DEV __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define KERNEL extern "C" __global__

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

// N neighbouring elements, which move in accesses of up to 16 bytes.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack { T at[N]; };

struct alignas(64) TensorMap { u64 opaque[16]; };
struct BadIndex { u64 site; i64 index, size; };

// The kernel before this one may still be running until this returns.
DEV void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class To, class From> DEV To op_Bitcast(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}
template <class T> DEV T literal(u64 bits) { return op_Bitcast<T>(bits); }
#define INFINITE __int_as_float(0x7f800000)

DEV f32 widen(f16 x) {
  f32 y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
}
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
template <> struct Convert<f16> {
  template <class From> static DEV f16 from(From x) {
    f16 y;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"((f32)x));
    return y;
  }
};
template <> struct Convert<bf16> {
  template <class From> static DEV bf16 from(From x) {
    bf16 y;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"((f32)x));
    return y;
  }
};
template <class To, class From> DEV To op_Cast(From x) { return Convert<To>::from(widen(x)); }

template <class To> DEV To op_Saturate(f32 x) {
  i32 y;
  if ((To)-1 > 0) asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(y) : "f"(x));
  else asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(y) : "f"(x));
  return (To)y;
}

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
template <class T> DEV T op_Sigmoid(T x) { return 1 / (1 + op_Exp(-x)); }

#define BINARY(name, single, twice) \
  DEV f32 op_##name(f32 x, f32 y) { return single; } \
  DEV f64 op_##name(f64 x, f64 y) { return twice; }
BINARY(Add, x + y, x + y) BINARY(Sub, x - y, x - y) BINARY(Mul, x * y, x * y) BINARY(Div, x / y, x / y)
BINARY(Rem, fmodf(x, y), fmod(x, y)) BINARY(Pow, powf(x, y), pow(x, y)) BINARY(Atan2, atan2f(x, y), atan2(x, y))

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
DEV f32 op_Max(f32 x, f32 y) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}
DEV f32 op_Min(f32 x, f32 y) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

DEV f32 exp2_fast(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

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
DEV f64 op_Gelu(f64 x) { return 0.5 * x * erfc(-x * 0.70710678118654752440); }
