// A batch of dense products, for the sizes at which cuBLASLt fails. A thread has one result. Every
// engine that uses the library compiles this, so it is written to compile quickly.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  await_predecessor();
  __shared__ f32 left[SIDE][SIDE], right[SIDE][SIDE];
  const int y = threadIdx.x / SIDE, x = threadIdx.x % SIDE;
  const idx across = (COLUMNS + SIDE - 1) / SIDE, down = (ROWS + SIDE - 1) / SIDE;
  const idx matrix = blockIdx.x / across / down, row = blockIdx.x / across % down * SIDE + y, column = blockIdx.x % across * SIDE + x;
  f32 total = 0;
  NO_UNROLL for (idx k = 0; k < DEPTH; k += SIDE) {
    left[y][x] = row < ROWS && k + x < DEPTH ? widen(LEFT[(matrix * ROWS + row) * DEPTH + k + x]) : 0;
    right[y][x] = column < COLUMNS && k + y < DEPTH ? widen(RIGHT[(matrix * DEPTH + k + y) * COLUMNS + column]) : 0;
    __syncthreads();
    f32 sum = 0;
    for (int i = 0; i < SIDE; i++) sum = fmaf(left[y][i], right[i][x], sum);
    total += sum;
    __syncthreads();
  }
  if (row < ROWS && column < COLUMNS) OUTPUT[(matrix * ROWS + row) * COLUMNS + column] = total;
}
