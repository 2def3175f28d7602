// The names that every kernel uses.

#define DEV __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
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

// A size that comes with its reciprocal, scaled to fill 64 bits and to fill 32. A division would take
// some 30 instructions, or 100 in 64 bits. The number divided must have its top bit clear.
struct Divisor { u64 value, wide; u32 narrow, shift; };
DEV u32 operator/(u32 n, const Divisor& d) { return (u64)n * d.narrow >> 31 + d.shift; }
DEV u64 operator/(u64 n, const Divisor& d) { return __umul64hi(2 * n, d.wide) >> d.shift; }
DEV u32 operator%(u32 n, const Divisor& d) { return n - n / d * (u32)d.value; }
DEV u64 operator%(u64 n, const Divisor& d) { return n - n / d * d.value; }
