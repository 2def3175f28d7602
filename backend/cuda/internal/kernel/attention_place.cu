// Which keys a query sees, and the plain way to attend to them.
//
// With FOLDED, the queries of all heads that share their keys are the rows of one tile, and the warps
// of SPLITS blocks take that head's tiles of keys in turn. That is how few queries fill the GPU.

constexpr f32 LOG2E = 1.44269504088896340736f;
// A positive scale keeps the scores' order, so it can wait for the multiplication that the exponent needs anyway.
DEV f32 to_exponent() { return SCALE_LATE ? literal<f32>(SCALE) * LOG2E : LOG2E; }

// A dot product's score. Without EXACT, the error of a capped one is a part in 4 million of the cap.
template <bool EXACT> DEV f32 score_of(f32 dot, f32 bias) {
#ifdef CAP
  const f32 cap = literal<f32>(CAP), steepness = literal<f32>(SCALE) / cap;
  if (EXACT) return fmaf(tanhf(dot * steepness), cap, bias);
  return fmaf(reciprocal_fast(exp2_fast(dot * (2 * LOG2E * steepness)) + 1), -2 * cap, cap + bias);
#else
  return fmaf(dot, literal<f32>(SCALE), bias);
#endif
}

// With STARTS the sequences lie end to end, and may be shorter than QUERIES. A Survey has written the
// starts, so no kernel that still runs does. They are clamped, since tuning gives any.
struct Sequence {
#ifdef STARTS
  idx shift, length;  // shift is how far it lies from where it would if none were shorter
  DEV void find(const Args& a, idx batch) {
    if (shift = 0, length = QUERIES; TOKENS == BATCH * QUERIES) return;
    const idx start = min((uidx)STARTS[batch], (uidx)TOKENS);
    shift = start - batch * QUERIES, length = min((uidx)STARTS[batch + 1] - (uidx)start, (uidx)min(QUERIES, TOKENS - start));
  }
  DEV idx queries(const Args& a) const { return length; }
  DEV idx cut(idx end) const { return min(end, length); }
#else
  static constexpr idx shift = 0;
  DEV void find(const Args& a, idx batch) {}
  DEV idx queries(const Args& a) const { return QUERIES; }
  DEV idx cut(idx end) const { return end; }
#endif
};

struct Query {
  idx batch, head, number;
  Sequence in;
  DEV idx key_head(const Args& a) const { return (uidx)head / (uidx)GROUP; }  // signed, as a stride may be negative
  DEV const T* q(const Args& a) const { return Q + batch * Q_BATCH_STRIDE + head * Q_HEAD_STRIDE + (in.shift + number) * Q_ROW_STRIDE; }
  DEV const T* k(const Args& a) const { return K + batch * K_BATCH_STRIDE + key_head(a) * K_HEAD_STRIDE + in.shift * K_ROW_STRIDE; }
  DEV const T* v(const Args& a) const { return VALUES + batch * VALUES_BATCH_STRIDE + key_head(a) * VALUES_HEAD_STRIDE + in.shift * VALUES_ROW_STRIDE; }
  DEV idx result_row(const Args& a) const { return (batch * QUERIES + in.shift + number) * HEADS + head; }
  // The band of keys that it may see.
  DEV idx first(const Args& a) const { return WINDOW ? number + OFFSET + 1 - WINDOW : 0; }
  DEV idx end(const Args& a) const { return in.cut(CAUSAL ? number + OFFSET + 1 : KEYS); }
#ifdef BIAS
  DEV const f32* bias_row(const Args& a) const { return BIAS + (batch * BIAS_BATCH_STRIDE + head * BIAS_HEAD_STRIDE + number * BIAS_ROW_STRIDE); }
  DEV f32 bias(const Args& a, idx key) const { return bias_row(a)[key * BIAS_KEY_STRIDE]; }
#else
  DEV f32 bias(const Args& a, idx key) const { return 0; }
#endif
#ifdef MASK
  DEV const bool* mask(const Args& a, idx key) const { return MASK + (batch * MASK_BATCH_STRIDE + head * MASK_HEAD_STRIDE + number * MASK_ROW_STRIDE + key * MASK_KEY_STRIDE); }
  DEV bool sees(const Args& a, idx key) const { return *mask(a, key); }
  // Whether it sees one of the 16 keys from this one on.
  DEV bool sees_any(const Args& a, idx key) const {
    const bool* from = mask(a, key);
    if (MASK_KEY_STRIDE == 1 && key + 16 <= KEYS && (u64)from % 16 == 0) {
      const Pack<u32, 4> bytes = *(const Pack<u32, 4>*)from;
      return bytes.at[0] | bytes.at[1] | bytes.at[2] | bytes.at[3];
    }
    bool any = false;
    UNROLL for (int j = 0; j < 16; j++) any |= key + j < KEYS && from[j * MASK_KEY_STRIDE];
    return any;
  }
#else
  DEV bool sees(const Args& a, idx key) const { return true; }
#endif
};

