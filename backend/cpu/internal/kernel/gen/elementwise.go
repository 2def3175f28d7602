package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

func elementwise() {
	unary("move", func(x value) value { return x })
	unary("neg", neg)
	unary("abs", abs)
	unary("sqrt", sqrt)
	unary("round", rounding(0))
	unary("floor", rounding(1))
	unary("ceil", rounding(2))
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

	// These hold so many values that there are registers for only half as many vectors.
	unroll /= 2
	unary("log", logarithm)
	unary("log1p", log1p)
	unary("expm1", expm1)
	binary("pow", pow)
	unroll *= 2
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
		sweep(p.get("Cols"), unroll, func(s span, done reg.GPVirtual) {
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
