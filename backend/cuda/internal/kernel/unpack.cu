// Spells out packed weights as pack.cu would lay them out, 16 bytes to a thread.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const uidx i = (idx)blockIdx.x * THREADS + threadIdx.x, line = i / (8 * BLOCKS), chunk = i % (8 * BLOCKS), matrix = line / PADDED_COLUMNS;
  if (matrix >= MATRICES) return;
  const idx column = column_in<uidx>(line % PADDED_COLUMNS, V, PARTS, COLUMNS), k = chunk * 4 * PER_WORD;
  Packed<4 * PER_WORD> packed = {};
  if (column < COLUMNS && k < DEPTH) packed.load(a, matrix * COLUMNS + column, k);
  Pack<u32, 4> high, cross;
  UNROLL for (int j = 0; j < 4; j++) high.at[j] = MODE >= TF32 ? round_to_tf32(packed.word(j)) : packed.word(j), cross.at[j] = split<false>(packed.word(j)).cross;
  auto* to = (Pack<u32, 4>*)OUTPUT + (i64)(i / 8) * 8 * PLANES + i % 8;
  to[0] = high;
  if (MODE == SPLIT) to[8] = cross;
}
