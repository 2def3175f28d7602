// Attention over long sequences, in 16 bits, for Hopper. The last warpgroup only feeds rings of keys
// and of values, through the tensor memory accelerator. Each of the others takes 64 queries, and weighs
// one tile's scores while the tensor cores mix the tile before. They also take turns to start products.

constexpr int GROUPS = QUERY_TILE / 64, K_PANELS = (K_STEPS + 3) / 4, V_PANELS = (V_TILES + 7) / 8, PANEL_BYTES = KEY_TILE * 128;
constexpr int Q_BYTES = K_PANELS * QUERY_TILE * 128, STAGE_BYTES = (K_PANELS + V_PANELS) * PANEL_BYTES;

struct Rings {
  u32 q;
  DEV u32 tile(int number, int values) const { return q + Q_BYTES + number % STAGES * STAGE_BYTES + values * K_PANELS * PANEL_BYTES; }
  DEV u32 full(int number, int values) const { return q + Q_BYTES + STAGES * STAGE_BYTES + (number % STAGES * 2 + values) * 16; }
  DEV u32 empty(int number, int values) const { return full(number, values) + 8; }
  DEV u32 queries_full() const { return full(0, 0) + STAGES * 32; }
  DEV void await(int number, int values) const { await_barrier(full(number, values), number / STAGES % 2); }
};

template <int PANELS, int ROWS> DEV void load_panels(u32 to, const TensorMap* map, u32 barrier, int row, int head, int batch) {
  expect_bytes(barrier, PANELS * ROWS * 128);
  UNROLL for (int panel = 0; panel < PANELS; panel++)
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2];"
                 ::"r"(to + panel * ROWS * 128), "l"(map), "r"(barrier), "r"(64 * panel), "r"(row), "r"(head), "r"(batch) : "memory");
}

DEV void feed(const Args& a, const Place& at, const Rings& rings, int tiles) {
  const int head = (uidx)at.head / (uidx)GROUP;
  load_panels<K_PANELS, QUERY_TILE>(rings.q, &a.maps[0], rings.queries_full(), at.block_row, at.head, at.batch);
  for (int number = 0; number <= tiles; number++) {  // the keys run one tile ahead of the values
    if (number < tiles) {
      await_barrier(rings.empty(number, 0), number / STAGES % 2 ^ 1);
      load_panels<K_PANELS, KEY_TILE>(rings.tile(number, 0), &a.maps[1], rings.full(number, 0), at.begin + number * KEY_TILE, head, at.batch);
    }
    if (const int last = number - 1; last >= 0) {
      await_barrier(rings.empty(last, 1), last / STAGES % 2 ^ 1);
      load_panels<V_PANELS, KEY_TILE>(rings.tile(last, 1), &a.maps[2], rings.full(last, 1), at.begin + last * KEY_TILE, head, at.batch);
    }
  }
}

DEV void await_turn(int group) { asm volatile("bar.sync %0, 256;" ::"r"(2 + group) : "memory"); }
DEV void pass_turn(int group) { asm volatile("bar.arrive %0, 256;" ::"r"(2 + (group + 1) % GROUPS) : "memory"); }

DEV void attend(const Args& a, const Place& at, const Rings& rings, int group, int tiles, Progress& p) {
  f32 scores[KEY_TILE / 2];
  Fragment weights[KEY_TILE / 16];
  Masking<KEY_TILE / 2> unmasked;
  unmasked.load<false>(a, at, 0);
  const auto start_scores = [&](int number) {
    pin(scores);
    start_products();
    UNROLL for (int k = 0; k < K_STEPS; k++) score(scores, step<QUERY_TILE>(rings.q + group * 64 * 128, k), step<KEY_TILE>(rings.tile(number, 0), k), k > 0);
    commit_products();
  };
  const auto start_mixing = [&](int number) {
    rings.await(number, 1);
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) pin(weights[k].high);
    pin(p.out);
    start_products();
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) mix(p.out, weights[k].high, descriptor(rings.tile(number, 1), PANEL_BYTES) + k * 128, true);
    commit_products();
  };
  const auto weigh = [&](int number) {
    pin(scores);
    release(rings.empty(number, 0));
    p.weigh<true>(a, at, at.begin + number * KEY_TILE, scores, unmasked);
  };
  const auto round_weights = [&] { UNROLL for (int k = 0; k < KEY_TILE / 16; k++) weights[k] = as_operand(scores + 8 * k); };

  if (group == GROUPS - 1) pass_turn(group);
  await_barrier(rings.queries_full(), 0);
  rings.await(0, 0);
  start_scores(0);
  await_products<0>();
  weigh(0);
  round_weights();
  NO_UNROLL for (int number = 1; number < tiles; number++) {
    rings.await(number, 0);
    await_turn(group);
    start_scores(number);
    start_mixing(number - 1);
    pass_turn(group);
    await_products<1>();
    weigh(number);
    await_products<0>();
    pin(p.out);
    UNROLL for (int k = 0; k < KEY_TILE / 16; k++) pin(weights[k].high);
    release(rings.empty(number - 1, 1));
    p.fade();
    round_weights();
  }
  start_mixing(tiles - 1);
  if (group == 0) await_turn(group);  // so that no arrival is left over
  await_products<0>();
  pin(p.out);
}

KERNEL void __launch_bounds__(THREADS, 1) run(const __grid_constant__ Args a) {
  extern __shared__ __align__(16) u8 shared[];
  const Rings rings = {(shared_address(shared) + 1023) & ~1023u};
  if (threadIdx.x < 2 * STAGES) make_barrier(rings.full(threadIdx.x / 2, threadIdx.x % 2), 1), make_barrier(rings.empty(threadIdx.x / 2, threadIdx.x % 2), 4 * GROUPS);
  if (threadIdx.x == 0) make_barrier(rings.queries_full(), 1);
  if (threadIdx.x / 3 == 11) asm volatile("prefetch.tensormap [%0];" ::"l"(&a.maps[threadIdx.x % 3]));
  publish_writes();
  __syncthreads();
  await_predecessor();
  const Place at(a);
  const int group = __shfl_sync(~0u, threadIdx.x / 128, 0), tiles = max(at.end - at.begin + KEY_TILE - 1, (idx)0) / KEY_TILE;
  if (group == GROUPS) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(GROUPS == 2 ? 40 : 32));
    if (threadIdx.x / 32 == 4 * GROUPS && tiles > 0 && elected()) feed(a, at, rings, tiles);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(GROUPS == 2 ? 232 : 160));
    Progress p;
    if (tiles > 0) attend(a, at, rings, group, tiles, p);
    asm volatile("bar.sync 1, %0;" ::"n"(128 * GROUPS) : "memory");
    p.finish(a, at, shared);
  }
}
