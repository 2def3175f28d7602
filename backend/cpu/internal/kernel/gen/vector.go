package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A value is several vector registers that go through the same instructions, which interleaves
// their chains of dependent operations. A value of one register stands for any number of copies.
type value []reg.VecVirtual

func (v value) at(i int) reg.VecVirtual { return v[min(i, len(v)-1)] }

func vectorBytes() int { return 4 * isa.lanes }

func newValue(vectors int) value {
	v := make(value, vectors)
	for i := range v {
		if v[i] = build.YMM(); isa == avx512 {
			v[i] = build.ZMM()
		}
	}
	return v
}

func zeros(vectors int) value {
	if isa == neon {
		return bits(0)
	}
	v := newValue(vectors)
	for _, r := range v {
		build.VXORPS(r, r, r)
	}
	return v
}

func broadcast(m operand.Mem) value {
	v := newValue(1)
	build.VBROADCASTSS(m, v[0])
	return v
}

var data = map[string]operand.Mem{}

func table(name string, words ...uint32) operand.Mem {
	if _, ok := data[name]; !ok {
		data[name] = build.GLOBL(name, attr.RODATA|attr.NOPTR)
		for i, word := range words {
			build.DATA(4*i, operand.U32(word))
		}
	}
	return data[name]
}

var bits = func(word uint32) value { return broadcast(table(fmt.Sprintf("bits%08x", word), word)) }

func constant(x float32) value { return bits(math.Float32bits(x)) }

// A span is some consecutive vectors in memory. With a mask, only part of the last one is touched.
type span struct {
	vectors int
	mask    reg.Register
	count   reg.GPVirtual // if present, the lanes that the mask has
}

// newMask returns the mask of the first count lanes.
func newMask(count reg.GPVirtual) reg.Register {
	if isa == avx512 {
		word, mask := build.GP32(), build.K()
		build.MOVL(operand.U32(0xffff), word)
		build.BZHIL(count.As32(), word, word)
		build.KMOVW(word, mask)
		return mask
	}
	const on = math.MaxUint32
	ramp, back, mask := build.GP64(), copyOf(count), build.YMM()
	build.LEAQ(table("ramp", on, on, on, on, on, on, on, on, 0, 0, 0, 0, 0, 0, 0, 0), ramp)
	build.NEGQ(back)
	build.VMOVUPS(at(ramp).Offset(32).Idx(back, 4), mask)
	return mask
}

// part returns the span of one of s's vectors.
func (s span) part(i int) span {
	if i < s.vectors-1 {
		return span{vectors: 1}
	}
	return span{1, s.mask, s.count}
}

// load gives zeros in the lanes that the mask excludes.
func (s span) load(m operand.Mem) value {
	v := newValue(s.vectors)
	for i, r := range v {
		switch source, mask := m.Offset(i*vectorBytes()), s.part(i).mask; {
		case mask == nil:
			build.VMOVUPS(source, r)
		case isa == avx512:
			build.VMOVUPS_Z(source, mask, r)
		default:
			build.VMASKMOVPS(source, mask, r)
		}
	}
	return v
}

// operand returns vector i as the last source of an instruction, without a load where it can.
func (s span) operand(m operand.Mem, i int) operand.Op {
	if m = m.Offset(i * vectorBytes()); s.part(i).mask == nil {
		return m
	}
	return s.part(i).load(m)[0]
}

func (s span) store(m operand.Mem, v value) {
	for i := range s.vectors {
		switch target, mask := m.Offset(i*vectorBytes()), s.part(i).mask; {
		case mask == nil:
			build.VMOVUPS(v.at(i), target)
		case isa == avx512:
			build.VMOVUPS(v.at(i), mask, target)
		case s.count != nil:
			storeInPieces(target, v.at(i), s.count)
		default:
			build.VMASKMOVPS(v.at(i), mask, target)
		}
	}
}

// storeInPieces stores fewer than 8 lanes. A masked store takes AMD's processors several times as long.
func storeInPieces(m operand.Mem, v reg.VecVirtual, count reg.GPVirtual) {
	to, rest := build.GP64(), build.XMM()
	build.LEAQ(m, to)
	build.VMOVAPS(v.AsX(), rest)
	piece := func(lanes int, body func()) {
		build.TESTQ(imm(lanes), count)
		unless(build.JE, body)
	}
	piece(4, func() {
		build.VMOVUPS(rest, at(to))
		build.VEXTRACTF128(operand.U8(1), v, rest)
		build.ADDQ(imm(16), to)
	})
	piece(2, func() {
		build.VMOVLPS(rest, at(to))
		build.VMOVHLPS(rest, rest, rest)
		build.ADDQ(imm(8), to)
	})
	piece(1, func() { build.VMOVSS(rest, at(to)) })
}

