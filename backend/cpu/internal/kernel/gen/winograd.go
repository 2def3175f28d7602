package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

// The points of ../winograd.go, which explains the transforms.
const (
	near = 0.625
	far  = 1.5
)

func winograd() {
	transform("spread", 6, func(d []value) []value {
		pair := func(point, other float32) (plus, minus value) {
			square := constant(-other * other)
			even, odd := fma(d[2], square, d[4]), fma(d[1], square, d[3])
			return fma(odd, constant(point), even), fma(odd, constant(-point), even)
		}
		end := func(d []value) value {
			return fma(d[0], constant(near*near*far*far), fma(d[2], constant(-near*near-far*far), d[4]))
		}
		first, last := end(d), end(d[1:])
		nearPlus, nearMinus := pair(near, far)
		farPlus, farMinus := pair(far, near)
		return []value{first, nearPlus, nearMinus, farPlus, farMinus, last}
	})
	transform("collect", 4, func(m []value) []value {
		nearSum, nearGap, farSum, farGap := add(m[1], m[2]), sub(m[1], m[2]), add(m[3], m[4]), sub(m[3], m[4])
		return []value{
			add(add(nearSum, farSum), m[0]),
			fma(nearGap, constant(near), mul(farGap, constant(far))),
			fma(nearSum, constant(near*near), mul(farSum, constant(far*far))),
			fma(nearGap, constant(near*near*near), fma(farGap, constant(far*far*far), m[5])),
		}
	})
	widen()
}

func widen() {
	p := function("widen", "FilterRow", "")
	weights := []value{broadcast(p.field("Top")), broadcast(p.field("Middle")), broadcast(p.field("Bottom"))}
	srcRow, dstRow := p.get("Src", "Row"), p.get("Dst", "Row")
	sweep(p.get("Len"), 1, func(s span, done reg.GPVirtual) {
		from, to, g := p.get("Src", "P"), p.get("Dst", "P"), make([]value, 3)
		for tap := range 9 {
			if x := s.load(at(from).Idx(done, 1)); tap < 3 {
				g[tap] = mul(x, weights[0])
			} else {
				g[tap%3] = fma(x, weights[tap/3], g[tap%3])
			}
			build.ADDQ(srcRow, from)
		}
		store := func(v value) {
			s.store(at(to).Idx(done, 1), v)
			build.ADDQ(dstRow, to)
		}
		pair := func(point, other float64) {
			even, scale := fma(g[2], constant(float32(point*point)), g[0]), constant(float32(1/(2*point*point*(point*point-other*other))))
			store(mul(fma(g[1], constant(float32(point)), even), scale))
			store(mul(fma(g[1], constant(float32(-point)), even), scale))
		}
		store(mul(g[0], constant(1/(near*near*far*far))))
		pair(near, far)
		pair(far, near)
		store(g[2])
	})
	finish()
}

// transform emits the kernel for a Patch that applies a map from 6 values to size values down
// each column, and then along each row.
func transform(name string, size int, apply func([]value) []value) {
	p := function(name, "Patch", "")
	between, frame := build.GP64(), build.AllocLocal((6*size+1)*vectorBytes())
	build.LEAQ(frame.Offset(vectorBytes()-1), between)
	build.ANDQ(imm(-vectorBytes()), between)
	whole := span{vectors: 1}
	srcRow, dstCol := p.get("Src", "Row"), p.get("Dst", "Col")
	sweep(p.get("Channels"), 1, func(s span, done reg.GPVirtual) {
		column, cell := p.get("Src", "P"), copyOf(between)
		build.ADDQ(done, column)
		consume(copyOf(imm(6)), 1, func() {
			from, in := copyOf(column), make([]value, 6)
			for i := range in {
				in[i] = s.load(at(from))
				build.ADDQ(srcRow, from)
			}
			for i, v := range apply(in) {
				whole.store(at(cell).Offset(6*i*vectorBytes()), v)
			}
			build.ADDQ(p.field("Src", "Col"), column)
			build.ADDQ(imm(vectorBytes()), cell)
		})
		row, cell := p.get("Dst", "P"), copyOf(between)
		build.ADDQ(done, row)
		consume(copyOf(imm(size)), 1, func() {
			to, in := copyOf(row), make([]value, 6)
			for i := range in {
				in[i] = whole.load(at(cell).Offset(i * vectorBytes()))
			}
			for _, v := range apply(in) {
				s.store(at(to), v)
				build.ADDQ(dstCol, to)
			}
			build.ADDQ(p.field("Dst", "Row"), row)
			build.ADDQ(imm(6*vectorBytes()), cell)
		})
	})
	finish()
}
