package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// conversions emits the casts. Every processor that has AVX2 has the instructions for float16.
func conversions() {
	converted := func(load instruction) instruction {
		return func(o ...operand.Op) {
			load(o...)
			build.VCVTDQ2PS(o[1], o[1])
		}
	}
	widening("fromHalf", 2, 4, build.VCVTPH2PS)
	widening("fromBFloat", 2, 4, loadBFloat)
	widening("fromInt32", 4, 4, build.VCVTDQ2PS)
	widening("fromInt8", 1, 4, converted(build.VPMOVSXBD))
	widening("fromUint8", 1, 4, converted(build.VPMOVZXBD))
	widening("int8To16", 1, 2, build.VPMOVSXBW)
	widening("uint8To16", 1, 2, build.VPMOVZXBW)
	widening("int8To32", 1, 4, build.VPMOVSXBD)
	widening("uint8To32", 1, 4, build.VPMOVZXBD)
	widening("uint8To64", 1, 8, build.VPMOVZXBQ)
	widening("int32To64", 4, 8, build.VPMOVSXDQ)
	widening("twice", 4, 8, func(o ...operand.Op) {
		build.VPMOVZXDQ(o...)
		build.VPSHUFD(operand.U8(0b10_10_00_00), o[1], o[1])
	})
	widening("toDouble", 4, 8, build.VCVTPS2PD)

	eachRun(function("fromDouble", "Operands", ""), isa.lanes/2, []string{"Dst", "A"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
		x := span{vectors: 1}.load(at(rows[1]).Idx(col, 8))[0]
		half, convert := x.AsX(), instruction(build.VCVTPD2PSY)
		if isa == avx512 {
			half, convert = x.AsY(), build.VCVTPD2PS
		}
		convert(x, half)
		build.VMOVUPS(half, at(rows[0]).Idx(col, 4))
	})
	finish()
	narrowing("toHalf", 2, func(x value, dst operand.Mem) {
		const nearestEven = 0
		build.VCVTPS2PH(operand.U8(nearestEven), x[0], dst)
	})
	narrowing("toBFloat", 2, storeBFloat)
	narrowing("toInt8", 1, func(x value, dst operand.Mem) { storeBytes(saturated(x, -128, 127), dst, true) })
	narrowing("toUint8", 1, func(x value, dst operand.Mem) { storeBytes(saturated(x, 0, 255), dst, false) })

	if isa == avx2 { // wider vectors would need other shuffles, and memory is the limit
		pairs()
	}
	quantize("quantizeInt8", -128, 127)
	quantize("quantizeUint8", 0, 255)
	dequantize("dequantizeInt8", build.VPMOVSXBD)
	dequantize("dequantizeUint8", build.VPMOVZXBD)
}

// pairs emits the moves between a row and every other element, as of complex numbers.
func pairs() {
	eachVector(function("everyOther", "Operands", ""), []string{"Dst", "A"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
		build.VMOVUPS(everyOther(at(rows[1]).Idx(col, 8)), at(rows[0]).Idx(col, 4))
	})
	finish()
	eachVector(function("interleave", "Operands", ""), []string{"Dst", "A", "B"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
		a, b, x := build.YMM(), build.YMM(), build.YMM()
		build.VPERMPD(operand.U8(0b11_01_10_00), at(rows[1]).Idx(col, 4), a)
		build.VPERMPD(operand.U8(0b11_01_10_00), at(rows[2]).Idx(col, 4), b)
		for half, unpack := range []instruction{build.VUNPCKLPS, build.VUNPCKHPS} {
			unpack(b, a, x)
			build.VMOVUPS(x, at(rows[0]).Idx(col, 8).Offset(32*half))
		}
	})
	finish()
}

// withGrid emits a kernel whose B is a scale, and C a zero point.
func withGrid(name string, body func(dst, src, col reg.GPVirtual, scale, zero value)) {
	p := function(name, "Operands", "")
	scale, zero := broadcast(at(p.get("B", "P"))), broadcast(at(p.get("C", "P")))
	eachVector(p, []string{"Dst", "A"}, func(rows []reg.GPVirtual, col reg.GPVirtual) { body(rows[0], rows[1], col, scale, zero) })
	finish()
}