template <bool EXACT = true> DEV f32 reciprocal(const Args& a, f32 total) {
  return total == 0 && (ZERO_IF_BLIND || KEYS == 0) ? 0 : EXACT ? 1 / total : reciprocal_fast(total);
}

// Attends term by term, for V columns of one query's result.
DEV Pack<f32, V> attend_plainly(const Args& a, const Query& query, idx column) {
  Pack<f32, V> out = {};
  f32 largest = -INFINITE, total = 0;
  NO_UNROLL for (idx key = max(query.first(a), (idx)0); key < min(query.end(a), KEYS) && total == total; key++) {
    f32 score = query.sees(a, key) ? query.bias(a, key) : literal<f32>(MASKED_SCORE), dot = 0;
    if (score == -INFINITE) continue;
    if (query.sees(a, key)) {
      NO_UNROLL for (int d = 0; d < DEPTH; d++) dot = fmaf(widen(query.q(a)[d]), widen(query.k(a)[key * K_ROW_STRIDE + d]), dot);
      score = score_of<true>(dot, score);
    }
    const f32 top = fmaxf(largest, score), decay = exp2_fast((largest - top) * LOG2E), weight = exp2_fast((score - top) * LOG2E);
    largest = top, total = fmaf(total, decay, weight);
    UNROLL for (int j = 0; j < V; j++)
      out.at[j] = (decay == 0 ? 0 : out.at[j] * decay) + (weight == 0 ? 0 : weight * widen(query.v(a)[key * VALUES_ROW_STRIDE + column + j]));
  }
  UNROLL for (int j = 0; j < V; j++) out.at[j] *= reciprocal(a, total);
  return out;
}

// Tensor cores multiply a hidden value by 0, so a NaN may have come from a key that must not reach the result.
DEV bool is_suspect(const Pack<f32, V>& out) {
  bool any = false;
  UNROLL for (int j = 0; j < V; j++) any |= out.at[j] != out.at[j];
  return HIDES && any;
}

DEV void store_result(const Args& a, const Query& query, idx column, const Pack<f32, V>& out) {
  store(a, query.result_row(a), column, epilogue(a, query.result_row(a), column, 0, true, out));
}

// What some of the keys give for V columns of a result. In memory a row's sums are followed by the other two numbers.
struct Finding {
  Pack<f32, V> out = {};
  f32 largest = -INFINITE, total = 0;
  static DEV Finding at(const f32* row, int column, int width) { return {*(const Pack<f32, V>*)(row + column), row[width], row[width + 1]}; }
  DEV void put(f32* row, int column) const {
    *(Pack<f32, V>*)(row + column) = out;
    if (column == 0) row[WIDTH] = largest, row[WIDTH + 1] = total;
  }
  // Adds one whose largest score is no larger.
  DEV void add(const Finding& more) {
    const f32 decay = largest == -INFINITE ? 1 : exp2_fast((more.largest - largest) * to_exponent());
    total = fmaf(more.total, decay, total);
    UNROLL for (int j = 0; j < V; j++) out.at[j] = fmaf(more.out.at[j], decay, out.at[j]);
  }
  DEV void conclude(const Args& a, const Query& query, idx column) {
    UNROLL for (int j = 0; j < V; j++) out.at[j] *= reciprocal(a, total);
    store_result(a, query, column, is_suspect(out) ? attend_plainly(a, query, column) : out);
  }
};
