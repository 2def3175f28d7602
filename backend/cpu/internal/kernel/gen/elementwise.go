package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func elementwise() {
	unary("move", func(x value) value { return x })
	unary("neg", neg)
	unary("abs", abs)
	unary("sqrt", sqrt)
	unary("exp", exp)
	unary("tanh", tanh)
	unary("erf", erf)
	unary("sigmoid", sigmoid)
	unary("gelu", gelu)
	binary("add", add)
	binary("sub", sub)
	binary("mul", mul)
	binary("div", div)
	binary("max", maximum)
	binary("min", minimum)
	fill()
	accumulate()
}

// eachRow emits body for each row of an Operands, with the addresses of that row in the named tiles.
func eachRow(p arguments, tiles []string, body func(starts []reg.GPVirtual)) {
	var starts []reg.GPVirtual
	for _, name := range tiles {
		starts = append(starts, p.get(name, "P"))
	}
	consume(p.get("Rows"), 1, func() {
		body(starts)
		for i, name := range tiles {
			build.ADDQ(p.field(name, "Row"), starts[i])
		}
	})
}

// A source reads a span from a row.
type source func(s span, row, done reg.GPVirtual) value

func dense(s span, row, done reg.GPVirtual) value { return s.load(at(row).Idx(done, 1)) }
func repeated(_ span, row, _ reg.GPVirtual) value { return broadcast(at(row)) }

// mapRows emits Dst = f(A) or Dst = f(A, B), as there are one or two sources.
func mapRows(p arguments, f func(args []value) value, sources ...source) {
	eachRow(p, []string{"Dst", "A", "B"}[:1+len(sources)], func(starts []reg.GPVirtual) {
		sweep(p.get("Cols"), isa.unroll, func(s span, done reg.GPVirtual) {
			var args []value
			for i, read := range sources {
				args = append(args, read(s, starts[1+i], done))
			}
			s.store(at(starts[0]).Idx(done, 1), f(args))
		})
	})
}

func unary(name string, f func(value) value) {
	mapRows(function(name, "Operands", ""), func(args []value) value { return f(args[0]) }, dense)
	finish()
}

func fill() {
	mapRows(function("fill", "Operands", ""), func(args []value) value { return args[0] }, repeated)
	finish()
}

func binary(name string, f func(a, b value) value) {
	p := function(name, "Operands", "")
	with := func(a, b source) func() {
		return func() { mapRows(p, func(args []value) value { return f(args[0], args[1]) }, a, b) }
	}
	build.CMPQ(p.field("A", "Col"), imm(0))
	either(build.JNE, with(repeated, dense), func() {
		build.CMPQ(p.field("B", "Col"), imm(0))
		either(build.JNE, with(dense, repeated), with(dense, dense))
	})
	finish()
}

// accumulate adds float32 elements to float64 ones.
func accumulate() {
	p := function("accumulate", "Operands", "")
	eachRow(p, []string{"Dst", "A", "B"}, func(starts []reg.GPVirtual) {
		count, col := p.get("Cols"), zeroed()
		dst, a, b := at(starts[0]).Idx(col, 8), at(starts[1]).Idx(col, 8), at(starts[2]).Idx(col, 4)
		consume(count, isa.lanes/2, func() {
			x := newValue(1)[0]
			build.VCVTPS2PD(b, x)
			build.VADDPD(a, x, x)
			build.VMOVUPD(x, dst)
			build.ADDQ(imm(isa.lanes/2), col)
		})
		consume(count, 1, func() {
			x := build.XMM()
			build.VMOVSS(b, x)
			build.VCVTSS2SD(x, x, x)
			build.VADDSD(a, x, x)
			build.VMOVSD(x, dst)
			build.INCQ(col)
		})
	})
	finish()
}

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
