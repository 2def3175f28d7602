// Attention without a mask, in 16 bits, for Hopper. The last warpgroup only feeds rings of queries, keys
// and values, through the tensor memory accelerator. Each of the others takes 64 queries, and weighs
// one tile's scores while the tensor cores mix the tile before. They also take turns to start products.
//
// The JOBS are dealt out among the blocks. A block's tiles are one stream, so the pipeline fills only once.

constexpr int GROUPS = QUERY_TILE / 64, K_PANELS = (K_STEPS + 3) / 4, V_PANELS = (V_TILES + 7) / 8, PANEL_BYTES = KEY_TILE * 128;
constexpr int Q_BYTES = K_PANELS * QUERY_TILE * 128, K_BYTES = K_PANELS * PANEL_BYTES, V_BYTES = V_PANELS * PANEL_BYTES;

// SLOTS buffers, each with a barrier for when it is full, and one for when it is empty.
template <int SLOTS, int PANELS, int ROWS> struct Ring {
  u32 base, barriers;
  DEV u32 at(u32 number) const { return base + number % SLOTS * PANELS * ROWS * 128; }
  DEV u32 full(u32 number) const { return barriers + number % SLOTS * 16; }
  DEV void await(u32 number) const { await_barrier(full(number), number / SLOTS % 2); }
  DEV void free(u32 number) const { release(full(number) + 8); }
  DEV void load(u32 number, Lines lines, int row, int head, int batch) const {
    await_barrier(full(number) + 8, number / SLOTS % 2 ^ 1);
    expect_bytes(full(number), PANELS * lines.count * 128);
    UNROLL for (int panel = 0; panel < PANELS; panel++)
      asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2];"
                   ::"r"(at(number) + panel * ROWS * 128), "l"(lines.map), "r"(full(number)), "r"(64 * panel), "r"(row), "r"(head), "r"(batch) : "memory");
  }
};

struct Rings {
  static constexpr int SLOTS = QUERY_SLOTS + 2 * STAGES, BYTES = QUERY_SLOTS * Q_BYTES + STAGES * (K_BYTES + V_BYTES);
  Ring<QUERY_SLOTS, K_PANELS, QUERY_TILE> queries;
  Ring<STAGES, K_PANELS, KEY_TILE> keys;
  Ring<STAGES, V_PANELS, KEY_TILE> values;
  DEV Rings(u32 base)
      : queries{base, base + BYTES}, keys{base + QUERY_SLOTS * Q_BYTES, queries.barriers + 16 * QUERY_SLOTS}, values{keys.base + STAGES * K_BYTES, keys.barriers + 16 * STAGES} {}
};

// A resident block's n-th job. Causal ones come from both ends of their list in turn, which pairs each long one with a short one.
DEV Place dealt(const Args& a, u32 n) {
  const u32 from_end = blockIdx.x + (CAUSAL ? n / 2 : n) * gridDim.x;
  return Place(a, CAUSAL && n % 2 ? JOBS - 1 - from_end : from_end, 1);
}

// A tile of the stream. Every job has one at least, even if its queries see no key.
struct Cursor {
  u32 jobs_before = 0, number = 0;
  Place at;
  idx key;
  DEV Cursor(const Args& a) : at(CAUSAL && gridDim.x == JOBS ? Place(a, blockIdx.x) : dealt(a, 0)), key(at.begin) {}
  DEV bool starts_job() const { return key == at.begin; }
  DEV bool ends_job() const { return key + KEY_TILE >= at.end; }
  DEV bool is_last(const Args& a) const { return ends_job() && blockIdx.x + (jobs_before + 1) * gridDim.x >= JOBS; }
  DEV void advance(const Args& a) {
    if (number++; !ends_job()) key += KEY_TILE;
    else at = dealt(a, ++jobs_before), key = at.begin;
  }
};

// The keys run one tile ahead of the values, unless they are so few that memory sets the pace. It does better with fewer loads in flight.
DEV void feed(const Args& a, const Rings& rings) {
  const int values = min(KEYS, (idx)KEY_TILE);  // what is left from another job may be NaN, so the last tile is filled
  const auto head = [&](const Cursor& tile) { return (uidx)tile.at.head / (uidx)GROUP; };
  const auto load_values = [&](const Cursor& tile) { rings.values.load(tile.number, {a.maps + 4, values}, tile.key, head(tile), tile.at.batch); };
  const auto load_queries = [&](const Cursor& tile) {
    if (tile.starts_job()) rings.queries.load(tile.jobs_before, lines_from(a.maps, QUERIES - tile.at.block_row, QUERY_TILE), tile.at.block_row, tile.at.head, tile.at.batch);
  };
  const bool values_lag = QUERY_SLOTS == 1 || KEYS > 2 * KEY_TILE;
  Cursor tile(a), before = tile;
  await_predecessor();
  for (;; before = tile, tile.advance(a)) {
    if (QUERY_SLOTS > 1) load_queries(tile);
    rings.keys.load(tile.number, lines_from(a.maps + 2, tile.key < KEYS ? KEYS - tile.key : KEY_TILE + 1, KEY_TILE), tile.key, head(tile), tile.at.batch);
    if (!values_lag) load_values(tile);
    else if (tile.number > 0) load_values(before);
    if (QUERY_SLOTS == 1) load_queries(tile);  // a lone slot is the last to come free
    if (tile.is_last(a)) break;
  }
  if (values_lag) load_values(tile);
}

