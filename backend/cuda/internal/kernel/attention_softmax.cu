// The running softmax: what a warp keeps from one tile of keys to the next.

// What a thread knows of its two queries.
struct Progress {
  f32 out[V_TILES * 4] = {}, largest[2] = {-INFINITE, -INFINITE}, total[2] = {}, decay[2];

  // Turns a tile's scores into weights, whose scale fade then brings the results so far to.
  template <bool RAGGED, int N> DEV void weigh(const Args& a, const Place& at, idx first_key, f32 (&scores)[N], const Masking<N>& masking) {
    f32 top[2] = {largest[0], largest[1]};
    masking.apply(scores);
    if (RAGGED || CAUSAL) hide_out_of_band(a, at, first_key, scores);
    UNROLL for (int i = 0; i < N; i++) top[i / 2 % 2] = fmaxf(top[i / 2 % 2], scores[i]);
    UNROLL for (int half = 0; half < 2; half++) {
      UNROLL for (int distance = 1; distance < 4; distance *= 2) top[half] = fmaxf(top[half], __shfl_xor_sync(~0u, top[half], distance));
      const f32 before = largest[half];
      largest[half] = top[half];
      if (top[half] == -INFINITE) top[half] = 0;  // all masked so far: the weights are 0, not NaN
      decay[half] = exp2_fast((before - top[half]) * to_exponent());
      total[half] *= decay[half];
    }
    // In 16 bits one fused instruction subtracts and scales, if rounding the scaled top moves no weight by more than 4e-5.
    const auto apart = [&](int half) { return MODE >= TF32 || fabsf(top[half]) * to_exponent() > 1024; };
    if (MODE >= TF32 || __ballot_sync(~0u, apart(0) || apart(1))) {
      UNROLL for (int i = 0; i < N; i++) scores[i] -= apart(i / 2 % 2) ? top[i / 2 % 2] : 0;
    }
    UNROLL for (int i = 0; i < N; i++) total[i / 2 % 2] += scores[i] = exp2_fast(fmaf(scores[i], to_exponent(), apart(i / 2 % 2) ? 0 : -top[i / 2 % 2] * to_exponent()));
  }
  DEV void forget_weights() { largest[0] = largest[1] = -INFINITE, total[0] = total[1] = 0; }
  DEV void fade() {
    UNROLL for (int i = 0; i < V_TILES * 4; i++) out[i] *= decay[i / 2 % 2];
  }
};

// The weights of PER_STEP keys as an operand. They stay in the thread that they are in, so with
// 32-bit values the keys must come in the order 0 2 4 6 1 3 5 7.
DEV Fragment as_operand(const f32* w) {
  Fragment f;
  UNROLL for (int i = 0; i < 4; i++) {
#if MODE == HALF
    f.high[i] = two_halves(w[2 * i], w[2 * i + 1]);
#elif MODE == BFLOAT
    f.high[i] = two_bfloats(w[2 * i], w[2 * i + 1]);
#else
    f.high[i] = __float_as_uint(w[i % 2 * 2 + i / 2]);
#endif
  }
  f.prepare<true>();  // a weight is at most 1, and a NaN reaches the result through the total
  return f;
}
