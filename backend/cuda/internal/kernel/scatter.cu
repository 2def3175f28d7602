// The phases of a scatter, which has the result of applying its updates in order, and no floating-point atomics.

typedef Pack<T, V> Run;

// A position in a tensor of [OUTER, some length, INNER].
struct Spot {
  idx outer, k, inner;
  DEV Spot(idx i, idx length, idx inners) : outer((uidx)i / (uidx)inners / (uidx)length), k((uidx)i / (uidx)inners % (uidx)length), inner((uidx)i % (uidx)inners) {}
  DEV idx in_index(const Args& a, idx length, idx at) const { return ((OUTER_SHARED ? 0 : outer) * length + at) * INDEX_INNER + (INNER_SHARED ? 0 : inner); }
  DEV idx target(const Args& a, idx at) const { return INDEX[in_index(a, COUNT, at)]; }
  DEV Run update(const Args& a, idx at) const {
    const uidx i = (outer * COUNT + at) * INNER + inner;
#ifdef UPDATES
    return *(const Run*)(UPDATES + i);
#else
    return prologue(a, i / (uidx)COLUMNS, i % (uidx)COLUMNS, 0, true, {});
#endif
  }
  DEV Run& result(const Args& a, idx target) const { return *(Run*)(OUTPUT + (outer * LENGTH + target) * INNER + inner); }
};

DEV T as_it_is(const Args&, T x, idx) { return x; }

#ifdef PEAKS
// Floats as whole numbers of a unit, which is as small as lets COUNT of their target's largest fit in 63 bits.
// Where that peak is not finite, the two halves of a sum count the infinities of each sign, and NaN as both.
constexpr u32 NOT_FINITE = 0x7f800000;
DEV u32 magnitude(const Args&, f32 x, idx) { return __float_as_uint(x) & ~0u >> 1; }
DEV i64 unit_exponent(const Args& a, u32 peak) { return (i64)(peak >> 23) - 126 + (op_Bitcast<i64>((f64)COUNT) >> 52) - 1022 - 62; }
DEV f64 two_to_the(i64 exponent) { return op_Bitcast<f64>(1023 + exponent << 52); }
DEV u64 to_fixed(const Args& a, f32 x, idx place) {
  const u32 peak = PEAKS[place];
  return peak < NOT_FINITE ? __double2ll_rz(rint(x * two_to_the(-unit_exponent(a, peak)))) : !(x < INFINITE) | (u64)!(x > -INFINITE) << 32;
}
DEV f64 from_fixed(const Args& a, idx place) {
  const u64 sum = SUMS[place];
  return PEAKS[place] < NOT_FINITE ? (i64)sum * two_to_the(unit_exponent(a, PEAKS[place])) : ((u32)sum ? INFINITE : 0) - (sum >> 32 ? INFINITE : 0);
}
#endif

#ifdef COMBINE
DEV Run combined(Run x, const Run& y) {
  UNROLL for (int j = 0; j < V; j++) x.at[j] = COMBINE(x.at[j], y.at[j]);
  return x;
}
#endif

