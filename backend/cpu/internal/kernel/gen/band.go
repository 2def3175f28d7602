package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The kinds of activation in ../args.go.
const (
	rectify = 1
	gated   = 3
)

// A band is the part of a kernel's tiles whose sums are in registers.
type band struct {
	arguments
	top  reg.GPVirtual // the first row
	left reg.GPVirtual // the bytes before the first column, or nil for none
	rows int
}

// start returns the address of the band's first column, given the field that holds that of column 0.
func (b band) start(path ...string) reg.GPVirtual {
	r := b.get(path...)
	if b.left != nil {
		build.ADDQ(b.left, r)
	}
	return r
}

// eachRow emits body for each of the band's rows in a tile.
func (b band) eachRow(tile []string, body func(i int, row operand.Mem)) {
	row, stride := copyOf(b.top), b.field(append(tile, "Row")...)
	build.IMULQ(stride, row)
	build.ADDQ(b.start(append(tile, "P")...), row)
	for i := range b.rows {
		if i > 0 {
			build.ADDQ(stride, row)
		}
		body(i, at(row))
	}
}

func (b band) prefetch(vectors int, tile ...string) {
	b.eachRow(tile, func(_ int, row operand.Mem) {
		for offset := 0; offset < vectors*vectorBytes(); offset += 64 {
			build.PREFETCHT0(row.Offset(offset))
		}
	})
}

// add adds a tile to the sums, if the tile is there.
func (b band) add(op instruction, sums []value, s span, tile ...string) {
	ifSet(b.field(append(tile, "P")...), func() {
		b.eachRow(tile, func(i int, row operand.Mem) {
			for j, sum := range sums[i] {
				op(s.operand(row, j), sum, sum)
			}
		})
	})
}

// finish puts the sums through a Finish, and stores them.
func (b band) finish(sums []value, s span) {
	perColumn := func(field string, op instruction) {
		ifSet(b.field("Finish", field), func() {
			x := s.load(at(b.start("Finish", field)))
			for _, row := range sums {
				op.into(row, x)
			}
		})
	}
	perColumn("Offset", build.VPSUBD)
	ifSet(b.field("Finish", "Convert"), func() { convertAll(build.VCVTDQ2PS, sums) })
	perColumn("Scale", build.VMULPS)
	perColumn("Bias", build.VADDPS)
	b.add(build.VADDPS, sums, s, "Finish", "Residual")
	b.activate(sums)
	b.eachRow([]string{"Dst"}, func(i int, row operand.Mem) { s.store(row, sums[i]) })
}

func convertAll(op instruction, sums []value) {
	for _, row := range sums {
		for _, sum := range row {
			op(sum, sum)
		}
	}
}

func (b band) activate(sums []value) {
	parameter := func(name string) operand.Mem { return b.field("Finish", "Activation", name) }
	each := func(body func(sum reg.VecVirtual)) {
		for _, row := range sums {
			for _, sum := range row {
				body(sum)
			}
		}
	}
	ramps := func(use func(ramp, sum reg.VecVirtual)) func() {
		// AVX2 has no registers to spare for the parameters.
		get := func(name string) func() value {
			if isa == avx2 {
				return func() value { return broadcast(parameter(name)) }
			}
			v := broadcast(parameter(name))
			return func() value { return v }
		}
		return func() {
			slope, offset, low, high := get("Slope"), get("Offset"), get("Low"), get("High")
			each(func(sum reg.VecVirtual) {
				x := mul(value{sum}, slope())
				x = add(x, offset())
				x = larger(low(), x)
				use(smaller(high(), x)[0], sum)
			})
		}
	}
	ifSet(parameter("Kind"), func() {
		build.CMPQ(parameter("Kind"), imm(rectify))
		either(build.JNE, func() {
			zero := zeros(1)[0]
			each(func(sum reg.VecVirtual) {
				build.VMAXPS(sum, zero, sum)
				build.VADDPS(zero, sum, sum) // -0 becomes 0, as in maximum
			})
		}, func() {
			build.CMPQ(parameter("Kind"), imm(gated))
			either(build.JE,
				ramps(func(ramp, sum reg.VecVirtual) { build.VMOVAPS(ramp, sum) }),
				ramps(func(ramp, sum reg.VecVirtual) { build.VMULPS(ramp, sum, sum) }))
		})
	})
}
