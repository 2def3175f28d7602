package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func stridedMoves() {
	transpose("transpose", 4)
	if isa == avx2 {
		transpose("transposeEveryOther", 8)
		transposeWide()
		strided()
	}
}

// strided loads one element at a time, which is as fast as a gather instruction or faster.
func strided() {
	p := function("strided", "Operands", "")
	step := p.get("A", "Col")
	eachRow(p, []string{"Dst", "A"}, func(rows []reg.GPVirtual) {
		to, from := copyOf(rows[0]), copyOf(rows[1])
		consume(p.get("Cols"), 8, func() {
			x := zeros(1)[0]
			for lane := range 8 {
				build.VBLENDPS(operand.U8(1<<lane), broadcast(stepping(from, step)(lane % 2))[0], x, x)
				if lane%2 == 1 {
					build.LEAQ(at(from).Idx(step, 2), from)
				}
			}
			build.VMOVUPS(x, at(to))
			build.ADDQ(imm(32), to)
		})
	})
	finish()
}

// everyOther loads 8 elements that are two apart, and nothing beyond the last.
func everyOther(from operand.Mem) reg.VecVirtual {
	x := span{vectors: 1}.load(from)[0]
	build.VSHUFPS(operand.U8(0b11_01_10_00), from.Offset(28), x, x)
	build.VPERMPD(operand.U8(0b11_01_10_00), x, x)
	return x
}

// transpose moves blocks of 8 by 8 elements, which lie some bytes apart along the columns.
func transpose(name string, apart int) {
	p := function(name, "Operands", "")
	dst, src, dstStride, srcStride := p.get("Dst", "P"), p.get("A", "P"), p.get("Dst", "Row"), p.get("A", "Col")
	consume(p.get("Cols"), 8, func() {
		to, down := copyOf(dst), copyOf(src)
		consume(p.get("Rows"), 8, func() {
			from, v := copyOf(down), make(value, 8)
			for i := range v {
				if v[i] = build.YMM(); apart == 4 {
					build.VMOVUPS(at(from), v[i])
				} else {
					v[i] = everyOther(at(from))
				}
				build.PREFETCHT1(at(from).Offset(256)) // the rows are too many for the processor to follow
				build.ADDQ(srcStride, from)
			}
			for _, r := range transposed(v) {
				build.VMOVUPS(r, at(to))
				build.ADDQ(dstStride, to)
			}
			build.ADDQ(imm(8*apart), down)
		})
		build.ADDQ(imm(32), dst)
		build.LEAQ(at(src).Idx(srcStride, 8), src)
	})
	finish()
}

// transposeWide moves elements of eight bytes, eight columns at a time, so that it writes whole cache lines.
func transposeWide() {
	p := function("transposeWide", "Operands", "")
	dst, src, dstStride, srcStride := p.get("Dst", "P"), p.get("A", "P"), p.get("Dst", "Row"), p.get("A", "Col")
	consume(p.get("Cols"), 8, func() {
		to, down := copyOf(dst), copyOf(src)
		consume(p.get("Rows"), 2, func() {
			for half := range 2 {
				var v [2]reg.VecVirtual // each has two rows of two columns
				for i := range v {
					v[i] = build.YMM()
					build.VBROADCASTF128(stepping(down, srcStride)(4*half+i), v[i])
					build.VINSERTF128(operand.U8(1), stepping(down, srcStride)(4*half+i+2), v[i], v[i])
				}
				for row, unpack := range []instruction{build.VUNPCKLPD, build.VUNPCKHPD} {
					build.VMOVUPS(unpack.of(v[:1], v[1:])[0], stepping(to, dstStride)(row).Offset(32*half))
				}
			}
			build.LEAQ(at(to).Idx(dstStride, 2), to)
			build.ADDQ(imm(16), down)
		})
		build.ADDQ(imm(64), dst)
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
