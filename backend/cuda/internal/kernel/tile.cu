// What the two families of matrix kernels share: the walk along a product's depth, and its epilogue.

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

// A row of a tile, as a row of the results. With a HALO, tiles also count the pixels that no window starts at.
struct Row {
  idx number;
  bool live;
  DEV Row(const Args& a, idx row) : number(min(row, ROWS - 1)), live(row < ROWS) {
#if HALO
    const idx line = (uidx)number / (uidx)OUT_X, x = number - line * OUT_X;
    live &= x < OUT_X - HALO, number = line * (OUT_X - HALO) + min(x, OUT_X - HALO - 1);
#endif
  }
};

// Applies the epilogue to a warp's 16 x WIDTH accumulators, and stores them. Thanks to the order of
// packed columns, each thread holds runs of V columns, in two rows; and all PARTS of a run, one after another.
template <int WIDTH> DEV void store_tile(const Args& a, const Sum* sums, idx batch, idx first_row, idx first_column) {
  const int lane = threadIdx.x % 32;
  constexpr int GROUP = 4 * V * PARTS, AT_ONCE = (WIDTH % 64 ? 32 : 64) / GROUP;
  const idx rows_before = GROUPED ? 0 : batch * ROWS, columns_before = GROUPED ? batch * COLUMNS : 0;
  const Row rows[2] = {{a, first_row + lane / 4}, {a, first_row + lane / 4 + 8}};
  const auto column_of = [&](int group) { return first_column / PARTS + group * 4 * V + lane % 4 * V; };
  u32 spoiled = 0;
  UNROLL for (int start = 0; start < WIDTH / GROUP; start += AT_ONCE) {
    // Loads come before stores, and from clamped positions rather than under branches, so that
    // they are all in flight together.
    Pack<Stored, V> results[AT_ONCE][2];
    UNROLL for (int pass = 0; pass < 2; pass++) {
      UNROLL for (int group = start; group < start + AT_ONCE; group++) {
        UNROLL for (int half = 0; half < 2; half++) {
          const bool inside = column_of(group) * PARTS < COLUMNS, live = rows[half].live && inside;
          const idx row = rows_before + rows[half].number, column = columns_before + (inside ? column_of(group) : 0);
          if (pass == 0) {
            Pack<Sum, PARTS * V> run;
            bool clean = true;
            UNROLL for (int j = 0; j < PARTS * V; j++) run.at[j] = sums[(group * PARTS * V / 2 + j / 2) * 4 + half * 2 + j % 2], clean &= run.at[j] == run.at[j];
            if (ADDS_ZEROS && live && !clean) spoiled |= 1u << 2 * group + half;
            results[group - start][half] = epilogue(a, row, column, 0, live, run);
          } else if (live) {
            store(a, row, column, results[group - start][half]);
          }
        }
      }
    }
  }
#if ADDS_ZEROS
  NO_UNROLL for (; spoiled != 0; spoiled &= spoiled - 1) {
    const idx row = __ffs(spoiled) % 2 ? rows[0].number : rows[1].number, column = columns_before + column_of((__ffs(spoiled) - 1) / 2);
    store(a, row, column, epilogue(a, row, column, 0, true, convolve_plainly(a, row, column)));
  }
#endif
}
