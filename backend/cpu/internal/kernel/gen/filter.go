package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// filter emits the kernel for a Window. It has several sums in flight: of neighbouring pixels,
// which share their weights, or else of more channels.
func filter() {
	p := function("filter", "Window", "")
	top, src, stride, left := zeroed(), p.get("Src", "P"), p.get("Src", "Row"), p.get("Pixels")
	for _, shape := range []struct{ pixels, vectors int }{{4, 2}, {1, 4}} {
		consume(left, shape.pixels, func() {
			sweep(p.get("Channels"), shape.vectors, func(s span, done reg.GPVirtual) {
				fetchAhead(p, shape.pixels*s.vectors*vectorBytes())
				sums := sumTaps(p, s, shape.pixels, src, stride, done)
				ifSet(p.field("Integers"), func() { convertAll(build.VCVTPS2DQ, sums) })
				band{p, top, done, shape.pixels}.finish(sums, s)
			})
			build.ADDQ(imm(shape.pixels), top)
			build.LEAQ(at(src).Idx(stride, uint8(shape.pixels)), src)
		})
	}
	finish()
}

func fetchAhead(p arguments, bytes int) {
	ahead := p.get("Ahead")
	consume(p.get("AheadRate"), 1, func() {
		for offset := 0; offset < bytes; offset += 64 {
			build.PREFETCHT1(at(ahead).Offset(offset))
		}
		build.ADDQ(imm(bytes), ahead)
	})
	build.MOVQ(ahead, p.field("Ahead"))
}

func sumTaps(p arguments, s span, pixels int, src, stride, done reg.GPVirtual) []value {
	sums := make([]value, pixels)
	for i := range sums {
		sums[i] = zeros(s.vectors)
	}
	taps := p.Field("Taps")
	tap, firstSrc, firstWeight := copyOf(address(taps.Base())), copyOf(src), p.get("Weights")
	build.ADDQ(done, firstSrc)
	build.ADDQ(done, firstWeight)
	consume(copyOf(address(taps.Len())), 1, func() {
		weights, from := s.load(at(firstWeight).Idx(copyOf(at(tap).Offset(8)), 1)), copyOf(at(tap))
		build.ADDQ(firstSrc, from)
		for i, row := range sums {
			if i == 2 {
				build.LEAQ(at(from).Idx(stride, 2), from)
			}
			pixel := []operand.Mem{at(from), at(from).Idx(stride, 1)}[i%2]
			for j, sum := range row {
				build.VFMADD231PS(s.operand(pixel, j), weights[j], sum)
			}
		}
		build.ADDQ(imm(16), tap)
	})
	return sums
}
