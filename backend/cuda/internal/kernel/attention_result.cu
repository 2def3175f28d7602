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

  // Eight rows at a time, before their epilogue.
  DEV void store_wide(u8* shared) const {
    f32* mine = (f32*)shared + threadIdx.x / 4 * RESULT_PITCH;
    u64 suspects[2] = {};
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
          const Pack<f32, V> results = *(const Pack<f32, V>*)(mine + from);
          const bool live = exists(half) && is_inside(run), suspect = live && is_suspect(results);
          suspects[half] |= (u64)suspect << run;
          values[run - first] = epilogue(a, row, at.first_column + from, 0, live && !suspect, results);
        }
        UNROLL for (int run = first; run < first + 4 && run < RESULT_RUNS; run++)
          if (exists(half) && is_inside(run)) store(a, row, at.first_column + within(run), values[run - first]);
      }
    }
    NO_UNROLL while (HIDES && (suspects[0] | suspects[1]) != 0) {
      const int half = suspects[0] == 0, run = 63 - __clzll(half ? suspects[1] : suspects[0]);
      store_result(a, at.own(a, half), at.first_column + within(run), attend_plainly(a, at.own(a, half), at.first_column + within(run)));
      suspects[0] ^= (u64)!half << run, suspects[1] ^= (u64)half << run;
    }
  }

#if ROUNDS_FIRST
  // True if the warp has a NaN, and perhaps if it has an infinity.
  DEV bool may_be_suspect() const {
    f32 probes[4] = {};
    UNROLL for (int i = 0; i < V_TILES * 2; i++) probes[i % 4] = fmaf(out[2 * i], out[2 * i + 1], probes[i % 4]);
    const auto spoilt = [&](int half) { return exists(half) ? (probes[half] + probes[half + 2]) * scales[half] : 0; };
    const f32 both = spoilt(0) + spoilt(1);
    return __ballot_sync(~0u, both != both);
  }

  // All rows at once, after their epilogue: a third of the traffic in shared memory, which the tensor cores need.
  // Neighbouring rows lie four apart, so that neither the writes nor the reads meet in a bank.
  DEV void store_narrow(u8* shared) const {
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
#endif
};

DEV void store_results(const Args& a, const Place& at, const f32 (&out)[V_TILES * 4], const f32 (&totals)[2], u8* shared) {
  const auto scale = [&](int half) { return reciprocal<MODE == SPLIT>(a, across_lanes<4>(totals[half], Plus())); };
  const Results results{a, at, out, {scale(0), scale(1)}};
#if ROUNDS_FIRST
  if (!HIDES || !results.may_be_suspect()) return results.store_narrow(shared);
#endif
  results.store_wide(shared);
}
