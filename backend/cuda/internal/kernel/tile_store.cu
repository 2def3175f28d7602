// The tiles of a matrix kernel, and their epilogue.

// Tiles go down a BAND of rows before they go across, so that those in hand share both operands.
struct Tile : Rows {
  idx column;
  static DEV Tile numbered(const Args& a, u32 number) {
    const u32 line = number / BY_ACROSS, across = BY_ACROSS.value;
    u32 down = BATCH == 1 ? line : line % BY_DOWN, over = number - line * across;
#if BAND > 1
    const u32 within = down % BAND * across + over, first = down - down % BAND;
    const bool whole = first + BAND <= (u32)BY_DOWN.value;
    over = whole ? within / BAND : within / BY_LAST_BAND, down = first + (whole ? within % BAND : within % BY_LAST_BAND);
#endif
    return {Rows(a, BATCH == 1 ? 0 : line / BY_DOWN, (idx)down * TILE_ROWS), (idx)over * TILE_COLUMNS};
  }
};

// A row of a tile, as a row of the results. With a HALO, tiles also count the pixels that no window starts at.
struct Row {
  idx number;
  bool live;
  DEV Row(const Args& a, idx row, idx end) : number(min(row, end - 1)), live(row < end) {
#if HALO
    const idx line = (uidx)number / BY_OUT_X, x = number - line * OUT_X;
    live &= x < OUT_X - HALO, number = line * (OUT_X - HALO) + min(x, OUT_X - HALO - 1);
#endif
  }
};

