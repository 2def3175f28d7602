// What the kernels that use Hopper's asynchronous products share. An operand in shared memory is
// made of rows of 128 bytes, in the 128-byte swizzle.

constexpr int PLANES = MODE == SPLIT ? 2 : 1;

// Groups of 8 rows are 1024 bytes apart, and the top bits select the swizzle. Only a transposed
// operand that is wider than a row uses the distance to its next panel of rows.
DEV u64 descriptor(u32 address, u64 panel_bytes = 16) { return (address & 0x3ffff) >> 4 | panel_bytes << 12 | 64ull << 32 | 1ull << 62; }

DEV void start_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DEV void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> DEV void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory"); }

// Lets the asynchronous units see what this thread has written to shared memory.
DEV void publish_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Keeps the compiler from moving uses of registers across the asynchronous products.
template <int N> DEV void pin(f32 (&registers)[N]) {
  UNROLL for (int i = 0; i < N; i++) asm volatile("" : "+f"(registers[i])::"memory");
}
template <class Integer, int N> DEV void pin(Integer (&registers)[N]) {
  UNROLL for (int i = 0; i < N; i++) asm volatile("" : "+r"(registers[i])::"memory");
}
