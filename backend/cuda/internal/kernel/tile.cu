// Applies the epilogue to a warp's 16 x WIDTH accumulators, and stores them. Thanks to the order
// of packed columns, each thread holds runs of V columns, in two rows.

template <int WIDTH> DEV void store_tile(const Args& a, const Sum* sums, idx batch, idx first_row, idx first_column) {
  const int lane = threadIdx.x % 32;
  constexpr int AT_ONCE = (WIDTH % 64 ? 32 : 64) / (4 * V);
  UNROLL for (int start = 0; start < WIDTH / (4 * V); start += AT_ONCE) {
    // Loads come before stores, and from clamped positions rather than under branches, so that
    // they are all in flight together.
    Pack<Stored, V> results[AT_ONCE][2];
    UNROLL for (int pass = 0; pass < 2; pass++) {
      UNROLL for (int group = start; group < start + AT_ONCE; group++) {
        UNROLL for (int half = 0; half < 2; half++) {
          const idx row = first_row + lane / 4 + 8 * half, column = first_column + group * 4 * V + lane % 4 * V;
          const bool live = row < ROWS && column < COLUMNS;
          const idx safe_row = batch * ROWS + min(row, ROWS - 1), safe_column = column < COLUMNS ? column : 0;
          if (pass == 0) {
            Pack<Sum, V> run;
            UNROLL for (int j = 0; j < V; j++) run.at[j] = sums[(group * V / 2 + j / 2) * 4 + half * 2 + j % 2];
            results[group - start][half] = epilogue(a, safe_row, safe_column, 0, live, run);
          } else if (live) {
            store(a, safe_row, safe_column, results[group - start][half]);
          }
        }
      }
    }
  }
}