// A warp's 16 x WIDTH results. Thanks to the order of packed columns, each thread holds runs of V columns,
// in two rows; and all PARTS of a run, one after another.
//
// An epilogue is mostly waits for loads. So it asks for them before the products where it can: the first
// AHEAD runs of what it reads for each result go into registers, and its small operands into the cache.
template <int WIDTH, int AHEAD> struct Results {
  static constexpr int GROUP = 4 * V * PARTS, GROUPS = WIDTH / GROUP, AT_ONCE = (WIDTH % 64 ? 32 : 64) / GROUP;
  idx rows_before, columns_before, first_column;
  Row rows[2];
  Early early[GROUPS][2];
  f32 scales[2];

  DEV Results(const Args& a, const Tile& tile, int down, int across)
      : rows_before(GROUPED ? 0 : tile.batch * ROWS), columns_before(GROUPED ? tile.batch * COLUMNS : 0), first_column(tile.column + across),
        rows{{a, tile.row + down + (idx)(threadIdx.x % 32 / 4), tile.end}, {a, tile.row + down + (idx)(threadIdx.x % 32 / 4) + 8, tile.end}} {
    fetch(a, 0, AHEAD);
    find_scales(a);
  }
  DEV idx unclamped(int group) const { return first_column / PARTS + group * 4 * V + threadIdx.x % 4 * V; }
  DEV bool is_inside(const Args& a, int group) const { return unclamped(group) * PARTS < COLUMNS; }
  // Loads are from clamped positions rather than under branches, so that they are all in flight together.
  DEV idx column(const Args& a, int group) const { return columns_before + (is_inside(a, group) ? unclamped(group) : 0); }
  DEV idx row(int half) const { return rows_before + rows[half].number; }

  DEV void fetch(const Args& a, int first, int end) {
    UNROLL for (int group = 0; group < GROUPS; group++)
      UNROLL for (int half = 0; half < 2; half++) if (group >= first && group < end) early[group][half] = load_early(a, row(half), column(a, group));
  }

  // Each warp touches every eighth column of a different small operand, and its own rows of one that has only rows.
  // No two of its touches get the same of the 48 slots.
  template <class Touch> DEV void warm(const Args& a, int warp, Touch touch) const {
    const int lane = threadIdx.x % 32;
    const idx wanted = first_column / PARTS + lane * 8 % (WIDTH / PARTS), column = columns_before + (wanted * PARTS < COLUMNS ? wanted : 0);
    const void *of_columns = nullptr, *of_rows = nullptr;
    const auto pick = [&](const void* p, bool has_columns) {
      if (!has_columns) of_rows = p;
      else if (warp-- == 0) of_columns = p;
    };
    touch_small(a, lane % 2 ? row(1) : row(0), column, pick);
#ifdef OFFSETS
    UNROLL for (int part = 0; part < PARTS; part++) pick(OFFSETS + column + part * (COLUMNS / 2), true);
#endif
    if (of_columns) touch(of_columns, lane);
    if (of_rows && lane % 4 < 2) touch(of_rows, 32 + lane / 4 * 2 + lane % 2);
  }
  // Brings the other runs into the L2 cache. The threads of a quad take different ones.
  DEV void ask_for_rest(const Args& a) const {
    UNROLL for (int i = 0; i < (GROUPS - AHEAD + 3) / 4 * 2; i++)
      touch_large(a, row(i % 2), column(a, min(AHEAD + i / 2 * 4 + (int)threadIdx.x % 4, GROUPS - 1)), [](const void* p, bool) { prefetch(p); });
  }

  DEV void find_scales(const Args& a) {
#if defined TOTALS
    Totals totals[2];
    NO_UNROLL for (int first = threadIdx.x % 4; first < DEPTH / 32; first += 32) {
      Totals parts[8][2];
      UNROLL for (int i = 0; i < 16; i++)
        if (const int part = first + i / 2 * 4; part < DEPTH / 32) parts[i / 2][i % 2] = ((const Totals*)TOTALS)[part * ROWS + row(i % 2)];
      UNROLL for (int i = 0; i < 16; i++) totals[i % 2].add(parts[i / 2][i % 2]);
    }
    UNROLL for (int half = 0; half < 2; half++) {
      totals[half].add_lane(2), totals[half].add_lane(1);
      const Moments moments = Moments::of(a, totals[half]);
      if (scales[half] = moments.scale; unclamped(0) == 0 && rows[half].live) moments.keep(a, row(half));
    }
#elif defined CENTERED
    UNROLL for (int half = 0; half < 2; half++) scales[half] = ((const Moments*)MOMENTS)[row(half)].scale;
#endif
  }

#ifdef TOTALS_OUT
  // Each thread of a quad ends with one of the four numbers, and stores it.
  DEV void total(const Args& a, const Pack<Stored, V> (*values)[2], int group) const {
    Totals own[2];
    UNROLL for (int i = 0; i < 2 * 32 / GROUP; i++) own[i % 2].add(values[i / 2][i % 2]);
    const bool lower = threadIdx.x & 2, squares = threadIdx.x & 1;
    Totals kept = lower ? own[1] : own[0];
    const Totals sent = lower ? own[0] : own[1];
    kept.add({__shfl_xor_sync(~0u, sent.sum, 2), __shfl_xor_sync(~0u, sent.squares, 2)});
    const f32 number = (squares ? kept.squares : kept.sum) + __shfl_xor_sync(~0u, squares ? kept.sum : kept.squares, 1);
    if ((lower ? rows[1].live : rows[0].live) && is_inside(a, group))
      TOTALS_OUT[((idx)((uidx)unclamped(group) / 32) * ROWS + stored_row(a, lower ? row(1) : row(0))) * 2 + squares] = number;
  }
#endif

#if SHIFTS_STORES
  // A run that is not aligned would be stored element by element. So each thread stores the 16 bytes in which its run starts,
  // with the end of its neighbour's. One more group than there are stores the end of the last run.
  DEV void store_shifted(const Args& a, int half, int group, const Pack<Stored, V>& value, Pack<u32, 4>& group_before) const {
    const int place = threadIdx.x % 4;
    Stored* to = address_for_store(a, row(half), unclamped(0)) + group * 4 * V;
    const int bytes = (u64)to % 16, shift = bytes / sizeof(Stored);
    const auto own = op_Bitcast<Pack<u32, 4>>(value);
    u32 words[8];
    UNROLL for (int i = 0; i < 4; i++) words[i] = __shfl_sync(~0u, place == 3 ? group_before.at[i] : own.at[i], threadIdx.x % 32 - place + (place + 3) % 4), words[4 + i] = own.at[i];
    UNROLL for (int i = 7; i >= 2; i--) words[i] = bytes & 8 ? words[i - 2] : words[i];
    UNROLL for (int i = 7; i >= 3; i--) words[i] = bytes & 4 ? words[i - 1] : words[i];
    Pack<u32, 4> aligned;
    UNROLL for (int i = 0; i < 4; i++) aligned.at[i] = __byte_perm(words[3 + i], words[4 + i], sizeof(Stored) == 2 && bytes & 2 ? 0x5432 : 0x7654);
    const idx first = group == 0 && place == 0 ? shift : 0, left = min(COLUMNS / PARTS - unclamped(group), (idx)((GROUPS - group) * 4 - place) * V) + shift;
    if (group_before = own; !rows[half].live) return;
    if (first == 0 && left >= V) *(Pack<u32, 4>*)(to - shift) = aligned;
    else UNROLL for (int j = 0; j < V; j++) if (j >= first && j < left) to[j - shift] = op_Bitcast<Pack<Stored, V>>(aligned).at[j];
  }
#endif

  DEV void finish(const Args& a, const Sum* sums) {
    u32 spoiled = 0;
    [[maybe_unused]] Pack<u32, 4> unstored[2] = {};
    fetch(a, AHEAD, AT_ONCE);
    UNROLL for (int start = 0; start < GROUPS; start += AT_ONCE) {
      Pack<Stored, V> values[AT_ONCE][2];
      UNROLL for (int i = 0; i < 2 * AT_ONCE; i++) {
        const int group = start + i / 2, half = i % 2;
        const bool live = rows[half].live && is_inside(a, group);
        Pack<Sum, PARTS * V> run;
        bool clean = true;
        UNROLL for (int j = 0; j < PARTS * V; j++) run.at[j] = sums[(group * PARTS * V / 2 + j / 2) * 4 + half * 2 + j % 2], clean &= run.at[j] == run.at[j];
        if (ADDS_ZEROS && live && !clean) spoiled |= 1u << 2 * group + half;
#ifdef CENTERED
        finish_norm<V>(a, run, scales[half], column(a, group), COLUMNS);
#endif
        values[i / 2][half] = epilogue(a, row(half), column(a, group), 0, live, run, early[group][half]);
      }
#if SHIFTS_STORES
      UNROLL for (int i = 0; i < 2 * AT_ONCE; i++) store_shifted(a, i % 2, start + i / 2, values[i / 2][i % 2], unstored[i % 2]);
      UNROLL for (int half = 0; half < 2 && start + AT_ONCE == GROUPS; half++) store_shifted(a, half, GROUPS, {}, unstored[half]);
#else
      UNROLL for (int i = 0; i < 2 * AT_ONCE; i++)
        if (rows[i % 2].live && is_inside(a, start + i / 2)) store(a, row(i % 2), column(a, start + i / 2), values[i / 2][i % 2]);
#endif
      // The sums that are done with leave room for more loads.
      fetch(a, max(AHEAD, AT_ONCE) + ROOM * start, max(AHEAD, AT_ONCE) + ROOM * (start + AT_ONCE));
#ifdef TOTALS_OUT
      UNROLL for (int i = 0; i < AT_ONCE; i += 32 / GROUP) if (TOTALS_WANTED) total(a, values + i, start + i);
#endif
    }
#if ADDS_ZEROS
    NO_UNROLL for (; spoiled != 0; spoiled &= spoiled - 1) {
      const idx row = __ffs(spoiled) % 2 ? rows[0].number : rows[1].number, column = columns_before + unclamped((__ffs(spoiled) - 1) / 2);
      store(a, row, column, epilogue(a, row, column, 0, true, convolve_plainly(a, row, column), load_early(a, row, column)));
    }
#endif
  }
};