func quantize(name string, least, most float32) {
	withGrid(name, func(dst, src, col reg.GPVirtual, scale, zero value) {
		x := add(rounding(0)(div(span{vectors: 1}.load(at(src).Idx(col, 4)), scale)), zero)
		storeBytes(saturated(x, least, most), at(dst).Idx(col, 1), least < 0)
	})
}

func dequantize(name string, load instruction) {
	withGrid(name, func(dst, src, col reg.GPVirtual, scale, zero value) {
		x := newValue(1)
		load(at(src).Idx(col, 1), x[0])
		build.VMOVUPS(mul(sub(toFloat(x), zero), scale)[0], at(dst).Idx(col, 4))
	})
}

// widening emits a cast whose results fill a vector.
func widening(name string, from, to uint8, load instruction) {
	eachRun(function(name, "Operands", ""), vectorBytes()/int(to), []string{"Dst", "A"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
		x := newValue(1)[0]
		load(at(rows[1]).Idx(col, from), x)
		build.VMOVUPS(x, at(rows[0]).Idx(col, to))
	})
	finish()
}

// narrowing emits a cast from float32.
func narrowing(name string, to uint8, store func(x value, dst operand.Mem)) {
	eachVector(function(name, "Operands", ""), []string{"Dst", "A"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
		store(span{vectors: 1}.load(at(rows[1]).Idx(col, 4)), at(rows[0]).Idx(col, to))
	})
	finish()
}

// loadBFloat takes one shuffle on AVX2, since a shift would compete with a product's multiplications.
func loadBFloat(o ...operand.Op) {
	if isa != avx512 {
		var order []uint32 // of each lane's bytes, of which the lower two are zero
		for i := range uint32(8) {
			order = append(order, (2*i+1)<<24|2*i<<16|0x8080)
		}
		build.VBROADCASTI128(o[0], o[1])
		build.VPSHUFB(table("upperHalves", order...), o[1], o[1])
		return
	}
	build.VPMOVZXWD(o...)
	build.VPSLLD(operand.U8(16), o[1], o[1])
}

// roundedToBFloat leaves each result as an int16 in its lane.
func roundedToBFloat(x value) value {
	odd := and(shiftRight(x, 16), bits(1))
	return choose(x, unordered, x, bits(0x7fff), shiftRight(addInt(addInt(x, bits(0x7fff)), odd), 16))
}

// nearestBFloat rounds as roundedToBFloat does, but leaves float32.
func nearestBFloat(x value) value {
	odd := and(shiftRight(x, 16), bits(1))
	return choose(x, unordered, x, bits(0x7fff0000), and(addInt(addInt(x, bits(0x7fff)), odd), bits(0xffff0000)))
}

func storeBFloat(x value, dst operand.Mem) {
	rounded := roundedToBFloat(x)[0]
	if isa == avx512 {
		build.VPMOVDW(rounded, dst)
		return
	}
	build.VMOVUPS(packHalves(build.VPACKSSDW, rounded), dst)
}

// saturated rounds to the nearest int32 within bounds. NaN gives 0.
func saturated(x value, least, most float32) reg.VecVirtual {
	if least < 0 {
		x = choose(x, unordered, x, zeros(1), x)
	}
	return toInt(smaller(larger(x, constant(least)), constant(most)))[0]
}

// storeBytes stores int32 elements that fit in 8 bits.
func storeBytes(x reg.VecVirtual, dst operand.Mem, signed bool) {
	if isa == avx512 {
		build.VPMOVDB(x, dst)
		return
	}
	packed, pack := packHalves(build.VPACKSSDW, x), build.VPACKUSWB
	if signed {
		pack = build.VPACKSSWB
	}
	pack(packed, packed, packed)
	build.VMOVQ(packed, dst)
}

