// What a kernel takes from CUDA, and from ptx.cu, for the host's compiler. It includes no standard
// header, since those would take most of the time to compile.
#include "threads.h"

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(n)
#define __shared__ thread_local
#define __syncthreads await_block
#define memcpy __builtin_memcpy

#define ONE(name) float name##f(float); double name(double);
#define TWO(name) float name##f(float, float); double name(double, double);
extern "C" {
ONE(floor) ONE(ceil) ONE(rint) ONE(sqrt) ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log1p) ONE(sin) ONE(cos) ONE(tan) ONE(erf) ONE(erfc)
ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) ONE(acosh) ONE(atanh) ONE(fabs)
TWO(fmod) TWO(pow) TWO(atan2) TWO(fmin) TWO(fmax)
float fmaf(float, float, float);
}
extern thread_local unsigned char shared[];

typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

template <class To, class From> To same_bits(From x) { To y; return memcpy(&y, &x, sizeof y), y; }
template <class T> T min(T x, T y) { return y < x ? y : x; }
template <class T> T max(T x, T y) { return y > x ? y : x; }
inline float __uint_as_float(u32 x) { return same_bits<float>(x); }
inline float __int_as_float(int x) { return same_bits<float>(x); }
inline u32 __float_as_uint(float x) { return same_bits<u32>(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline void prefetch(const void*) {}
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline long long __double2ll_rz(double x) { return x >= 0x1p63 ? ~0ull >> 1 : x < -0x1p63 ? 1ull << 63 : (long long)x; }
inline u64 __double2ull_rz(double x) { return x >= 0x1p64 ? ~0ull : x < 0 ? 0 : (u64)x; }
inline int __popc(u32 x) { int n = 0; for (; x; x &= x - 1) n++; return n; }
inline u32 __byte_perm(u32 x, u32 y, u32 picks) {
  u32 z = 0;
  for (int i = 0; i < 4; i++) z |= (((u64)y << 32 | x) >> 8 * (picks >> 4 * i & 7) & 255) << 8 * i;
  return z;
}
inline int __clzll(u64 x) { return x ? __builtin_clzll(x) : 64; }
inline u64 __umul64hi(u64 x, u64 y) { return (unsigned __int128)x * y >> 64; }
inline int __ffs(u32 x) { return __builtin_ffs(x); }

// One thread runs at a time, so any update is atomic.
template <class T> T atomicExch(T* p, T x) { T old = *p; return *p = x, old; }
template <class T> T atomicAdd(T* p, T x) { return atomicExch(p, *p + x); }
template <class T> T atomicMax(T* p, T x) { return atomicExch(p, max(*p, x)); }
template <class T> T atomicMin(T* p, T x) { return atomicExch(p, min(*p, x)); }
template <class T> T atomicCAS(T* p, T expected, T x) { return atomicExch(p, *p == expected ? x : *p); }

inline int own_lane() { return threadIdx.x % 32; }
inline void __syncwarp() { exchange("", 0); }
template <class T> T __shfl_sync(u32, T x, int lane) { return *(const T*)exchange(&x, sizeof x)[lane]; }
template <class T> T __shfl_xor_sync(u32, T x, int mask) { return __shfl_sync(0, x, own_lane() ^ mask); }
template <class T> T __shfl_up_sync(u32, T x, int distance) { return __shfl_sync(0, x, own_lane() - (own_lane() >= distance) * distance); }
inline u32 __ballot_sync(u32, bool vote) {
  const Lanes& votes = exchange(&vote, 1);
  u32 all = 0;
  for (int lane = 0; lane < 32; lane++) all |= (u32)*(const bool*)votes[lane] << lane;
  return all;
}

inline void await_predecessor() {}
inline float from_half(u16 x) { return same_bits<_Float16>(x); }
inline u16 to_half(float x) { return same_bits<u16>((_Float16)x); }
inline u16 to_bfloat(float x) { return x != x ? 0x7fff : (__float_as_uint(x) + 0x7fff + (__float_as_uint(x) >> 16 & 1)) >> 16; }
inline u16 to_finite_bfloat(float x) { return to_bfloat(x) - ((to_bfloat(x) & 0x7fff) == 0x7f80); }
inline int saturate_u8(float x) { return x != x ? 0 : rintf(fminf(fmaxf(x, 0), 255)); }
inline int saturate_i8(float x) { return x != x ? 0 : rintf(fminf(fmaxf(x, -128), 127)); }
inline float reciprocal_fast(float x) { return 1 / x; }
inline float exp2_fast(float x) { return x < -126 ? 0 : exp2f(x); }
inline float max_or_nan(float x, float y) { return x > y || x != x ? x : y; }
inline float min_or_nan(float x, float y) { return x < y || x != x ? x : y; }
inline u32 two_halves(float low, float high) { return to_half(low) | to_half(high) << 16; }
inline u32 subtract_halves(u32 x, u32 y) { return two_halves(from_half(x) - from_half(y), from_half(x >> 16) - from_half(y >> 16)); }
inline u32 multiply_halves(u32 x, u32 y) { return two_halves(from_half(x) * from_half(y), from_half(x >> 16) * from_half(y >> 16)); }
inline u32 masked_or(u32 x, u32 mask, u32 more) { return x & mask | more; }
inline u32 two_bfloats(float low, float high) { return to_bfloat(low) | to_bfloat(high) << 16; }
inline u32 two_finite_bfloats(float low, float high) { return to_finite_bfloat(low) | to_finite_bfloat(high) << 16; }

struct alignas(16) Bytes16 { u32 words[4]; };
inline u32 shared_address(const void* p) { return (const unsigned char*)p - shared; }
inline void load_once(u32 (&r)[4], const void* from) { for (int i = 0; i < 4; i++) r[i] = ((const Bytes16*)from)->words[i]; }
inline void copy_async(u32 to, const void* from, bool exists) { *(Bytes16*)(shared + to) = exists ? *(const Bytes16*)from : Bytes16{}; }
inline void commit_copies() {}
template <int> void await_copies() {}

void load_matrices(u32 (&r)[4], u32 address);
void load_transposed(u32 (&r)[4], u32 address);
void mma_i8(int* d, const u32 (&a)[4], u32 b0, u32 b1);
void mma_u8(int* d, const u32 (&a)[4], u32 b0, u32 b1);
void mma_f16(float* d, const u32 (&a)[4], u32 b0, u32 b1);
void mma_bf16(float* d, const u32 (&a)[4], u32 b0, u32 b1);
void mma_tf32(float* d, const u32 (&a)[4], u32 b0, u32 b1);
