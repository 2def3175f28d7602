#include "threads.h"

#include <cstring>
#include <vector>

Index threadIdx, blockIdx, gridDim;
constexpr int SHARED_BYTES = 164 << 10, MOST_THREADS = 1024, STACK_BYTES = 64 << 10;
alignas(1024) thread_local unsigned char shared[SHARED_BYTES];

// Saves this coroutine's stack pointer, and resumes another.
extern "C" void switch_stacks(void** save, void* resume);
asm(R"(.text
.globl switch_stacks
switch_stacks: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi); mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret)");

namespace {

// A barrier opens when all of its threads that have not exited are waiting.
struct Barrier {
  int alive, waiting, openings;
  void open_if_full() {
    if (waiting > 0 && waiting == alive) waiting = 0, openings++;
  }
};
struct Thread {
  void* stack;
  const Barrier* barrier;
  int openings;
  bool exited;
};

Thread threads[MOST_THREADS];
Barrier block, warps[MOST_THREADS / 32];
Lanes registers[MOST_THREADS / 32][2];
alignas(16) char stacks[MOST_THREADS][STACK_BYTES];
void *scheduler, (*running)(const void*);
const void* arguments;

void await(Barrier& barrier) {
  Thread& self = threads[threadIdx.x];
  self.barrier = &barrier, self.openings = barrier.openings;
  barrier.waiting++, barrier.open_if_full();
  switch_stacks(&self.stack, scheduler);
}

void start() {
  running(arguments);
  threads[threadIdx.x].exited = true;
  for (Barrier* barrier : {&block, &warps[threadIdx.x / 32]}) barrier->alive--, barrier->open_if_full();
  switch_stacks(&threads[threadIdx.x].stack, scheduler);
}

// Runs a warp until all of its lanes wait for other warps, and reports whether any moved.
bool advance(unsigned warp, bool backward) {
  bool ever = false;
  for (bool moved = true; moved; ever |= moved) {
    moved = false;
    for (unsigned i = 0; i < 32; i++) {
      Thread& t = threads[threadIdx.x = warp * 32 + (backward ? 31 - i : i)];
      if (!t.exited && (!t.barrier || t.barrier->openings != t.openings)) moved = true, switch_stacks(&scheduler, t.stack);
    }
  }
  return ever;
}

// Every other block takes its threads backward, so that a missing barrier shows.
bool run_block(unsigned count) {
  block = {(int)count};
  for (unsigned i = 0; i < count; i++) {
    void** top = (void**)(stacks[i] + STACK_BYTES) - i % 64 * 8;  // staggered over the cache's sets
    top[-2] = (void*)start;
    threads[i] = {top - 8}, warps[i / 32] = {32};
  }
  for (bool backward = blockIdx.x % 2; block.alive > 0;) {
    bool moved = false;
    for (unsigned i = 0; i < count / 32; i++) moved |= advance(backward ? count / 32 - 1 - i : i, backward);
    if (!moved) return false;
  }
  return true;
}

}  // namespace

void await_block() { await(block); }

const Lanes& exchange(const void* mine, int bytes) {
  Barrier& warp = warps[threadIdx.x / 32];
  Lanes& lanes = registers[threadIdx.x / 32][warp.openings % 2];
  memcpy(lanes[threadIdx.x % 32], mine, bytes);
  await(warp);
  return lanes;
}

// It fails if threads wait for one another for ever, or write beyond their shared memory.
bool run_grid(void (*kernel)(const void*), const void* args, unsigned blocks, unsigned count, unsigned shared_bytes) {
  if (count % 32 || count > MOST_THREADS || shared_bytes > SHARED_BYTES - 1024) return false;
  running = kernel, arguments = args, gridDim.x = blocks;
  const std::vector<unsigned char> untouched(1024, 0xff);
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    memset(shared, 0xff, shared_bytes + 1024);
    if (!run_block(count) || memcmp(shared + shared_bytes, untouched.data(), 1024)) return false;
  }
  return true;
}
