// Weights of BITS bits, in blocks that share a scale and a zero.

constexpr int PER_WORD = 4 / sizeof(T);

// N neighbouring weights of one column, within one block.
template <int N> struct Packed {
  Pack<u32, (N * BITS + 31) / 32> integers;
  f32 scale, offset;
  DEV void load(const Args& a, uidx column, uidx k) {
    const uidx block = column * SCALE_BLOCKS + k / SCALE_BLOCK;
    const u8* from = INTEGERS + column * SCALE_BLOCKS * (SCALE_BLOCK * BITS / 8) + k / (8 / BITS);
    if constexpr (N * BITS >= 32) integers = *(const decltype(integers)*)from;
    else integers.at[0] = N * BITS == 8 ? *from : *(const u16*)from;
    scale = SCALES[block];
#ifdef ZEROS
    offset = ZEROS[block] + (1 << BITS);
#else
    offset = (1 << BITS - 1) + (1 << BITS);
#endif
  }
  // An integer becomes a float by standing at the top of a mantissa, which adds 1 << BITS.
  DEV f32 weight(int i) const {
    const u32 word = integers.at[i * BITS / 32], up = 23 - BITS, at = i * BITS % 32;
    const f32 raised = __uint_as_float(masked_or(at > up ? word >> at - up : word << up - at, (1 << BITS) - 1 << up, 127 + BITS << 23));
    return MODE >= TF32 ? (raised - offset) * scale : fmaf(raised, scale, -offset * scale);
  }
  DEV u32 word(int i) const {
    if (MODE == HALF && BITS == 4) {  // a byte's integers stand in the mantissas of 1024 and of 64
      const u32 raised = masked_or(__byte_perm(integers.at[i / 4], 0, 0x0101 * (i % 4) | 0x4040), 0x00f0000f, 0x54006400);
#ifdef ZEROS
      const u32 centred = subtract_halves(subtract_halves(raised, 0x54006400), two_halves(offset - 16, offset - 16));
#else
      const u32 centred = subtract_halves(raised, 0x54806408);
#endif
      return multiply_halves(centred, two_halves(scale, scale));
    }
    return MODE == HALF ? two_halves(weight(2 * i), weight(2 * i + 1)) : MODE == BFLOAT ? two_bfloats(weight(2 * i), weight(2 * i + 1)) : __float_as_uint(weight(i));
  }
};
