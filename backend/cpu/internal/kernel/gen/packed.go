package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These describe a Group in ../args.go, and the rows of them that one kernel takes.
const (
	groupScale, groupSum, groupBytes = 32, 36, 40
	groupRows                        = 4
)

// packed emits the kernels for weights of a few bits.
func packed() {
	for _, width := range []uint8{2, 4, 8} {
		expand(width)
		dot(width)
	}
	for rows := 1; rows <= groupRows; rows++ {
		if grouped(fmt.Sprint("grouped", rows), rows, false); isa == avx512 {
			grouped(fmt.Sprint("groupedVNNI", rows), rows, true)
		}
	}
	if isa == avx2 { // a group is too short to gain from wider vectors
		roundGroups()
	}
}

func panel() span { return span{vectors: isa.panel} }

// eachBlock emits body for each block, with the addresses of its scales and zeros, and of the next
// row of words, which body advances.
func eachBlock(p arguments, body func(words reg.GPVirtual, scales, zeros operand.Mem)) {
	words, scales, zeros := p.get("Words", "P"), p.get("Scales", "P"), p.get("Zeros", "P")
	consume(p.get("Count"), 1, func() {
		build.PREFETCHT0(at(scales).Offset(streamAhead / 2))
		body(words, at(scales), at(zeros))
		build.ADDQ(p.field("Scales", "Row"), scales)
		build.ADDQ(p.field("Zeros", "Row"), zeros)
	})
}

func nextWords(words reg.GPVirtual) value {
	for offset := 0; offset < isa.panel*vectorBytes(); offset += 64 {
		build.PREFETCHT0(at(words).Offset(2*streamAhead + offset))
	}
	w := panel().load(at(words))
	build.ADDQ(imm(isa.panel*vectorBytes()), words)
	return w
}

// eachWeight emits use for each row of weights, as floats.
func eachWeight(p arguments, width uint8, use func(weights value)) {
	mask := bits(1<<width - 1)
	eachBlock(p, func(words reg.GPVirtual, scales, zeros operand.Mem) {
		scale, zero := panel().load(scales), panel().load(zeros)
		consume(p.get("Length"), 1, func() {
			w := nextWords(words)
			for shift := uint8(0); shift < 32; shift += width {
				q := w
				if shift > 0 {
					q = instruction(build.VPSRLD).by(q, shift)
				}
				if shift+width < 32 {
					q = and(q, mask)
				}
				use(mul(sub(toFloat(q), zero), scale))
			}
		})
	})
}

func expand(width uint8) {
	p := function(fmt.Sprint("expand", width), "Blocks", "")
	dst := p.get("Dst", "P")
	eachWeight(p, width, func(weights value) {
		panel().store(at(dst), weights)
		build.ADDQ(imm(isa.panel*vectorBytes()), dst)
	})
	finish()
}

func dot(width uint8) {
	p := function(fmt.Sprint("dot", width), "Blocks", "")
	a, sums := p.get("A", "P"), zeros(isa.panel)
	eachWeight(p, width, func(weights value) {
		x := broadcast(at(a))
		for j, sum := range sums {
			build.VFMADD231PS(weights[j], x[0], sum)
		}
		build.ADDQ(imm(4), a)
	})
	dst := at(p.get("Dst", "P"))
	panel().store(dst, add(sums, panel().load(dst)))
	finish()
}

