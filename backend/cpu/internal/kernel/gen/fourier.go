package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A point is a vector of real parts and then one of imaginary parts.
type point [2]value

const (
	partBytes  = 32
	pointBytes = 2 * partBytes
)

var (
	addProduct      = instruction(build.VFMADD231PS)
	subtractProduct = instruction(build.VFNMADD231PS)
)

func fourier() {
	butterflies(2, ofTwo)
	butterflies(4, ofFour)
	for _, radix := range []int{3, 5, 7} { // the next would not fit in the registers
		butterflies(radix, ofOdd)
	}
	separate()
}

func loadPart(m operand.Mem, part int) value {
	return span{vectors: 1}.load(m.Offset(part * partBytes))
}

func storePart(m operand.Mem, part int, v value) { span{vectors: 1}.store(m.Offset(part*partBytes), v) }

// A butterfly gives a formula the addresses of its points.
type butterfly struct {
	radix   int
	in, out func(i int) operand.Mem
	turns   operand.Mem
}

// turned loads a point, times its turn.
func (b butterfly) turned(i int) point {
	from := b.in(i)
	x := point{loadPart(from, 0), loadPart(from, 1)}
	if i == 0 {
		return x
	}
	cos := broadcast(b.turns.Offset(8 * (i - 1)))
	y := point{mul(x[0], cos), mul(x[1], cos)}
	sin := broadcast(b.turns.Offset(8*(i-1) + 4))
	subtractProduct(x[1][0], sin[0], y[0][0])
	addProduct(x[0][0], sin[0], y[1][0])
	return y
}

func (b butterfly) sumAndDifference(i, j int) (sum, difference point) {
	x, y := b.turned(i), b.turned(j)
	for part := range 2 {
		sum[part], difference[part] = add(x[part], y[part]), sub(x[part], y[part])
	}
	return sum, difference
}

// store gives one part of result i the value x + y, and that of result j the value x - y.
func (b butterfly) store(part, i, j int, x, y value) {
	storePart(b.out(i), part, add(x, y))
	storePart(b.out(j), part, sub(x, y))
}

func ofTwo(b butterfly) {
	x, y := b.turned(0), b.turned(1)
	b.store(0, 0, 1, x[0], y[0])
	b.store(1, 0, 1, x[1], y[1])
}

func ofFour(b butterfly) {
	evenSum, evenDifference := b.sumAndDifference(0, 2)
	oddSum, oddDifference := b.sumAndDifference(1, 3)
	b.store(0, 0, 2, evenSum[0], oddSum[0])
	b.store(1, 0, 2, evenSum[1], oddSum[1])
	b.store(0, 1, 3, evenDifference[0], oddDifference[1])
	b.store(1, 3, 1, evenDifference[1], oddDifference[0])
}

// ofOdd pairs each point with its mirror image, whose roots of unity are the conjugates of its own.
func ofOdd(b butterfly) {
	sums, differences := make([]point, b.radix/2), make([]point, b.radix/2)
	for j := range sums {
		sums[j], differences[j] = b.sumAndDifference(j+1, b.radix-j-1)
	}
	for part := range 2 {
		total := loadPart(b.in(0), part)
		for _, sum := range sums {
			total = add(total, sum[part])
		}
		storePart(b.out(0), part, total)
		for q := 1; q <= len(sums); q++ {
			even, odd := loadPart(b.in(0), part), zeros(1)
			for j := range sums {
				sin, cos := math.Sincos(2 * math.Pi * float64((j+1)*q%b.radix) / float64(b.radix))
				addProduct(sums[j][part][0], constant(float32(cos))[0], even[0])
				[2]instruction{addProduct, subtractProduct}[part](differences[j][1-part][0], constant(float32(sin))[0], odd[0])
			}
			b.store(part, q, b.radix-q, even, odd)
		}
	}
}

func butterflies(radix int, formula func(butterfly)) {
	p := function(fmt.Sprint("butterflies", radix), "Pass", "")
	dst, src, apart, done := p.get("Dst"), p.get("Src"), p.get("Apart"), p.get("Done")
	build.IMUL3Q(imm(pointBytes), apart, apart)
	build.IMUL3Q(imm(pointBytes), done, done)
	consume(p.get("Groups"), 1, func() {
		turns := p.get("Turns")
		consume(p.get("Done"), 1, func() {
			formula(butterfly{radix, stepping(src, apart), stepping(dst, done), at(turns)})
			build.ADDQ(imm(pointBytes), src)
			build.ADDQ(imm(pointBytes), dst)
			build.ADDQ(imm(8*(radix-1)), turns)
		})
		build.LEAQ(stepping(dst, done)(radix-1), dst)
	})
	finish()
}

// stepping returns the addresses that are multiples of a step from a base.
func stepping(base, step reg.GPVirtual) func(int) operand.Mem {
	return func(i int) operand.Mem {
		switch i {
		case 0:
			return at(base)
		case 1, 2, 4:
			return at(base).Idx(step, uint8(i))
		}
		distance := build.GP64()
		build.IMUL3Q(imm(i), step, distance)
		return at(base).Idx(distance, 1)
	}
}

// separate multiplies each point, and its mirror image, by a matrix of 2 by 2.
func separate() {
	p := function("separate", "Pass", "")
	dst, src, matrices, mirror := p.get("Dst"), p.get("Src"), p.get("Turns"), p.get("Apart")
	build.IMUL3Q(imm(pointBytes), mirror, mirror)
	build.ADDQ(src, mirror)
	consume(p.get("Done"), 1, func() {
		terms := [4]value{loadPart(at(src), 0), loadPart(at(src), 1), loadPart(at(mirror), 0), loadPart(at(mirror), 1)}
		for part := range 2 {
			sums := zeros(2) // apart, so that they cancel exactly where a bin is its own mirror image
			for i, term := range terms {
				addProduct(term[0], broadcast(at(matrices).Offset(4 * (i/2*4 + 2*part + i%2)))[0], sums[i/2])
			}
			storePart(at(dst), part, add(sums[:1], sums[1:]))
		}
		build.ADDQ(imm(pointBytes), dst)
		build.ADDQ(imm(pointBytes), src)
		build.SUBQ(imm(pointBytes), mirror)
		build.ADDQ(imm(32), matrices)
	})
	finish()
}
