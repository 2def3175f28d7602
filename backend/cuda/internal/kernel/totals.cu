// The sum and the sum of squares of a row, or of a part of it.
//
// They are added in one order, whichever kernel does it. A quad of threads takes each 32 columns, a thread
// its runs of 16 bytes. Every fourth of those parts is added in turn, and then the four sums.
struct alignas(8) Totals {
  f32 sum = 0, squares = 0;
  template <class Element, int N> DEV void add(const Pack<Element, N>& run) {
    UNROLL for (int j = 0; j < N; j++) sum += widen(run.at[j]), squares = fmaf(widen(run.at[j]), widen(run.at[j]), squares);
  }
  DEV void add(const Totals& more) { sum += more.sum, squares += more.squares; }
  DEV void add_lane(int distance) { add({__shfl_xor_sync(~0u, sum, distance), __shfl_xor_sync(~0u, squares, distance)}); }
};