// grouped multiplies rows of Groups by 4-bit weights. Without VNNI a group's sums are in 16 bits,
// which hold 16 products of at most 15 * 127.
func grouped(name string, rows int, vnni bool) {
	p := function(name, "Blocks", "")
	a, dst, mask := make([]reg.GPVirtual, rows), p.get("Dst", "P"), bits(0x0f0f0f0f)
	for i := range a {
		if a[i] = p.get("A", "P"); i > 0 {
			build.MOVQ(a[i-1], a[i])
			build.ADDQ(p.field("A", "Row"), a[i])
		}
	}
	eachBlock(p, func(words reg.GPVirtual, scales, zeroPoints operand.Mem) {
		consume(p.get("Length"), 4, func() {
			sums, row := sumGroup(a, words, mask, vnni), copyOf(dst)
			for i, sum := range sums {
				if !vnni {
					sum = instruction(build.VPMADDWD).of(sum, bits(0x00010001))
				}
				sum = toFloat(sum)
				total, scale := broadcast(at(a[i]).Offset(groupSum)), broadcast(at(a[i]).Offset(groupScale))
				for j, x := range sum {
					factor := newValue(1)[0]
					build.VFNMADD231PS(panel().operand(zeroPoints, j), total[0], x)
					build.VMULPS(panel().operand(scales, j), scale[0], factor)
					build.VFMADD213PS(panel().operand(at(row), j), factor, x)
				}
				panel().store(at(row), sum)
				build.ADDQ(p.field("Dst", "Row"), row)
				build.ADDQ(imm(groupBytes), a[i])
			}
		})
	})
	finish()
}

func sumGroup(a []reg.GPVirtual, words reg.GPVirtual, mask value, vnni bool) []value {
	sums := make([]value, len(a))
	for word := range 4 {
		w := nextWords(words)
		for half := range 2 {
			if half == 1 {
				w = instruction(build.VPSRLD).by(w, 4)
			}
			weights := and(w, mask)
			for i := range sums {
				x := broadcast(at(a[i]).Offset(16*half + 4*word))
				switch {
				case vnni:
					if sums[i] == nil {
						sums[i] = zeros(isa.panel)
					}
					for j, sum := range sums[i] {
						build.VPDPBUSD(x[0], weights[j], sum)
					}
				case sums[i] == nil:
					sums[i] = instruction(build.VPMADDUBSW).of(weights, x)
				default:
					for j := range weights {
						instruction(build.VPADDW).into(sums[i][j:j+1], instruction(build.VPMADDUBSW).of(weights[j:j+1], x))
					}
				}
			}
		}
	}
	return sums
}

// roundGroups makes Groups. Magnitudes are compared as integers, so that NaN reaches the scale.
func roundGroups() {
	p := function("roundGroups", "Operands", "")
	evensFirst := span{vectors: 1}.load(table("evensFirst", 0, 2, 4, 6, 1, 3, 5, 7))
	eachRow(p, []string{"Dst", "A"}, func(starts []reg.GPVirtual) {
		dst, src := copyOf(starts[0]), copyOf(starts[1])
		consume(p.get("Cols"), 32, func() {
			x := instruction(build.VPERMPS).of(evensFirst, span{vectors: 4}.load(at(src)))
			largest := larger(constant(1e-30), across(build.VPMAXSD, abs(x)))
			q := toInt(mul(x, div(constant(127), largest)))
			words := instruction(build.VPACKSSDW).of(value{q[0], q[2]}, value{q[1], q[3]})
			build.VMOVUPS(instruction(build.VPACKSSWB).of(words[:1], words[1:])[0], at(dst))
			build.VMOVSS(div(largest, constant(127))[0].AsX(), at(dst).Offset(groupScale))
			build.VMOVSS(toFloat(across(build.VPADDD, q))[0].AsX(), at(dst).Offset(groupSum))
			build.ADDQ(imm(4*32), src)
			build.ADDQ(imm(groupBytes), dst)
		})
	})
	finish()
}

// across combines all the elements of four vectors of eight, into every lane of one.
func across(op instruction, v value) value {
	v = op.of(v[:2], v[2:])
	v = op.of(v[:1], v[1:])
	v = op.of(v, instruction(build.VPERMQ).by(v, 0b01_00_11_10))
	v = op.of(v, instruction(build.VPSHUFD).by(v, 0b01_00_11_10))
	return op.of(v, instruction(build.VPSHUFD).by(v, 0b10_11_00_01))
}
