// Stores a warp's 16 rows of attention's result. A thread has pairs of columns, 8 apart. TRADERS neighbouring
// threads trade as many pairs, so that each has a RUN of columns. That needs no shared memory, which large heads have none left of.

constexpr int TRADERS = V > 2 ? V / 2 : 1, RUN = 2 * TRADERS, RUNS = (V_TILES + TRADERS - 1) / TRADERS;
constexpr int PIECES = RUNS * RUN / V;  // of V columns, which a thread stores at a time

// Transposes the square that the traders hold.
template <class Word> DEV void trade(Word (&words)[TRADERS]) {
  UNROLL for (int distance = 1; distance < TRADERS; distance *= 2)
    UNROLL for (int i = 0; i < TRADERS; i++) {
      if (i & distance) continue;
      const bool upper = threadIdx.x & distance;
      const Word got = __shfl_xor_sync(~0u, upper ? words[i] : words[i + distance], distance);
      words[i] = upper ? got : words[i], words[i + distance] = upper ? words[i + distance] : got;
    }
}

// One of a thread's two rows.
struct ResultRow {
  const Args& a;
  const Place& at;
  const f32 (&out)[V_TILES * 4];
  int half;
  f32 scale;

  DEV bool exists() const { return at.warp_row + threadIdx.x % 32 / 4 + 8 * half < at.rows; }
  DEV bool is_suspect() const { return HIDES && scale != scale; }
  DEV int within(int piece) const { return piece * V / RUN * 4 * RUN + piece * V % RUN + (int)threadIdx.x % TRADERS * 8 + (int)threadIdx.x % 4 / TRADERS * RUN; }
  DEV bool is_inside(int piece) const { return (COLUMNS == RUNS * 4 * RUN || within(piece) < COLUMNS) && (SLABS * COLUMNS == WIDTH || at.first_column + within(piece) < WIDTH); }

  // The thread's j-th result of those that it trades for a run.
  DEV f32 own(int run, int j) const {
    const int n = run * TRADERS + j / 2;
    return n < V_TILES ? out[4 * n + 2 * half + j % 2] * scale : 0;
  }

  DEV Pack<Stored, V> finished(idx row, int piece) const {
    Pack<f32, V> results;
#if ROUNDS_FIRST  // which halves the trade
    UNROLL for (int j = 0; j < V; j++) results.at[j] = own(piece, j);
    auto pairs = op_Bitcast<Pack<u32, TRADERS>>(epilogue(a, 0, 0, 0, true, results));
    trade(pairs.at);
    return op_Bitcast<Pack<Stored, V>>(pairs);
#else
    UNROLL for (int j = 0; j < (V > 1 ? 2 : 1); j++) {
      f32 words[TRADERS];
      UNROLL for (int i = 0; i < TRADERS; i++) words[i] = own(piece * V / RUN, piece * V % RUN + 2 * i + j);
      trade(words);
      UNROLL for (int i = 0; i < TRADERS; i++) results.at[2 * i + j] = words[i];
    }
    // Positions are clamped rather than under branches, so that the loads of a few pieces are in flight together.
    return epilogue(a, row, at.first_column + (is_inside(piece) ? within(piece) : 0), 0, exists() && is_inside(piece) && !is_suspect(), results);
#endif
  }

  DEV void store_all() const {
    const idx row = at.own(a, half).result_row(a);
    UNROLL for (int first = 0; first < PIECES; first += 4) {
      Pack<Stored, V> values[4];
      UNROLL for (int piece = first; piece < first + 4 && piece < PIECES; piece++) values[piece - first] = finished(row, piece);
      UNROLL for (int piece = first; piece < first + 4 && piece < PIECES; piece++)
        if (exists() && is_inside(piece)) store(a, row, at.first_column + within(piece), values[piece - first]);
    }
  }

  DEV void mend_if_suspect() const {
    NO_UNROLL for (int piece = 0; is_suspect() && exists() && piece < PIECES; piece++) {
      const int column = at.first_column + within(piece);
      if (is_inside(piece)) store_result(a, at.own(a, half), column, attend_plainly(a, at.own(a, half), column));
    }
  }
};

DEV void store_results(const Args& a, const Place& at, const f32 (&out)[V_TILES * 4], const f32 (&totals)[2]) {
  // A NaN anywhere in a row spoils its scale, which makes it suspect. So may an infinity.
  const auto scale = [&](int half) {
    f32 probes[2] = {};
    UNROLL for (int n = 0; HIDES && n < V_TILES; n++) probes[n % 2] = fmaf(out[4 * n + 2 * half], out[4 * n + 2 * half + 1], probes[n % 2]);
    const f32 probe = probes[0] + probes[1];
    return reciprocal<MODE == SPLIT>(a, across_lanes<4>(probe == probe ? totals[half] : probe, Plus()));
  };
  const f32 scales[2] = {scale(0), scale(1)};
  UNROLL for (int half = 0; half < 2; half++) ResultRow{a, at, out, half, scales[half]}.store_all();
  if (!HIDES || scales[0] == scales[0] && scales[1] == scales[1]) return;
  NO_UNROLL for (int half = 0; half < 2; half++) ResultRow{a, at, out, half, half ? scales[1] : scales[0]}.mend_if_suspect();
}