#ifdef LINES
// A line's updates in the order of their targets. A tail is what a run has in a piece that it did not start in.
// Each level after the first adds PIECE tails of the level before into the first of them, so a long run is a tree.
struct Sorted : Spot {
  using Spot::Spot;
  DEV idx line(const Args& a) const { return (OUTER_SHARED ? 0 : outer) * INDEX_INNER + (INNER_SHARED ? 0 : inner); }
#ifdef ORDER
  DEV idx source(const Args& a, idx at) const { return ORDER[line(a) * COUNT + at]; }
#else
  DEV idx source(const Args& a, idx at) const { return at; }
#endif
  DEV idx target_at(const Args& a, i64 at) const { return at >= 0 && at < COUNT ? LINES[line(a) * COUNT + source(a, at)] : -1; }
  // Where a target's run begins and ends. Nothing writes this for a target that has none.
  DEV Pack<u32, 2>& run(const Args& a, idx target) const { return ((Pack<u32, 2>*)RUNS)[line(a) * LENGTH + target]; }
  DEV Run& tail(const Args& a, idx piece) const { return *(Run*)(TAILS + (outer * PIECES + piece) * INNER + inner); }
  // Folds a run from a position to its end, or to the end of the piece.
  DEV Run fold(const Args& a, Run total, idx from, idx end) const {
    end = min(end, (from / PIECE + 1) * PIECE);
    for (; from < end; from += 8) {
      Run updates[8];
      UNROLL for (int j = 0; j < 8; j++) updates[j] = update(a, source(a, min(from + j, end - 1)));
      UNROLL for (int j = 0; j < 8; j++) if (from + j < end) total = combined(total, updates[j]);
    }
    return total;
  }
  DEV Run fold_tails(const Args& a, Run total, idx from, idx end, idx step) const {
    for (; from < end; from += 8 * step) {
      Run tails[8];
      UNROLL for (int j = 0; j < 8; j++) tails[j] = tail(a, from + j * step < end ? from + j * step : from);
      UNROLL for (int j = 0; j < 8; j++) if (from + j * step < end) total = combined(total, tails[j]);
    }
    return total;
  }
};
#endif

