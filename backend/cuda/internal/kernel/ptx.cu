// The instructions of any GPU that C++ cannot spell. The emulator has its own form of each.
#ifdef __CUDA_ARCH__

// The kernel before this one may still be running until this returns. With YIELDS the one after
// it may start meanwhile too; that is safe because none ends before its own wait does.
DEV void await_predecessor() {
#if __CUDA_ARCH__ >= 900
#ifdef YIELDS
  asm volatile("griddepcontrol.launch_dependents;\ngriddepcontrol.wait;" ::: "memory");
#else
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
#endif
}

#define PTX1(To, name, From, instruction, out, in) \
  DEV To name(From x) { To y; asm(instruction " %0, %1;" : out(y) : in(x)); return y; }
#define PTX2(To, name, instruction, out) \
  DEV To name(f32 low, f32 high) { To y; asm(instruction " %0, %1, %2;" : out(y) : "f"(high), "f"(low)); return y; }
PTX1(f32, from_half, u16, "cvt.f32.f16", "=f", "h")
PTX1(u16, to_half, f32, "cvt.rn.f16.f32", "=h", "f")
PTX1(u16, to_bfloat, f32, "cvt.rn.bf16.f32", "=h", "f")
PTX1(i32, saturate_u8, f32, "cvt.rni.sat.u8.f32", "=r", "f")
PTX1(i32, saturate_i8, f32, "cvt.rni.sat.s8.f32", "=r", "f")
PTX1(f32, exp2_fast, f32, "ex2.approx.ftz.f32", "=f", "f")
PTX1(f32, reciprocal_fast, f32, "rcp.approx.ftz.f32", "=f", "f")
PTX2(f32, max_or_nan, "max.NaN.f32", "=f")
PTX2(f32, min_or_nan, "min.NaN.f32", "=f")
PTX2(u32, two_halves, "cvt.rn.f16x2.f32", "=r")
PTX2(u32, two_bfloats, "cvt.rn.bf16x2.f32", "=r")
PTX2(u32, two_finite_bfloats, "cvt.rn.satfinite.bf16x2.f32", "=r")

DEV u32 subtract_halves(u32 x, u32 y) {
  asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  return x;
}
DEV u32 multiply_halves(u32 x, u32 y) {
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
  return x;
}

// x & mask | more, for which the compiler would take two instructions if both are constants.
DEV u32 masked_or(u32 x, u32 mask, u32 more) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(x) : "r"(mask), "r"(more));
  return x;
}

DEV u32 shared_address(const void* p) { return (u32)__cvta_generic_to_shared(p); }

// Reads 16 bytes of a constant that nothing will read again soon, and so that should not push other data out of the caches.
// It is no read-only load, since the assembler would move await_predecessor in front of one.
DEV void load_once(u32 (&r)[4], const void* from) {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "l"(from), "l"(policy) : "memory");
}

// Brings memory into the L2 cache.
DEV void prefetch(const void* p) { asm volatile("prefetch.global.L2 [%0];" ::"l"(p)); }

// Four 8x16-byte matrices; lane l gives the address of row l % 8 of matrix l / 8.
#define LOAD_MATRICES(name, how) \
  DEV void name(u32 (&r)[4], u32 address) { \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(address) : "memory"); \
  }
LOAD_MATRICES(load_matrices, "")
LOAD_MATRICES(load_transposed, ".trans")

// Copies 16 bytes, or zeros where there is no source.
DEV void copy_async(u32 to, const void* from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
}
DEV void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> DEV void await_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }

// d (16x8) += a (16 rows of 32 bytes) * b (8 columns of 32 bytes).
#define MMA(name, Type, sum, shape_and_types) \
  DEV void name(Type* d, const u32 (&a)[4], u32 b0, u32 b1) { \
    asm("mma.sync.aligned." shape_and_types " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
        : sum(d[0]), sum(d[1]), sum(d[2]), sum(d[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)); \
  }
MMA(mma_i8, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
MMA(mma_u8, i32, "+r", "m16n8k32.row.col.s32.u8.s8.s32")
MMA(mma_f16, f32, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_bf16, f32, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_tf32, f32, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
#endif
