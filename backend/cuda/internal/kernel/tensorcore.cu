// What the tensor-core kernels share. MODE says how operands are multiplied.
#define SIGNED 0    // int8
#define UNSIGNED 1  // uint8, with int8 weights
#define FLOAT8 2
#define HALF 3
#define BFLOAT 4
#define TF32 5
#define SPLIT 6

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
  const u32 cross = FIRST ? two_finite_bfloats(low * 1024.0f, x) : two_finite_bfloats(x * (1 / 1024.0f), low);
  return {high, !SMALL && fabsf(x) == INFINITE ? 0 : cross};
}

#if MODE == SIGNED
#define mma mma_i8
#elif MODE == UNSIGNED
#define mma mma_u8
#elif MODE == FLOAT8
#define mma mma_e4m3
#elif MODE == HALF
#define mma mma_f16
#elif MODE == BFLOAT
#define mma mma_bf16
#else
#define mma mma_tf32
#endif

constexpr int PLANES = MODE == SPLIT ? 2 : 1;  // of a packed operand: its high parts, and its cross parts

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

#if MODE > UNSIGNED
// d += a * b, where b is as it was stored.
DEV void multiply_stored(f32* d, const Fragment& a, u32 b0, u32 b1) {
  if (MODE == SPLIT) mma_bf16(d, a.cross, split<false>(b0).cross, split<false>(b1).cross);
  mma(d, a.high, MODE >= TF32 ? round_to_tf32(b0) : b0, MODE >= TF32 ? round_to_tf32(b1) : b1);
}
#endif

// Packed weights have their columns in slots, in an order that gives each thread runs of neighbours
// among its accumulators. Where an epilogue takes two parts, such runs come from each half in turn.
template <class I> DEV I column_in(I slot, I run, I parts, I columns) {
  const I group = slot / (4 * run);
  return group % parts * (columns / parts) + group / parts * 4 * run + slot % 8 / 2 * run + slot % (4 * run) / 8 * 2 + slot % 2;
}
DEV u32 slot_of(u32 column, u32 part, u32 run, u32 parts) {
  return (column / (4 * run) * parts + part) * 4 * run + column % run / 2 * 8 + column % (4 * run) / run * 2 + column % 2;
}
