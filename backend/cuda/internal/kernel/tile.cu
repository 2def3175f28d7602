// What the matrix kernels share: which rows meet which matrix, and the walk along a product's depth.

constexpr int DEPTH_BLOCK = 128 / sizeof(T);

// Those from a row of one of the batch up to an end, and their matrix. With a PIECE_LIST the batch counts pieces, and ROWS is the most that one has.
struct Rows {
  idx batch, matrix, row, end;
#ifdef PIECE_LIST
  DEV Rows(const Args& a, idx number, idx) : batch(0) {
    await_predecessor();
    const Piece piece = Piece::at(a, number);
    matrix = piece.matrix, row = piece.first, end = piece.end;
  }
  DEV bool is_empty() const { return row == end; }
  DEV idx loaded(const Args& a) const { return ROWS; }
#else
  DEV Rows(const Args& a, idx batch, idx row) : batch(batch), matrix(batch * B_BATCHED), row(row), end(ROWS) {}
  DEV bool is_empty() const { return false; }
  DEV idx loaded(const Args& a) const { return end - row; }
#endif
};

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
