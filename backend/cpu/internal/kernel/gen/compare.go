package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// A test compares two vectors, and gives a mask as compare does.
type test func(a reg.VecVirtual, predicate operand.U8, b reg.VecVirtual) reg.Register

func comparisons() {
	for _, kind := range []struct {
		suffix string
		size   uint8
		test   test
	}{
		{"", 4, compare}, {"Double", 8, compareDoubles},
		{"Int32", 4, compareIntegers(build.VPCMPD, build.VPCMPEQD, build.VPCMPGTD)},
		{"Int64", 8, compareIntegers(build.VPCMPQ, build.VPCMPEQQ, build.VPCMPGTQ)},
	} {
		comparison("equal"+kind.suffix, kind.size, kind.test, equal)
		comparison("less"+kind.suffix, kind.size, kind.test, less)
		comparison("lessEqual"+kind.suffix, kind.size, kind.test, lessEqual)
	}
}

func compareDoubles(a reg.VecVirtual, predicate operand.U8, b reg.VecVirtual) reg.Register {
	mask := maskRegister()
	build.VCMPPD(predicate, b, a, mask)
	return mask
}

// compareIntegers takes AVX-512's instruction for any predicate, and the only two that AVX2 has.
func compareIntegers(general, same, greater instruction) test {
	return func(a reg.VecVirtual, predicate operand.U8, b reg.VecVirtual) reg.Register {
		switch mask := maskRegister(); {
		case isa == avx512:
			general(predicate&7, b, a, mask) // the low bits mean the same as for floats
			return mask
		case predicate == equal:
			return same.of(value{a}, value{b})[0]
		case predicate == less:
			return greater.of(value{b}, value{a})[0]
		}
		return xor(greater.of(value{a}, value{b}), bits(math.MaxUint32))[0]
	}
}

func comparison(name string, size uint8, test test, predicate operand.U8) {
	p := function(name, "Operands", "")
	store := storeWideTruths
	if size == 4 {
		one, zero := bits(1)[0], zeros(1)[0]
		store = func(mask reg.Register, dst operand.Mem) { storeBytes(blend(mask, one, zero), dst, true) }
	}
	withReader(p, "A", size, func(a reader) {
		withReader(p, "B", size, func(b reader) {
			eachRun(p, vectorBytes()/int(size), []string{"Dst", "A", "B"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
				store(test(a(rows[1], col), predicate, b(rows[2], col)), at(rows[0]).Idx(col, 1))
			})
		})
	})
	finish()
}

// storeWideTruths stores a bool for each 64-bit lane of a mask.
func storeWideTruths(mask reg.Register, dst operand.Mem) {
	if isa == avx512 {
		truths := build.XMM()
		build.VPMOVM2B(mask, truths)
		build.VPABSB(truths, truths)
		build.VMOVQ(truths, dst)
		return
	}
	truths := build.GP32()
	build.VMOVMSKPD(mask, truths)
	build.IMUL3L(operand.U32(1|1<<7|1<<14|1<<21), truths, truths) // which moves bit i to bit 8i, among others
	build.ANDL(operand.U32(0x01010101), truths)
	build.MOVL(truths, dst)
}