DEV void work(const Args& a, u32 block) {
  const idx i = (idx)block * THREADS + threadIdx.x;
#if defined CLAIM
  // The first turn clears the claims, and the second claims each target for its last update.
  const Spot at(i, COUNT, INDEX_INNER);
  if (at.outer >= INDEX_OUTER) return;
  u64* claim = CLAIMS + at.in_index(a, LENGTH, at.target(a, at.k));
  a.turn == 0 ? atomicExch(claim, 0ull) : atomicMax(claim, (u64)at.k);
#elif defined REPLACE
  const Spot at(i * V, COUNT, INNER);
  if (at.outer >= OUTER) return;
  const idx target = at.target(a, at.k);
  const Run update = at.update(a, at.k);
#ifdef CLAIMS
  const bool last = CLAIMS[at.in_index(a, LENGTH, target)] == (u64)at.k;
#else
  bool last = true;
  for (idx later = at.k + 1; later < COUNT; later++) last &= at.target(a, later) != target;
#endif
  if (last) at.result(a, target) = update;
#elif defined ATOMIC
  // Few targets, as in a histogram, would make all threads wait for one another: each block gathers its own first.
  // Shared memory adds only 32 bits at once, so a long sum has two words there. Without room, the high one goes to the output.
  constexpr bool SPLIT = sizeof(Own) < sizeof(Atom);
  __shared__ Own own[ROOM];
  const idx targets = OUTER * LENGTH * INNER, few = targets <= ROOM ? targets : 0, highs = SPLIT && few <= ROOM / 2 ? few : 0;
  for (int j = threadIdx.x; j < few + highs; j += THREADS) own[j] = literal<Own>(IDENTITY);
  __syncthreads();
  for (idx first = (idx)block * EACH * THREADS; first < OUTER * COUNT * INNER; first += BLOCKS * EACH * THREADS) {
    idx places[EACH];
    Atom terms[EACH];
    UNROLL for (int j = 0; j < EACH; j++) {
      const Spot at(min(first + j * THREADS + (idx)threadIdx.x, OUTER * COUNT * INNER - 1), COUNT, INNER);
      places[j] = (at.outer * LENGTH + at.target(a, at.k)) * INNER + at.inner, terms[j] = TERM(a, at.update(a, at.k).at[0], places[j]);
    }
    UNROLL for (int j = EACH - 1; j >= 0; j--) {
      if (first + j * THREADS + (idx)threadIdx.x >= OUTER * COUNT * INNER) continue;
      if (j > 0 && places[j] == places[j - 1]) {
        terms[j - 1] = COMBINE(terms[j - 1], terms[j]);
        continue;
      }
      if (few) {
        const Own before = MERGE(own + places[j], (Own)terms[j]);
        if (!SPLIT || (terms[j] = terms[j] + before & ~(Atom)~0u) == 0) continue;
      }
      highs ? MERGE(own + few + places[j], (Own)((u64)terms[j] >> 32)) : MERGE((Atom*)TOTALS + places[j], terms[j]);
    }
  }
  __syncthreads();
  for (int j = threadIdx.x; j < few; j += THREADS)
    if (const Atom total = own[j] | (highs ? (u64)own[few + j] << 32 : 0); total != literal<Atom>(IDENTITY)) MERGE((Atom*)TOTALS + j, total);
#elif defined CLEAR_FIXED
  if (i < OUTER * LENGTH * INNER) PEAKS[i] = SUMS[i] = 0;
#elif defined ADD_FIXED
  if (i < OUTER * LENGTH * INNER && PEAKS[i] != 0) OUTPUT[i] = OUTPUT[i] + from_fixed(a, i);
#elif defined WALK
  // Several targets are read at once, so one that repeats among them takes its value from the update before.
  constexpr int AT_ONCE = 8;
  const Spot at(i * V, 1, INNER);
  for (idx first = 0; first < COUNT && at.outer < OUTER; first += AT_ONCE) {
    idx targets[AT_ONCE];
    Run updates[AT_ONCE], results[AT_ONCE];
    UNROLL for (int j = 0; j < AT_ONCE; j++)
      if (first + j < COUNT) targets[j] = at.target(a, first + j), updates[j] = at.update(a, first + j), results[j] = at.result(a, targets[j]);
    UNROLL for (int j = 0; j < AT_ONCE; j++) {
      if (first + j >= COUNT) break;
      UNROLL for (int before = 0; before < j; before++) if (targets[before] == targets[j]) results[j] = results[before];
      at.result(a, targets[j]) = results[j] = combined(results[j], updates[j]);
    }
  }
#elif defined FIND_RUNS
  const Sorted at(i, COUNT, INDEX_INNER);
  if (at.outer >= INDEX_OUTER) return;
  const idx before = at.target_at(a, at.k - 1), target = at.target_at(a, at.k), after = at.target_at(a, at.k + 1);
  if (target != before) at.run(a, target).at[0] = at.k;
  if (target != after) at.run(a, target).at[1] = at.k + 1;
#elif defined FOLD_TAILS
  const Sorted at(i * V, PIECES, INNER);
  const idx span = (idx)1 << PIECE_BITS * a.turn;
  if (at.outer >= OUTER || (at.k & span - 1) != 0) return;
  Run nothing;
  UNROLL for (int j = 0; j < V; j++) nothing.at[j] = literal<T>(IDENTITY);
  const Pack<u32, 2> run = at.run(a, at.target_at(a, at.k * PIECE));
  if (run.at[0] >= at.k * PIECE) return;
  const idx end = (run.at[1] + PIECE - 1) / PIECE;
  at.tail(a, at.k) = a.turn == 0 ? at.fold(a, nothing, at.k * PIECE, run.at[1]) : at.fold_tails(a, nothing, at.k, min(end, at.k + span), span / PIECE);
#else
  const Sorted at(i * V, LENGTH, INNER);
  if (at.outer >= OUTER) return;
  const Pack<u32, 2> run = at.run(a, at.k);
  if (at.target_at(a, run.at[0]) != at.k) return;
  Run total = at.fold(a, at.result(a, at.k), run.at[0], run.at[1]);
  idx piece = run.at[0] / PIECE + 1;
  for (idx end = (run.at[1] + PIECE - 1) / PIECE, span = 1, level = 1; piece < end; span *= PIECE, level++) {
    const idx stop = level == LEVELS ? end : min(end, piece + span * PIECE - 1 & -span * PIECE);
    total = at.fold_tails(a, total, piece, stop, span), piece = stop;
  }
  at.result(a, at.k) = total;
#endif
}
