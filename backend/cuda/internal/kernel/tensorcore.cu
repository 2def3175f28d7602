// What the tensor-core kernels share. MODE says how operands are multiplied.
#define SIGNED 0    // int8
#define UNSIGNED 1  // uint8, with int8 weights
#define HALF 2
#define BFLOAT 3
#define TF32 4
#define SPLIT 5

#if MODE <= UNSIGNED
typedef i32 Sum;
#else
typedef f32 Sum;
#endif

// SPLIT gives float32 accuracy for the price of two tf32 products. With x = high + low, where high
// is x rounded to tf32,
//
//   a*b = high(a)*high(b) + (low(a)*b + a*low(b)) - low(a)*low(b).
//
// The bracket is 2^-11 of the whole, so bfloat16 operands are exact enough for it, and its two
// products sit side by side in the 32 bits that one tf32 operand takes. The last term is below
// float32's rounding. All parts have float32's exponent range.
//
// The first operand's low part is scaled up, and its partner down, to keep it from going subnormal.
// An infinity enters only the high product, and a finite value never rounds up to one.
struct Parts { u32 high, cross; };

// SMALL skips the care for huge and non-finite values.
template <bool SMALL = false> DEV u32 round_to_tf32(u32 bits) {
  return (SMALL || fabsf(__uint_as_float(bits)) < __uint_as_float(0x7f7ff000) ? bits + 0x1000 : bits) & 0xffffe000;
}

template <bool FIRST, bool SMALL = false> DEV Parts split(u32 bits) {
  const u32 high = round_to_tf32<SMALL>(bits);
  const f32 x = __uint_as_float(bits), low = x - __uint_as_float(high);
  u32 cross;
  asm("cvt.rn.satfinite.bf16x2.f32 %0, %1, %2;" : "=r"(cross) : "f"(FIRST ? x : low), "f"(FIRST ? low * 1024.0f : x * (1 / 1024.0f)));
  return {high, !SMALL && fabsf(x) == INFINITE ? 0 : cross};
}

DEV u32 shared_address(const void* p) { return (u32)__cvta_generic_to_shared(p); }

// Four 8x16-byte matrices; lane l gives the address of row l % 8 of matrix l / 8.
DEV void load_matrices(u32 (&r)[4], u32 address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(address) : "memory");
}

// Copies 16 bytes, or zeros where there is no source.
DEV void copy_async(u32 to, const void* from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
}
DEV void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> DEV void await_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

// d (16x8) += a (16 rows of 32 bytes) * b (8 columns of 32 bytes).
#define MMA(name, Type, sum, shape_and_types) \
  DEV void name(Type* d, const u32 (&a)[4], u32 b0, u32 b1) { \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)); \
  }
MMA(mma_bf16, f32, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
#if MODE == SIGNED
MMA(mma, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
#elif MODE == UNSIGNED
MMA(mma, i32, "+r", "m16n8k32.row.col.s32.u8.s8.s32")
#elif MODE == HALF
MMA(mma, f32, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
#elif MODE == BFLOAT
#define mma mma_bf16
#else
MMA(mma, f32, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
#endif

// The first operand of an mma, made ready from its elements as they are stored.
struct Fragment {
  u32 high[4], cross[4];
  template <bool SMALL = false> DEV void prepare() {
    UNROLL for (int i = 0; i < 4; i++) {
      if (MODE == SPLIT) cross[i] = split<true, SMALL>(high[i]).cross;
      if (MODE >= TF32) high[i] = round_to_tf32<SMALL>(high[i]);
    }
  }
};