// padded returns v with filler in the lanes that the mask excludes.
func (s span) padded(v value, filler float32) value {
	if s.mask == nil {
		return v
	}
	return value{blend(s.mask, v[0], constant(filler)[0])}
}

func blend(mask reg.Register, yes, no reg.VecVirtual) reg.VecVirtual {
	r := newValue(1)[0]
	if isa == avx512 {
		build.VXORPS(r, r, r) // avo takes a masked result for an operand too, and would keep it alive from the start
		build.VBLENDMPS(yes, no, mask, r)
	} else {
		build.VBLENDVPS(mask, yes, no, r)
	}
	return r
}

// The predicates of VCMPPS.
const (
	equal     operand.U8 = 0x00
	unordered operand.U8 = 0x03
	less      operand.U8 = 0x11
	lessEqual operand.U8 = 0x12
)

// choose returns yes where a and b satisfy the predicate, and no elsewhere.
var choose = func(a value, predicate operand.U8, b, yes, no value) value {
	out := make(value, max(len(a), len(b), len(yes), len(no)))
	for i := range out {
		out[i] = blend(compare(a.at(i), predicate, b.at(i)), yes.at(i), no.at(i))
	}
	return out
}

func maskRegister() reg.Register {
	if isa == avx512 {
		return build.K()
	}
	return build.YMM()
}

func compare(a reg.VecVirtual, predicate operand.U8, b reg.VecVirtual) reg.Register {
	mask := maskRegister()
	build.VCMPPS(predicate, b, a, mask)
	return mask
}

type instruction func(...operand.Op)

func (op instruction) of(a, b value) value {
	out := newValue(max(len(a), len(b)))
	for i, r := range out {
		op(b.at(i), a.at(i), r)
	}
	return out
}

// each applies an instruction of one operand.
func (op instruction) each(a value) value {
	out := newValue(len(a))
	for i, r := range out {
		op(a[i], r)
	}
	return out
}

// by applies a shift or a shuffle.
func (op instruction) by(a value, count uint8) value {
	out := newValue(len(a))
	for i, r := range out {
		op(operand.U8(count), a[i], r)
	}
	return out
}

// into is a = a op b.
func (op instruction) into(a, b value) {
	for i, r := range a {
		op(b.at(i), r, r)
	}
}

// NEON replaces these, and the other operations that are variables.
var (
	add = instruction(build.VADDPS).of
	sub = instruction(build.VSUBPS).of
	mul = instruction(build.VMULPS).of
	div = instruction(build.VDIVPS).of
	and = instruction(build.VANDPS).of
	or  = instruction(build.VORPS).of
	xor = instruction(build.VXORPS).of

	addInt     = instruction(build.VPADDD).of
	subInt     = instruction(build.VPSUBD).of
	shiftLeft  = instruction(build.VPSLLD).by
	shiftRight = instruction(build.VPSRAD).by // it keeps the sign
	toFloat    = instruction(build.VCVTDQ2PS).each
	toInt      = instruction(build.VCVTPS2DQ).each // to the nearest
	sqrt       = instruction(build.VSQRTPS).each

	// These two give their second operand if the two are equal or unordered.
	larger  = instruction(build.VMAXPS).of
	smaller = instruction(build.VMINPS).of
)

func clone(v value, vectors int) value {
	out := newValue(vectors)
	for i, r := range out {
		build.VMOVAPS(v.at(i), r)
	}
	return out
}

// fma returns a*b + c, rounded once.
var fma = func(a, b, c value) value {
	out := clone(c, max(len(a), len(b), len(c)))
	for i, r := range out {
		build.VFMADD231PS(b.at(i), a.at(i), r)
	}
	return out
}

// polynomial takes the coefficients from the lowest power up.
func polynomial(x value, coefficients ...float32) value {
	last := len(coefficients) - 1
	if isa == neon {
		if last == 0 {
			return constant(coefficients[0])
		}
		return fma(polynomial(x, coefficients[1:]...), x, constant(coefficients[0]))
	}
	sum := clone(constant(coefficients[last]), len(x))
	for k := last - 1; k >= 0; k-- {
		c := constant(coefficients[k])
		for i, r := range sum {
			build.VFMADD213PS(c[0], x[i], r)
		}
	}
	return sum
}
