// What the kernels that use Hopper's asynchronous products share. An operand in shared memory is
// made of rows of 128 bytes, in the 128-byte swizzle.

// Where a row's 16-byte chunk lies, among panels of so many LINES.
template <int LINES> DEV u32 swizzled(u32 row, u32 chunk) { return (chunk / 8 * LINES + row) * 128 + (chunk ^ row) % 8 * 16; }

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

// A warpgroup that only feeds gives its registers to the GROUPS that multiply, and with MORE all that it can. Each role must be one branch of the kernel.
template <int GROUPS, bool MORE = false> DEV void lend_registers() { if (GROUPS > 1) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(GROUPS > 2 ? 32 : MORE ? 24 : 40)); }
template <int GROUPS, bool MORE = false> DEV void borrow_registers() { if (GROUPS > 1) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(GROUPS > 2 ? 160 : MORE ? 240 : 232)); }

// Makes GROUPS warpgroups start their products in turn, so that one computes while the tensor cores work for another.
template <int GROUPS> struct Turns {
  int group;
  DEV Turns(int group) : group(group) {
    if (group == GROUPS - 1) pass();
  }
  DEV void await() const { if (GROUPS > 1) asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory"); }
  DEV void pass() const { if (GROUPS > 1) asm volatile("bar.arrive %0, 256;" ::"r"(1 + (group + 1) % GROUPS) : "memory"); }
  DEV void end() const {
    if (group == 0) await();  // so that no arrival is left over
  }
};

DEV void await_barrier(u32 barrier, u32 parity) {
  asm volatile("{ .reg .pred done;\n"
               "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
               "@!done bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

// True in one lane of the warp, in a way that lets the compiler use the uniform registers that copies take.
DEV bool elected() {
  u32 chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}

DEV void release(u32 barrier) {
  if (threadIdx.x % 32 == 0) asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEV void make_barrier(u32 barrier, int arrivals) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)); }
DEV void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
DEV void expect_bytes(u32 barrier, int bytes) { asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory"); }

// The descriptor of an operand's k-th 32 bytes of depth.
template <int LINES> DEV u64 step(u32 address, int k) { return descriptor(address) + (k / 4 * LINES * 128 + k % 4 * 32) / 16; }
