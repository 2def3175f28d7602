// The tensor cores' instructions, with the layouts of registers that PTX gives them.
#include "device.h"

namespace {

const u32* words(const Lanes& lanes, int lane) { return (const u32*)lanes[lane]; }

// A register holds N elements, which first and second read.
template <int N, class Sum, class First, class Second> void mma(Sum* d, const u32 (&a)[4], u32 b0, u32 b1, First first, Second second) {
  const u32 mine[] = {a[0], a[1], a[2], a[3], b0, b1};
  const Lanes& all = exchange(mine, sizeof mine);
  for (int i = 0; i < 4; i++) {
    const int row = own_lane() / 4, column = own_lane() % 4 * 2 + i % 2;
    double sum = d[i];
    for (int k = 0; k < 8; k++) {
      const u32 x = words(all, row * 4 + k % 4)[k / 4 * 2 + i / 2], y = words(all, column * 4 + k % 4)[4 + k / 4];
      for (int j = 0; j < N; j++) sum += (double)first(x >> 32 / N * j) * second(y >> 32 / N * j);
    }
    d[i] = sum;
  }
}

const auto as_i8 = [](u32 x) { return (signed char)x; };
const auto as_u8 = [](u32 x) { return (unsigned char)x; };
const auto as_f16 = [](u32 x) { return from_half(x); };
const auto as_bf16 = [](u32 x) { return __uint_as_float(x << 16); };
const auto as_tf32 = [](u32 x) { return __uint_as_float(x & 0xffffe000); };

}  // namespace

void mma_i8(int* d, const u32 (&a)[4], u32 b0, u32 b1) { mma<4>(d, a, b0, b1, as_i8, as_i8); }
void mma_u8(int* d, const u32 (&a)[4], u32 b0, u32 b1) { mma<4>(d, a, b0, b1, as_u8, as_i8); }
void mma_f16(float* d, const u32 (&a)[4], u32 b0, u32 b1) { mma<2>(d, a, b0, b1, as_f16, as_f16); }
void mma_bf16(float* d, const u32 (&a)[4], u32 b0, u32 b1) { mma<2>(d, a, b0, b1, as_bf16, as_bf16); }
void mma_tf32(float* d, const u32 (&a)[4], u32 b0, u32 b1) { mma<1>(d, a, b0, b1, as_tf32, as_tf32); }

void load_matrices(u32 (&r)[4], u32 address) {
  const Lanes& rows = exchange(shared + address, address % 16 ? 0 : 16);
  for (int m = 0; m < 4; m++) r[m] = words(rows, 8 * m + own_lane() / 4)[own_lane() % 4];
}

void load_transposed(u32 (&r)[4], u32 address) {
  const Lanes& rows = exchange(shared + address, address % 16 ? 0 : 16);
  const auto element = [&](int row) { return ((const u16*)rows[row])[own_lane() / 4]; };
  for (int m = 0; m < 4; m++) r[m] = element(8 * m + own_lane() % 4 * 2) | element(8 * m + own_lane() % 4 * 2 + 1) << 16;
}
