package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func rows() {
	fold("sum", build.VADDPS, 0, func(_ arguments, _ span, _ reg.GPVirtual, x value) value { return x })
	fold("largest", build.VMAXPS, float32(math.Inf(-1)), func(_ arguments, _ span, _ reg.GPVirtual, x value) value { return x })
	fold("sumSquares", build.VADDPS, 0, func(p arguments, _ span, _ reg.GPVirtual, x value) value {
		x = shifted(p, x)
		return mul(x, x)
	})
	fold("exponentiate", build.VADDPS, 0, func(p arguments, s span, done reg.GPVirtual, x value) value {
		e := softmaxWeight(shifted(p, x))
		s.store(at(p.get("Dst")).Idx(done, 1), e)
		return e
	})

	p := function("rescale", "Row", "")
	dst, src, factor := p.get("Dst"), p.get("Src"), broadcast(p.field("Scale"))
	sweep(p.get("Len"), unroll, func(s span, done reg.GPVirtual) {
		s.store(at(dst).Idx(done, 1), mul(shifted(p, dense(s, src, done)), factor))
	})
	finish()
	skip()
}

// skip searches in runs of 32 elements, and then in the run that it stops at.
func skip() {
	p := function("skip", "Row", " int")
	src, left, done, hits := p.get("Src"), p.get("Len"), zeroed(), build.GP64()
	factor, limit := build.YMM(), build.YMM()
	build.VBROADCASTSS(p.field("Scale"), factor)
	build.VBROADCASTSS(p.field("Shift"), limit)
	search := func(vectors int, found operand.LabelRef) {
		consume(left, 8*vectors, func() {
			const above = operand.U8(0x16) // or unordered
			masks := make(value, vectors)
			for i := range masks {
				masks[i] = build.YMM()
				build.VMULPS(at(src).Idx(done, 4).Offset(32*i), factor, masks[i])
				if build.VCMPPS(above, limit, masks[i], masks[i]); i > 0 {
					build.VORPS(masks[i], masks[0], masks[0])
				}
			}
			build.VMOVMSKPS(masks[0], hits.As32())
			build.TESTL(hits.As32(), hits.As32())
			build.JNE(found)
			build.ADDQ(imm(8*vectors), done)
		})
	}
	near, found := newLabel("near"), newLabel("found")
	search(4, near)
	place(near)
	search(1, found)
	build.MOVL(operand.U32(1), hits.As32())
	place(found)
	build.BSFL(hits.As32(), hits.As32())
	build.ADDQ(hits, done)
	build.Store(done, build.ReturnIndex(0))
	finish()
}

func shifted(p arguments, x value) value { return sub(x, broadcast(p.field("Shift"))) }

// fold emits a kernel that combines a term for each element of a Row.
func fold(name string, combine instruction, identity float32, term func(p arguments, s span, done reg.GPVirtual, x value) value) {
	p := function(name, "Row", " float32")
	src, totals := p.get("Src"), clone(constant(identity), unroll)
	sweep(p.get("Len"), unroll, func(s span, done reg.GPVirtual) {
		combine.into(totals[:s.vectors], s.padded(term(p, s, done, dense(s, src, done)), identity))
	})
	for ; len(totals) > 1; totals = totals[:len(totals)/2] {
		combine.into(totals[:len(totals)/2], totals[len(totals)/2:])
	}
	total, other := totals[0], newValue(1)[0]
	if isa == avx512 {
		build.VEXTRACTF32X8(operand.U8(1), total, other.AsY())
		combine(other.AsY(), total.AsY(), total.AsY())
	}
	build.VEXTRACTF128(operand.U8(1), total.AsY(), other.AsX())
	combine(other.AsX(), total.AsX(), total.AsX())
	for _, swap := range []operand.U8{0b01_00_11_10, 0b10_11_00_01} {
		build.VPERMILPS(swap, total.AsX(), other.AsX())
		combine(other.AsX(), total.AsX(), total.AsX())
	}
	build.VZEROUPPER()
	build.Store(total.AsX(), build.ReturnIndex(0))
	build.RET()
}
