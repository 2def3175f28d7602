// What a product that normalizes its rows adds.

struct alignas(8) Moments {
  f32 center, scale;
  // A spread that the elements' own rounding could give counts as none, since scaling it up would
  // only bring out the rounding of the weights.
  static DEV Moments of(const Args& a, const Totals& row) {
    const f32 each = __frcp_rn(DEPTH), center = CENTERED ? row.sum * each : 0, variance = fmaf(-center, center, row.squares * each);
    return {center, variance < center * center * 0x1p-18f ? 0 : rsqrtf(variance + literal<f32>(EPSILON))};
  }
  DEV void keep(const Args& a, idx row) const {
#ifdef MOMENTS
    ((Moments*)MOMENTS)[row] = *this;
#endif
  }
};

// Turns sums into results. They are a RUN from each half of the columns in turn, or only one.
template <int RUN, int N> DEV void finish_norm(const Args& a, Pack<f32, N>& sums, f32 scale, idx column, idx columns) {
  UNROLL for (int part = 0; part < N / RUN; part++) {
#ifdef OFFSETS
    const Pack<f32, RUN> offsets = *(const Pack<f32, RUN>*)(OFFSETS + column + part * (columns / 2));
    UNROLL for (int j = 0; j < RUN; j++) sums.at[part * RUN + j] = fmaf(sums.at[part * RUN + j], scale * UNIT, offsets.at[j]);
#else
    UNROLL for (int j = 0; j < RUN; j++) sums.at[part * RUN + j] *= scale * UNIT;
#endif
  }
}
