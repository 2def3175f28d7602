// What the matrix kernels share: the walk along a product's depth.

constexpr int DEPTH_BLOCK = 128 / sizeof(T);

// Where a block of depth lies in a window.
struct Tap {
  int channel = 0, x = 0, y = 0, z = 0;
  DEV Tap(const Args& a, u32 block) {
#if CONVOLUTION
    const u32 tap = block / BY_TAP_BLOCKS, row = tap / BY_TAPS_X;
    channel = block % BY_TAP_BLOCKS * DEPTH_BLOCK, x = tap % BY_TAPS_X, y = row;
#endif
#if CONVOLUTION == 3
    y = row % BY_TAPS_Y, z = row / BY_TAPS_Y;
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
