// Packs a product's second operand, seen as [batch, column, tap row, tap column, depth].
//
// Each column becomes one row of 128-byte blocks, with each tap padded to whole blocks. In SPLIT
// mode a block of high parts is followed by its block of cross parts. The columns are reordered so
// that the accumulators which one thread holds are V neighbours in the result.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  const i64 i = (i64)blockIdx.x * THREADS + threadIdx.x;
  if (i >= BATCH * PADDED_COLUMNS * TAP_ROWS * TAP_COLUMNS * PADDED_DEPTH) return;
  const i64 k = i % PADDED_DEPTH, tap = i / PADDED_DEPTH % (TAP_ROWS * TAP_COLUMNS);
  const i64 line = i / PADDED_DEPTH / (TAP_ROWS * TAP_COLUMNS), slot = line % PADDED_COLUMNS;
  const i64 column = column_in<i64>(slot, V, PARTS, COLUMNS);
  f32 x = 0;
  if (column < COLUMNS && k < DEPTH) {
    x = widen(INPUT[line / PADDED_COLUMNS * BATCH_STRIDE + column * COLUMN_STRIDE + tap / TAP_COLUMNS * TAP_ROW_STRIDE +
                    tap % TAP_COLUMNS * TAP_COLUMN_STRIDE + k * CHANNEL_STRIDE]);
#ifdef COLUMN_SUMS
    x = fmaf(x, GAIN[k], -COLUMN_SUMS[column] / DEPTH) * PER_UNIT;
#elif defined GAIN
    x *= GAIN[k] * PER_UNIT;
#endif
  }
#if MODE == SPLIT
  const Parts parts = split<false>(__float_as_uint(x));
  ((u32*)OUTPUT)[i / 32 * 64 + i % 32] = parts.high;
  ((u32*)OUTPUT)[i / 32 * 64 + i % 32 + 32] = parts.cross;
#elif MODE == TF32
  ((u32*)OUTPUT)[i] = x != x ? 0x7fc00000 : round_to_tf32(__float_as_uint(x));
#else
  OUTPUT[i] = op_Cast<T>(x);
#endif
}
