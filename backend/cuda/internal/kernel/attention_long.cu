// Attention without a mask, in 16 bits, for Hopper. The last warpgroup only feeds rings of queries, keys
// and values, through the tensor memory accelerator. Each of the others takes 64 queries, and weighs
// one tile's scores while the tensor cores mix the tile before. They also take turns to start products.
//
// A block takes every gridDim-th of the JOBS. Their tiles are one stream, so the pipeline fills only once.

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
  static constexpr int SLOTS = 2 + 2 * STAGES, BYTES = 2 * Q_BYTES + STAGES * (K_BYTES + V_BYTES);
  Ring<2, K_PANELS, QUERY_TILE> queries;
  Ring<STAGES, K_PANELS, KEY_TILE> keys;
  Ring<STAGES, V_PANELS, KEY_TILE> values;
  DEV Rings(u32 base)
      : queries{base, base + BYTES}, keys{base + 2 * Q_BYTES, base + BYTES + 32}, values{keys.base + STAGES * K_BYTES, keys.barriers + 16 * STAGES} {}
  DEV u32 end() const { return queries.barriers + 16 * SLOTS; }
};

// A tile of the stream. Every job has one at least, even if its queries see no key.
struct Cursor {
  u32 job = blockIdx.x, jobs_before = 0, number = 0;
  Place at;
  idx key;
  DEV Cursor(const Args& a) : at(a, job), key(at.begin) {}
  DEV bool ends_job() const { return key + KEY_TILE >= at.end; }
  DEV bool is_last(const Args& a) const { return ends_job() && job + gridDim.x >= JOBS; }
  DEV void advance(const Args& a) {
    if (number++; !ends_job()) key += KEY_TILE;
    else jobs_before++, at = Place(a, job += gridDim.x), key = at.begin;
  }
};

// The keys run one tile ahead of the values.
DEV void feed(const Args& a, const Rings& rings) {
  const int values = min(KEYS, (idx)KEY_TILE);  // what is left from another job may be NaN, so the last tile is filled
  const auto head = [&](const Cursor& tile) { return (uidx)tile.at.head / (uidx)GROUP; };
  const auto load_values = [&](const Cursor& tile) { rings.values.load(tile.number, {a.maps + 4, values}, tile.key, head(tile), tile.at.batch); };
  Cursor tile(a), before = tile;
  await_predecessor();
  for (;; before = tile, tile.advance(a)) {
    if (tile.key == tile.at.begin) rings.queries.load(tile.jobs_before, lines_from(a.maps, QUERIES - tile.at.block_row, QUERY_TILE), tile.at.block_row, tile.at.head, tile.at.batch);
    rings.keys.load(tile.number, lines_from(a.maps + 2, tile.key < KEYS ? KEYS - tile.key : KEY_TILE + 1, KEY_TILE), tile.key, head(tile), tile.at.batch);
    if (tile.number > 0) load_values(before);
    if (tile.is_last(a)) return load_values(tile);
  }
}

DEV void attend(const Args& a, const Rings& rings, int group, u8* results) {
  Cursor tile(a);
  Progress p;
  f32 scores[KEY_TILE / 2];
  Fragment weights[KEY_TILE / 16];
  Masking<KEY_TILE / 2> unmasked;
  unmasked.load<false>(a, tile.at, 0);
  const auto await_operands = [&] {
    if (tile.key == tile.at.begin) rings.queries.await(tile.jobs_before);
    rings.keys.await(tile.number);
  };
  const auto start_scores = [&] {
    pin(scores);
    start_products();
    UNROLL for (int k = 0; k < K_STEPS; k++)
      score(scores, step<QUERY_TILE>(rings.queries.at(tile.jobs_before) + group * 64 * 128, k), step<KEY_TILE>(rings.keys.at(tile.number), k), k > 0);
    commit_products();
  };
  const auto start_mixing = [&](u32 number) {
    rings.values.await(number);
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) pin(weights[k].high);
    pin(p.out);
    start_products();
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) mix(p.out, weights[k].high, descriptor(rings.values.at(number), PANEL_BYTES) + k * 128, true);
    commit_products();
  };
  const auto weigh = [&] {
    pin(scores);
    rings.keys.free(tile.number);
    if (tile.ends_job()) rings.queries.free(tile.jobs_before);
    p.weigh<true>(a, tile.at, tile.key, scores, unmasked);
  };
  const auto round_weights = [&] { UNROLL for (int k = 0; k < KEY_TILE / 16; k++) weights[k] = as_operand(scores + 8 * k); };

  const Turns<GROUPS> turns(group);
  await_predecessor();
  await_operands();
  start_scores();
  await_products<0>();
  weigh();
  round_weights();
  NO_UNROLL while (!tile.is_last(a)) {
    const bool ended = tile.ends_job();
    const Place before = tile.at;
    const f32 totals[2] = {p.total[0], p.total[1]};
    if (ended) p.forget_weights();
    tile.advance(a);
    await_operands();
    turns.await();
    start_scores();
    start_mixing(tile.number - 1);
    turns.pass();
    await_products<1>();
    weigh();
    await_products<0>();
    pin(p.out);
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) pin(weights[k].high);
    rings.values.free(tile.number - 1);
    round_weights();
    if (ended) {
      p.finish(a, before, totals, results);
      UNROLL for (int i = 0; i < V_TILES * 4; i++) p.out[i] = 0;
    } else {
      p.fade();
    }
  }
  start_mixing(tile.number);
  turns.end();
  await_products<0>();
  pin(p.out);
  p.finish(a, tile.at, p.total, results);
}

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
    lend_registers<GROUPS>();
    if (threadIdx.x / 32 == 4 * GROUPS && elected()) feed(a, rings);
  } else {
    borrow_registers<GROUPS>();
    attend(a, rings, group, shared + (rings.end() - shared_address(shared)));
  }
}
