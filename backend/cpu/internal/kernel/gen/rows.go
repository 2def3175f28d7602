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
		// Weights this small cannot change a sum that holds a 1, and subnormals are slow.
		const negligible = -87
		x = shifted(p, x)
		e := choose(x, less, constant(negligible), zeros(1), expBounded(larger(constant(negligible), x)))
		s.store(at(p.get("Dst")).Idx(done, 1), e)
		return e
	})

	p := function("rescale", "Row", "")
	dst, src, factor := p.get("Dst"), p.get("Src"), broadcast(p.field("Scale"))
	sweep(p.get("Len"), isa.unroll, func(s span, done reg.GPVirtual) {
		s.store(at(dst).Idx(done, 1), mul(shifted(p, dense(s, src, done)), factor))
	})
	finish()
}

func shifted(p arguments, x value) value { return sub(x, broadcast(p.field("Shift"))) }

// fold emits a kernel that combines a term for each element of a Row.
func fold(name string, combine instruction, identity float32, term func(p arguments, s span, done reg.GPVirtual, x value) value) {
	p := function(name, "Row", " float32")
	src, totals := p.get("Src"), clone(constant(identity), isa.unroll)
	sweep(p.get("Len"), isa.unroll, func(s span, done reg.GPVirtual) {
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
