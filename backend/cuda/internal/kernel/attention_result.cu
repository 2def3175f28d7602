// Stores a warp's 16 rows of attention's result. They pass through its part of shared memory, so that each thread stores runs of V neighbours.

constexpr int RESULT_PITCH = V_TILES * 8 + 4, RESULT_RUNS = (COLUMNS / V + 3) / 4;  // the pitch is in words

struct Results {
  const Args& a;
  const Place& at;
  const f32 (&out)[V_TILES * 4];
  f32 scales[2];

  DEV f32 scaled(int i) const { return out[i] * scales[i / 2 % 2]; }
  DEV int within(int run) const { return (4 * run + (int)threadIdx.x % 4) * V; }
  DEV bool is_inside(int run) const { return (COLUMNS % (4 * V) == 0 || within(run) < COLUMNS) && (SLABS * COLUMNS == WIDTH || at.first_column + within(run) < WIDTH); }
  DEV bool exists(int half) const { return at.warp_row + threadIdx.x % 32 / 4 + 8 * half < at.rows; }
  DEV bool is_suspect(int half) const { return HIDES && (half ? scales[1] != scales[1] : scales[0] != scales[0]); }

#if ROUNDS_FIRST
  // All rows at once, after their epilogue: a third of the traffic in shared memory, which the tensor cores need.
  // Neighbouring rows lie four apart, so that neither the writes nor the reads meet in a bank.
  DEV void store_all(u8* shared) const {
    const u32 row = threadIdx.x / 4;
    u32* mine = (u32*)shared + (row / 8 * 8 + row % 8 / 2 + row % 2 * 4) * RESULT_PITCH;
    __syncwarp();
    UNROLL for (int n = 0; n < V_TILES; n += 2) {
      Pack<f32, 8> results;
      UNROLL for (int j = 0; j < 8; j++) results.at[j] = scaled(4 * n + j);
      const auto pairs = op_Bitcast<Pack<u32, 4>>(epilogue(a, 0, 0, 0, true, results));
      UNROLL for (int j = 0; j < 4; j++) mine[(j % 2 * V_TILES + n + j / 2) * 4 + threadIdx.x % 4] = pairs.at[j];
    }
    __syncwarp();
    UNROLL for (int half = 0; half < 2; half++) {
      Pack<u32, 4> runs[RESULT_RUNS];
      UNROLL for (int run = 0; run < RESULT_RUNS; run++) runs[run] = *(const Pack<u32, 4>*)(mine + half * V_TILES * 4 + (is_inside(run) ? within(run) / 2 : 0));
      const idx row = at.own(a, half).result_row(a);
      UNROLL for (int run = 0; run < RESULT_RUNS; run++)
        if (exists(half) && is_inside(run)) store(a, row, at.first_column + within(run), op_Bitcast<Pack<Stored, 8>>(runs[run]));
    }
  }
#else
  // Eight rows at a time, before their epilogue.
  DEV void store_all(u8* shared) const {
    f32* mine = (f32*)shared + threadIdx.x / 4 * RESULT_PITCH;
    UNROLL for (int half = 0; half < 2; half++) {
      __syncwarp();
      UNROLL for (int n = 0; n < V_TILES; n++) *(Pack<f32, 2>*)(mine + 8 * n + threadIdx.x % 4 * 2) = {{scaled(4 * n + 2 * half), scaled(4 * n + 2 * half + 1)}};
      __syncwarp();
      const idx row = at.own(a, half).result_row(a);
      // Positions are clamped rather than under branches, so that the loads of a few runs are in flight together.
      UNROLL for (int first = 0; first < RESULT_RUNS; first += 4) {
        Pack<Stored, V> values[4];
        UNROLL for (int run = first; run < first + 4 && run < RESULT_RUNS; run++) {
          const int from = is_inside(run) ? within(run) : 0;
          values[run - first] = epilogue(a, row, at.first_column + from, 0, exists(half) && is_inside(run) && !is_suspect(half), *(const Pack<f32, V>*)(mine + from));
        }
        UNROLL for (int run = first; run < first + 4 && run < RESULT_RUNS; run++)
          if (exists(half) && is_inside(run)) store(a, row, at.first_column + within(run), values[run - first]);
      }
    }
  }
#endif

  // Whole rows are done again, which takes few registers, and gives the same bits whichever way they were stored.
  DEV void mend_suspects() const {
    NO_UNROLL for (int i = 0; i < 2 * RESULT_RUNS && (is_suspect(0) || is_suspect(1)); i++) {
      const int half = i % 2, column = at.first_column + within(i / 2);
      if (is_suspect(half) && exists(half) && is_inside(i / 2)) store_result(a, at.own(a, half), column, attend_plainly(a, at.own(a, half), column));
    }
  }
};

DEV void store_results(const Args& a, const Place& at, const f32 (&out)[V_TILES * 4], const f32 (&totals)[2], u8* shared) {
  // A NaN anywhere in a row spoils its scale. So may an infinity, which is then found the slow way.
  const auto scale = [&](int half) {
    f32 probes[2] = {};
    UNROLL for (int n = 0; HIDES && n < V_TILES; n++) probes[n % 2] = fmaf(out[4 * n + 2 * half], out[4 * n + 2 * half + 1], probes[n % 2]);
    const f32 probe = probes[0] + probes[1];
    return reciprocal<MODE == SPLIT>(a, across_lanes<4>(probe == probe ? totals[half] : probe, Plus()));
  };
  const Results results{a, at, out, {scale(0), scale(1)}};
  results.store_all(shared);
  results.mend_suspects();
}
