// A running fold in which each row has one thread. A block moves WIDTH columns of its rows at a time through
// shared memory, with neighbouring threads on neighbouring rows if ACROSS, and otherwise on neighbouring columns.

#define EACH_ELEMENT(statement) UNROLL for (u32 j = 0; j < WIDTH; j++) { \
    const u32 owner = ACROSS ? threadIdx.x : j * (THREADS / WIDTH) + threadIdx.x / WIDTH, k = ACROSS ? j : threadIdx.x % WIDTH; \
    const idx row = (idx)blockIdx.x * THREADS + owner, column = start + k; \
    statement; \
  }

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  __shared__ T tile[THREADS][WIDTH + 1];
  await_predecessor();
  Wide total = literal<Wide>(IDENTITY);
  for (idx start = 0; start < COLUMNS; start += WIDTH) {
    EACH_ELEMENT(tile[owner][k] = prologue(a, min(row, ROWS - 1), min(column, COLUMNS - 1), 0, true, {}).at[0]);
    __syncthreads();
    UNROLL for (int k = 0; k < WIDTH; k++) tile[threadIdx.x][k] = (T)(total = COMBINE(total, (Wide)tile[threadIdx.x][k]));
    __syncthreads();
    EACH_ELEMENT(if (row < ROWS && column < COLUMNS) OUTPUT[((uidx)row / (uidx)INNER * COLUMNS + column) * INNER + (uidx)row % (uidx)INNER] = tile[owner][k]);
  }
}