// With its queries in registers, a warpgroup reads a third less shared memory for its scores. Other kernels have none to spare.
constexpr bool HOLDS_QUERIES = GROUPS == 2 && KEY_TILE == 128 && DEPTH <= 128 && COLUMNS <= 128 && ROUNDS_FIRST && sizeof(idx) == 4;

DEV void hold_queries(u32 (&queries)[K_STEPS][4], u32 tile) {
  const u32 lane = threadIdx.x % 32, row = threadIdx.x / 32 * 16 + lane % 16;
  UNROLL for (int k = 0; k < K_STEPS; k++) load_matrices(queries[k], tile + swizzled<QUERY_TILE>(row, 2 * k + lane / 16));
}

DEV void attend(const Args& a, const Rings& rings, int group) {
  Cursor tile(a);
  Progress p;
  f32 scores[KEY_TILE / 2];
  Fragment weights[KEY_TILE / 16];
  u32 queries[K_STEPS][4];
  Masking<KEY_TILE / 2> unmasked;
  unmasked.load<false>(a, tile.at, 0);
  const auto await_operands = [&] {
    if (tile.starts_job()) {
      rings.queries.await(tile.jobs_before);
      if (HOLDS_QUERIES) hold_queries(queries, rings.queries.at(tile.jobs_before)), rings.queries.free(tile.jobs_before);
    }
    rings.keys.await(tile.number);
  };
  const auto start_scores = [&] {
    pin(scores);
    UNROLL for (int k = 0; HOLDS_QUERIES && k < K_STEPS; k++) pin(queries[k]);
    start_products();
    UNROLL for (int k = 0; k < K_STEPS; k++) {
      const u64 keys = step<KEY_TILE>(rings.keys.at(tile.number), k);
      if (HOLDS_QUERIES) score(scores, queries[k], keys, k > 0);
      else score(scores, step<QUERY_TILE>(rings.queries.at(tile.jobs_before) + group * 64 * 128, k), keys, k > 0);
    }
    commit_products();
  };
  const auto start_mixing = [&](u32 number, bool afresh) {
    rings.values.await(number);
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) pin(weights[k].high);
    pin(p.out);
    start_products();
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) mix(p.out, weights[k].high, descriptor(rings.values.at(number), PANEL_BYTES) + k * 128, k > 0 || !afresh);
    commit_products();
  };
  const auto weigh = [&] {
    pin(scores);
    rings.keys.free(tile.number);
    if (!HOLDS_QUERIES && tile.ends_job()) rings.queries.free(tile.jobs_before);
    p.weigh<true>(a, tile.at, tile.key, scores, unmasked);
  };
  const auto round_weights = [&] { UNROLL for (int k = 0; k < KEY_TILE / 16; k++) weights[k] = as_operand(scores + 8 * k); };
  // Readies the sums for a tile's values. For a job's first tile that stores the job before, while the tensor cores work on the next scores.
  f32 finished_totals[2] = {};
  const auto make_room = [&](bool first, u32 jobs_before) {
    if (!first) p.fade();
    else if (jobs_before > 0) store_results(a, dealt(a, jobs_before - 1), p.out, finished_totals);
  };

  const Turns<GROUPS> turns(group);
  await_predecessor();
  await_operands();
  start_scores();
  await_products<0>();
  weigh();
  round_weights();
  NO_UNROLL while (!tile.is_last(a)) {
    const bool started = tile.starts_job(), ended = tile.ends_job();
    tile.advance(a);
    await_operands();
    turns.await();
    start_scores();
    make_room(started, tile.jobs_before - ended);
    start_mixing(tile.number - 1, started);
    turns.pass();
    if (ended) finished_totals[0] = p.total[0], finished_totals[1] = p.total[1], p.forget_weights();
    await_products<1>();
    weigh();
    await_products<0>();
    pin(p.out);
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) pin(weights[k].high);
    rings.values.free(tile.number - 1);
    round_weights();
  }
  make_room(tile.starts_job(), tile.jobs_before);
  start_mixing(tile.number, tile.starts_job());
  turns.end();
  await_products<0>();
  pin(p.out);
  store_results(a, tile.at, p.out, p.total);
}

// Whether sums, scores, weights and queries leave a thread too few registers for the rest.
constexpr bool CROWDED = HOLDS_QUERIES || BUSY_REGISTERS > 176;

KERNEL void __launch_bounds__(THREADS, 1) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  const Rings rings((shared_address(shared) + 1023) & ~1023u);
  if (threadIdx.x < 2 * Rings::SLOTS) make_barrier(rings.queries.barriers + 8 * threadIdx.x, threadIdx.x % 2 ? 4 * GROUPS : 1);
  if (threadIdx.x / 5 == 11) asm volatile("prefetch.tensormap [%0];" ::"l"(&a.maps[threadIdx.x % 5]));
  // Where the keys never fill a tile, the rest of its values have weights of 0, and must be finite.
  NO_UNROLL for (idx at = min(KEYS, (idx)KEY_TILE) * 128 + threadIdx.x * 16; at < PANEL_BYTES; at += THREADS * 16)
    UNROLL for (int panel = 0; panel < STAGES * V_PANELS; panel++) *(Pack<u32, 4>*)__cvta_shared_to_generic(rings.values.base + panel * PANEL_BYTES + at) = {};
  publish_writes();
  publish_barriers();
  __syncthreads();
  if (const int group = __shfl_sync(~0u, threadIdx.x / 128, 0); group == GROUPS) {
    lend_registers<GROUPS, CROWDED>();
    if (threadIdx.x / 32 == 4 * GROUPS && elected()) feed(a, rings);
  } else {
    borrow_registers<GROUPS, CROWDED>();
    attend(a, rings, group);
  }
}
