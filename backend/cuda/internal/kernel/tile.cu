// What the matrix kernels share: the walk along a product's depth.

constexpr int DEPTH_BLOCK = 128 / sizeof(T);

// Where a block of depth lies in a window.
struct Tap {
  int channel = 0, x = 0, y = 0, z = 0;
  DEV Tap(const Args& a, int block) {
#if CONVOLUTION
    if (block == 0) return;
    const int per_tap = (DEPTH + DEPTH_BLOCK - 1) / DEPTH_BLOCK, row = block / per_tap / (int)TAPS_X;
    channel = block % per_tap * DEPTH_BLOCK, x = block / per_tap % (int)TAPS_X, y = row % (int)TAPS_Y, z = row / (int)TAPS_Y;
#endif
  }
  DEV void advance(const Args& a) {
    channel += DEPTH_BLOCK;
#if CONVOLUTION
    if (channel < DEPTH) return;
    if (channel = 0; ++x < TAPS_X) return;
    if (x = 0; ++y == TAPS_Y && CONVOLUTION == 3) y = 0, z++;
#endif
  }
};
