package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

// A namedOp is the formula of a kernel. One that is large holds so many values that x86 has
// registers for only half as many vectors.
type namedOp[F any] struct {
	name  string
	f     F
	large bool
}

func unaryOps() []namedOp[func(value) value] {
	return []namedOp[func(value) value]{
		{"move", func(x value) value { return x }, false}, {"neg", neg, false}, {"abs", abs, false}, {"sqrt", sqrt, false},
		{"round", rounding(0), false}, {"floor", rounding(1), false}, {"ceil", rounding(2), false}, {"nearestBFloat", nearestBFloat, false},
		{"exp", exp, false}, {"tanh", tanh, false}, {"erf", erf, false}, {"sigmoid", sigmoid, false}, {"gelu", gelu, false},
		{"log", logarithm, true}, {"log1p", log1p, true}, {"expm1", expm1, true},
		{"sin", sine(0), true}, {"cos", sine(1), true}, {"atan", atan, true},
	}
}

func binaryOps(maximum, minimum func(a, b value) value) []namedOp[func(a, b value) value] {
	return []namedOp[func(a, b value) value]{
		{"add", add, false}, {"sub", sub, false}, {"mul", mul, false}, {"div", div, false},
		{"max", maximum, false}, {"min", minimum, false}, {"pow", pow, true}, {"atan2", atan2, true},
	}
}

func elementwise() {
	vectors := map[bool]int{false: isa.panel, true: isa.panel / 2}
	for _, op := range unaryOps() {
		unroll = vectors[op.large]
		unary(op.name, op.f)
	}
	for _, op := range binaryOps(maximum, minimum) {
		unroll = vectors[op.large]
		binary(op.name, op.f)
	}
	unroll = isa.panel
	fill()
	prefetch()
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

func prefetch() {
	const line = 64
	eachRun(function("prefetch", "Operands", ""), line, []string{"A"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
		build.PREFETCHT1(at(rows[0]).Idx(col, 1))
	})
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
