package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// mixedWidths emits the elementwise kernels whose tiles have elements of different sizes.
func mixedWidths() {
	comparisons()
	selection("choose", 4)
	selection("chooseWide", 8)
	accumulate()
	if isa.name == avx2.name { // memory sets its pace, so wider vectors would gain nothing
		addPicked()
	}
}

// eachVector emits body for each whole vector of an Operands, with the row and the column it is at.
func eachVector(p arguments, tiles []string, body func(rows []reg.GPVirtual, col reg.GPVirtual)) {
	eachRun(p, isa.lanes, tiles, body)
}

// eachRun is eachVector for runs of any number of elements.
func eachRun(p arguments, width int, tiles []string, body func(rows []reg.GPVirtual, col reg.GPVirtual)) {
	eachRow(p, tiles, func(rows []reg.GPVirtual) {
		col := zeroed()
		consume(p.get("Cols"), width, func() {
			body(rows, col)
			build.ADDQ(imm(width), col)
		})
	})
}

// A reader loads one vector.
type reader func(row, col reg.GPVirtual) reg.VecVirtual

// withReader emits body twice: for a tile that is dense along its rows, and for one that is constant.
func withReader(p arguments, tile string, size uint8, body func(reader)) {
	build.CMPQ(p.field(tile, "Col"), imm(0))
	either(build.JE, func() {
		body(func(row, col reg.GPVirtual) reg.VecVirtual { return span{vectors: 1}.load(at(row).Idx(col, size))[0] })
	}, func() {
		body(func(row, _ reg.GPVirtual) reg.VecVirtual {
			x := newValue(1)[0]
			map[uint8]instruction{4: build.VBROADCASTSS, 8: build.VBROADCASTSD}[size](at(row), x)
			return x
		})
	})
}

// selection takes elements of 4 or 8 bytes. For 8, each condition serves two lanes.
func selection(name string, size uint8) {
	p := function(name, "Operands", "")
	zero := zeros(1)
	withReader(p, "B", size, func(yes reader) {
		withReader(p, "C", size, func(no reader) {
			eachRun(p, vectorBytes()/int(size), []string{"Dst", "A", "B", "C"}, func(rows []reg.GPVirtual, col reg.GPVirtual) {
				truth := newValue(1)
				if condition := at(rows[1]).Idx(col, 1); size == 4 {
					build.VPMOVZXBD(condition, truth[0])
				} else {
					build.VPMOVZXBQ(condition, truth[0])
					truth = instruction(build.VPSHUFD).by(truth, 0b10_10_00_00)
				}
				build.VMOVUPS(choose(zero, less, toFloat(truth), value{yes(rows[2], col)}, value{no(rows[3], col)})[0], at(rows[0]).Idx(col, size))
			})
		})
	})
	finish()
}

// accumulate adds float32 elements to float64 ones.
func accumulate() {
	p := function("accumulate", "Operands", "")
	general := newLabel("general")
	accumulateLanes(p, general)
	place(general)
	eachRow(p, []string{"Dst", "A", "B"}, func(starts []reg.GPVirtual) {
		count, col := p.get("Cols"), zeroed()
		dst, a, b := at(starts[0]).Idx(col, 8), at(starts[1]).Idx(col, 8), at(starts[2]).Idx(col, 4)
		consume(count, isa.lanes/2, func() {
			x := newValue(1)[0]
			build.VCVTPS2PD(b, x)
			build.VADDPD(a, x, x)
			build.VMOVUPD(x, dst)
			build.ADDQ(imm(isa.lanes/2), col)
		})
		consume(count, 1, func() {
			x := build.XMM()
			build.VMOVSS(b, x)
			build.VCVTSS2SD(x, x, x)
			build.VADDSD(a, x, x)
			build.VMOVSD(x, dst)
			build.INCQ(col)
		})
	})
	finish()
}

// accumulateLanes keeps the totals in registers where all rows fold into one of 32, as in a long reduction.
func accumulateLanes(p arguments, otherwise operand.LabelRef) {
	const lanes = 32
	build.CMPQ(p.field("Cols"), imm(lanes))
	build.JNE(otherwise)
	build.CMPQ(p.field("Dst", "Row"), imm(0))
	build.JNE(otherwise)
	row, dst := span{vectors: 8 * lanes / vectorBytes()}, at(p.get("Dst", "P"))
	totals := row.load(dst)
	eachRow(p, []string{"B"}, func(starts []reg.GPVirtual) {
		build.PREFETCHT0(at(starts[0]).Offset(2 * streamAhead))
		build.PREFETCHT0(at(starts[0]).Offset(2*streamAhead + 64))
		for i, total := range totals {
			x := newValue(1)[0]
			build.VCVTPS2PD(at(starts[0]).Offset(i*vectorBytes()/2), x)
			build.VADDPD(x, total, total)
		}
	})
	row.store(dst, totals)
	finish()
}

// addPicked adds up rows of a table, with as many columns of the sum in registers as fit.
func addPicked() {
	p := function("addPicked", "Operands", "")
	dst, table, stride, cols := p.get("Dst", "P"), p.get("A", "P"), p.get("A", "Row"), p.get("Cols")
	for vectors := 8; vectors > 0; vectors /= 2 {
		part, bytes := span{vectors: vectors}, vectors*vectorBytes()
		consume(cols, vectors*isa.lanes, func() {
			totals := part.load(at(dst))
			eachRow(p, []string{"B", "C"}, func(indices []reg.GPVirtual) {
				row, later := copyOf(at(indices[0])), copyOf(at(indices[1]))
				build.IMULQ(stride, row)
				build.IMULQ(stride, later)
				for offset := 0; offset < bytes; offset += 64 {
					build.PREFETCHT0(at(table).Idx(later, 1).Offset(offset))
				}
				for i, total := range totals {
					build.VADDPS(at(table).Idx(row, 1).Offset(i*vectorBytes()), total, total)
				}
			})
			part.store(at(dst), totals)
			build.ADDQ(imm(bytes), dst)
			build.ADDQ(imm(bytes), table)
		})
	}
	finish()
}
