package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// transpose moves blocks of 8 by 8 elements.
func transpose() {
	p := function("transpose", "Operands", "")
	dst, src, dstStride, srcStride := p.get("Dst", "P"), p.get("A", "P"), p.get("Dst", "Row"), p.get("A", "Col")
	consume(p.get("Cols"), 8, func() {
		to, down := copyOf(dst), copyOf(src)
		consume(p.get("Rows"), 8, func() {
			from, v := copyOf(down), make(value, 8)
			for i := range v {
				v[i] = build.YMM()
				build.VMOVUPS(at(from), v[i])
				build.PREFETCHT1(at(from).Offset(256)) // the rows are too many for the processor to follow
				build.ADDQ(srcStride, from)
			}
			for _, r := range transposed(v) {
				build.VMOVUPS(r, at(to))
				build.ADDQ(dstStride, to)
			}
			build.ADDQ(imm(32), down)
		})
		build.ADDQ(imm(32), dst)
		build.LEAQ(at(src).Idx(srcStride, 8), src)
	})
	finish()
}

// transposed interleaves twice, which transposes each half's blocks of 4 by 4, and then swaps halves.
func transposed(v value) value {
	for range 2 {
		next := make(value, 8)
		for i := 0; i < 8; i += 2 {
			a, b := v[i&4+i&3/2], v[i&4+i&3/2+2]
			next[i], next[i+1] = build.YMM(), build.YMM()
			build.VUNPCKLPS(b, a, next[i])
			build.VUNPCKHPS(b, a, next[i+1])
		}
		v = next
	}
	out := make(value, 8)
	for i := range 4 {
		out[i], out[i+4] = build.YMM(), build.YMM()
		build.VPERM2F128(operand.U8(0x20), v[i+4], v[i], out[i])
		build.VPERM2F128(operand.U8(0x31), v[i+4], v[i], out[i+4])
	}
	return out
}
