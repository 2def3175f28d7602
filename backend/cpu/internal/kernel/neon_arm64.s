//go:build !purego

#include "textflag.h"

// These are written by hand, since avo knows only x86. V0-V23 hold the sums, four to a row, and
// V24-V27 a row of B.

#define CLEAR(s0, s1, s2, s3) \
	VMOVI $0, s0.B16 \
	VMOVI $0, s1.B16 \
	VMOVI $0, s2.B16 \
	VMOVI $0, s3.B16

// STEP adds the next element of a row of A, times the row of B, to that row's sums.
#define STEP(row, x, s0, s1, s2, s3) \
	VLD1R.P 4(row), [x.S4]      \
	VFMLA   V24.S4, x.S4, s0.S4 \
	VFMLA   V25.S4, x.S4, s1.S4 \
	VFMLA   V26.S4, x.S4, s2.S4 \
	VFMLA   V27.S4, x.S4, s3.S4

// func sumBandNEON(sums *[MaxRows][16]float32, rows *[MaxRows]unsafe.Pointer, b unsafe.Pointer, stride, depth int)
TEXT ·sumBandNEON(SB), NOSPLIT, $0-40
	MOVD sums+0(FP), R0
	MOVD rows+8(FP), R1
	MOVD b+16(FP), R2
	MOVD stride+24(FP), R3
	MOVD depth+32(FP), R4
	LDP  (R1), (R5, R6)
	LDP  16(R1), (R7, R8)
	LDP  32(R1), (R9, R10)
	CLEAR(V0, V1, V2, V3)
	CLEAR(V4, V5, V6, V7)
	CLEAR(V8, V9, V10, V11)
	CLEAR(V12, V13, V14, V15)
	CLEAR(V16, V17, V18, V19)
	CLEAR(V20, V21, V22, V23)
	CBZ  R4, store

loop:
	VLD1 (R2), [V24.S4, V25.S4, V26.S4, V27.S4]
	ADD  R3, R2
	STEP(R5, V28, V0, V1, V2, V3)
	STEP(R6, V29, V4, V5, V6, V7)
	STEP(R7, V30, V8, V9, V10, V11)
	STEP(R8, V31, V12, V13, V14, V15)
	STEP(R9, V28, V16, V17, V18, V19)
	STEP(R10, V29, V20, V21, V22, V23)
	SUB  $1, R4
	CBNZ R4, loop

store:
	VST1.P [V0.S4, V1.S4, V2.S4, V3.S4], 64(R0)
	VST1.P [V4.S4, V5.S4, V6.S4, V7.S4], 64(R0)
	VST1.P [V8.S4, V9.S4, V10.S4, V11.S4], 64(R0)
	VST1.P [V12.S4, V13.S4, V14.S4, V15.S4], 64(R0)
	VST1.P [V16.S4, V17.S4, V18.S4, V19.S4], 64(R0)
	VST1   [V20.S4, V21.S4, V22.S4, V23.S4], (R0)
	RET

// func sumRowNEON(sums *[16]float32, row, b unsafe.Pointer, stride, depth int)
TEXT ·sumRowNEON(SB), NOSPLIT, $0-40
	MOVD sums+0(FP), R0
	MOVD row+8(FP), R1
	MOVD b+16(FP), R2
	MOVD stride+24(FP), R3
	MOVD depth+32(FP), R4
	CLEAR(V0, V1, V2, V3)
	CBZ  R4, store

loop:
	VLD1 (R2), [V24.S4, V25.S4, V26.S4, V27.S4]
	ADD  R3, R2
	STEP(R1, V28, V0, V1, V2, V3)
	SUB  $1, R4
	CBNZ R4, loop

store:
	VST1 [V0.S4, V1.S4, V2.S4, V3.S4], (R0)
	RET