func packHalves(pack instruction, x reg.VecVirtual) reg.VecVirtual {
	packed := build.XMM()
	build.VEXTRACTI128(operand.U8(1), x, packed)
	pack(packed, x.AsX(), packed)
	return packed
}

// otherTypes emits the binary ops on other types than float32.
func otherTypes() {
	lanewise("maxInt8", 1, build.VPMAXSB)
	lanewise("maxUint8", 1, build.VPMAXUB)
	lanewise("minUint8", 1, build.VPMINUB)
	for i, suffix := range []string{"Bytes", "Int32", "Int64"} {
		size := []uint8{1, 4, 8}[i]
		lanewise("and"+suffix, size, build.VANDPS)
		lanewise("or"+suffix, size, build.VORPS)
		lanewise("xor"+suffix, size, build.VXORPS)
	}
	lanewise("addInt16", 2, build.VPADDW)
	lanewise("subInt16", 2, build.VPSUBW)
	lanewise("shrInt32", 4, build.VPSRAVD)
	lanewise("addInt32", 4, build.VPADDD)
	lanewise("subInt32", 4, build.VPSUBD)
	lanewise("mulInt32", 4, build.VPMULLD)
	lanewise("maxInt32", 4, build.VPMAXSD)
	lanewise("minInt32", 4, build.VPMINSD)
	lanewise("addInt64", 8, build.VPADDQ)
	lanewise("subInt64", 8, build.VPSUBQ)
	lanewise("mulInt64", 8, multiplyInt64)
	lanewise("addDouble", 8, build.VADDPD)
	lanewise("subDouble", 8, build.VSUBPD)
	lanewise("mulDouble", 8, build.VMULPD)
	lanewise("divDouble", 8, build.VDIVPD)
	lanewise("maxInt64", 8, extremeInt64(true))
	lanewise("minInt64", 8, extremeInt64(false))
}

// multiplyInt64 works by halves, since AVX2 has no instruction for it.
func multiplyInt64(o ...operand.Op) {
	a, b, times := value{o[0].(reg.VecVirtual)}, value{o[1].(reg.VecVirtual)}, instruction(build.VPMULUDQ).of
	upper := func(x value) value { return instruction(build.VPSRLQ).by(x, 32) }
	cross := instruction(build.VPADDQ).of(times(upper(a), b), times(a, upper(b)))
	build.VPADDQ(times(a, b)[0], instruction(build.VPSLLQ).by(cross, 32)[0], o[2])
}

func extremeInt64(largest bool) instruction {
	if isa == avx512 {
		return map[bool]instruction{true: build.VPMAXSQ, false: build.VPMINSQ}[largest]
	}
	return func(o ...operand.Op) {
		greater := build.YMM()
		if build.VPCMPGTQ(o[0], o[1], greater); !largest {
			o[0], o[1] = o[1], o[0]
		}
		build.VBLENDVPD(greater, o[1], o[0], o[2])
	}
}

func lanewise(name string, size uint8, op instruction) {
	p := function(name, "Operands", "")
	repeat := map[uint8]instruction{1: build.VPBROADCASTB, 2: build.VPBROADCASTW, 4: build.VPBROADCASTD, 8: build.VPBROADCASTQ}[size]
	read := func(dense bool, row, col reg.GPVirtual) value {
		if dense {
			return span{vectors: 1}.load(at(row).Idx(col, size))
		}
		x := newValue(1)
		repeat(at(row), x[0])
		return x
	}
	with := func(a, b bool) func() {
		return func() {
			eachRun(p, vectorBytes()/int(size), []string{"Dst", "A", "B"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
				build.VMOVUPS(op.of(read(a, rows[1], col), read(b, rows[2], col))[0], at(rows[0]).Idx(col, size))
			})
		}
	}
	build.CMPQ(p.field("A", "Col"), imm(0))
	either(build.JNE, with(false, true), func() {
		build.CMPQ(p.field("B", "Col"), imm(0))
		either(build.JNE, with(true, false), with(true, true))
	})
	finish()
}
