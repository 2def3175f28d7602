// Float8 (E4M3), whose bits a u8 holds. GPUs before sm_89 lack its instructions, and compute the same values without them.

#if __CUDA_ARCH__ >= 890
DEV u32 four_float8s(f32 x0, f32 x1, f32 x2, f32 x3) {
  u32 word;
  asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1; cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
      : "=r"(word) : "f"(x0), "f"(x1), "f"(x2), "f"(x3));
  return word;
}
DEV u32 halves_of_float8s(u16 pair) {
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;
}
#else
DEV u32 one_float8(f32 x) {
  const f32 size = fminf(fabsf(x), 448);
  const u32 bits = __float_as_uint(size), normal = (bits + 0x7ffff + (bits >> 20 & 1) >> 20) - (127 - 7 << 3);
  return x != x ? 0x7f : __float_as_uint(x) >> 24 & 0x80 | (size < 0x1p-6f ? (u32)rintf(size * 0x1p9f) : normal);
}
DEV u32 four_float8s(f32 x0, f32 x1, f32 x2, f32 x3) { return one_float8(x0) | one_float8(x1) << 8 | one_float8(x2) << 16 | one_float8(x3) << 24; }
DEV u32 halves_of_float8s(u16 pair) {
  const u32 apart = __byte_perm(pair, 0, 0x1404), sizes = apart & 0x7f007f00, nans = sizes + 0x01000100 & 0x80008000;
  return multiply_halves(apart ^ sizes | (sizes | nans) >> 1, 0x5c005c00);  // by 256, for the difference of the biases
}
#endif

DEV f32 op_FromFloat8(u8 x) { return from_half(halves_of_float8s(x)); }

// It takes a whole run, since one instruction rounds two values and joins them to two others.
template <int N> DEV Pack<u8, N> op_ToFloat8(const Pack<f32, N>& x) {
  Pack<u32, (N + 3) / 4> words;
  UNROLL for (int j = 0; j < N; j += 4) words.at[j / 4] = four_float8s(x.at[j], x.at[(j + 1) % N], x.at[(j + 2) % N], x.at[(j + 3) % N]);
  return op_Bitcast<Pack<u8, N>>(words);
}

#if __CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
MMA(mma_e4m3, f32, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32")
#else
// Halves hold every float8. Both operands' terms are reordered alike.
DEV void mma_e4m3(f32* d, const u32 (&a)[4], u32 b0, u32 b1) {
  UNROLL for (int shift = 0; shift < 32; shift += 16) {
    const auto halves = [&](u32 word) { return halves_of_float8s(word >> shift); };
    mma_f16(d, {halves(a[0]), halves(a[1]), halves(a[2]), halves(a[3])}, halves(b0), halves(b1));
  }
}
#endif
