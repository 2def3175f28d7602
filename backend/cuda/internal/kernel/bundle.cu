// Gives each block to the part that it belongs to. Most kernels have only one.

KERNEL void __launch_bounds__(THREADS) run(const __grid_constant__ Args a) {
  if (!APART) await_predecessor();
#define PART(name, first) if (blockIdx.x >= (u32)first) return name::work(a, blockIdx.x - (u32)first);
  LAST_PART_FIRST
}
