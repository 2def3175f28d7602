// One time step of a recurrent layer. A block takes 8 hidden units of 16 sequences, with all of their
// gates, and its warps share the depth. The first turn only puts the initial states in place.

constexpr int WARPS = THREADS / 32, PER_COPY = 16 / sizeof(T), STEPS = DEPTH / (4 * PER_COPY), HELD = 2;
#define OWN(name) (direction ? name##_1 : name##_0)

KERNEL void __launch_bounds__(THREADS, 2) run(const __grid_constant__ Args a) {
  __shared__ f32 parts[WARPS][GATES][16][8];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const u32 tiles = (BATCH + 15) / 16, direction = blockIdx.x / (DEPTH / 8) / tiles;
  const idx first_unit = blockIdx.x % (DEPTH / 8) * 8, first_row = blockIdx.x / (DEPTH / 8) % tiles * 16;
  const idx row = first_row + threadIdx.x / 8, unit = first_unit + threadIdx.x % 8, time = OWN(BACKWARD) ? TIME - a.turn : a.turn - 1;
  const bool owner = threadIdx.x < 128 && row < BATCH, real = owner && unit < HIDDEN;
  f32* const results = OUTPUT + (direction * (TIME + STATES) * BATCH + row) * HIDDEN + unit;
  const auto state = [&](int which) -> f32& { return results[(TIME + which) * BATCH * HIDDEN]; };
  const auto echo = [&](idx turn, idx of) { return ECHO + ((direction * 2 + turn % 2) * BATCH + of) * DEPTH; };
  if (a.turn == 0) {
    await_predecessor();
    UNROLL for (int which = 0; which < STATES && real; which++) state(which) = OWN(STATE)[(which * BATCH + row) * HIDDEN + unit];
    if (owner) echo(0, row)[unit] = op_Cast<T>(real ? state(0) : 0.0f);
    return;
  }

  // All but the states were ready before the first turn, so they load while the turn before this finishes.
  const T* line = OWN(WEIGHTS) + min(first_unit + lane / 4, HIDDEN - 1) * DEPTH + lane % 4 * PER_COPY;
  Pack<u32, 4> weights[HELD][GATES];
  const auto fetch = [&](int i, int step) {
    UNROLL for (int gate = 0; gate < GATES && step < STEPS; gate++) weights[i][gate] = *(const Pack<u32, 4>*)(line + gate * HIDDEN * DEPTH + step * 4 * PER_COPY);
  };
  UNROLL for (int i = 0; i < HELD; i++) fetch(i, warp + i * WARPS);
  f32 given[GATES], own[GATES];
  UNROLL for (int gate = 0; gate < GATES && real; gate++)
    given[gate] = OWN(PROJECTED)[time * OWN(TIME_STRIDE) + row * OWN(ROW_STRIDE) + gate * HIDDEN + unit], own[gate] = OWN(BIAS)[gate * HIDDEN + unit];
  const bool running = real && time < OWN(LENGTHS)[row];
  await_predecessor();

  f32 carried = real ? state(STATES - 1) : 0, hidden = real ? state(0) : 0, sums[GATES][4] = {};
  const auto inputs = [&](int half, int step) {
    const idx of = first_row + lane / 4 + 8 * half;
    return of < BATCH ? *(const Pack<u32, 4>*)(echo(a.turn - 1, of) + (step * 4 + lane % 4) * PER_COPY) : Pack<u32, 4>{};
  };
  for (int first = warp; first < STEPS; first += HELD * WARPS) {
    UNROLL for (int i = 0; i < HELD; i++) {
      const int step = first + i * WARPS;
      if (step >= STEPS) break;
      const Pack<u32, 4> upper = inputs(0, step), lower = inputs(1, step);
      UNROLL for (int w = 0; w < 4; w += 2) {
        Fragment x = {{upper.at[w], lower.at[w], upper.at[w + 1], lower.at[w + 1]}};
        x.prepare();
        UNROLL for (int gate = 0; gate < GATES; gate++) multiply_stored(sums[gate], x, weights[i][gate].at[w], weights[i][gate].at[w + 1]);
      }
      fetch(i, step + HELD * WARPS);
    }
  }
  UNROLL for (int i = 0; i < 4 * GATES; i++) parts[warp][i / 4][lane / 4 + i % 4 / 2 * 8][lane % 4 * 2 + i % 2] = sums[i / 4][i % 4];
  __syncthreads();
  if (running) {
    UNROLL for (int i = 0; i < WARPS * GATES; i++) own[i % GATES] += parts[i / GATES][i % GATES][threadIdx.x / 8][threadIdx.x % 8];
    const auto gate = [&](int position) { return given[position] + own[position]; };
#if defined LSTM
    state(1) = carried = op_Sigmoid(gate(GATE_1)) * carried + op_Sigmoid(gate(GATE_0)) * tanhf(gate(GATE_2));
    hidden = op_Sigmoid(gate(GATE_3)) * tanhf(carried);
#elif defined GRU
    const f32 fresh = tanhf(given[GATE_2] + op_Sigmoid(gate(GATE_0)) * own[GATE_2]);
    hidden = fresh + op_Sigmoid(gate(GATE_1)) * (hidden - fresh);
#elif defined TANH
    hidden = tanhf(gate(0));
#else
    hidden = op_Max(gate(0), 0.0f);
#endif
    state(0) = hidden;
  }
  if (owner) echo(a.turn, row)[unit] = op_Cast<T>(hidden);
  if (real) results[time * BATCH * HIDDEN] = running ? hidden : 0;
}
