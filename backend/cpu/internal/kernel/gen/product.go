package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const maxRows = 6

func products() {
	for rows := 1; rows <= maxRows; rows++ {
		for vectors := 1; vectors <= isa.panel; vectors++ {
			product(rows, vectors)
		}
	}
}

// product emits the kernel for a Product of one height and width, whose sums stay in registers.
func product(rows, vectors int) {
	p := function(fmt.Sprintf("product%dx%d", rows, vectors), "Product", "")
	sums := make([]value, rows)
	for i := range sums {
		sums[i] = zeros(vectors)
	}
	prefetchTile(p, "Dst", rows, vectors)
	ifSet(p.field("Residual", "P"), func() { prefetchTile(p, "Residual", rows, vectors) })
	ifSet(p.field("Depth"), func() { sumProducts(p, sums) })

	last := p.get("Cols")
	build.SUBQ(imm((vectors-1)*isa.lanes), last)
	masked := func() { finishProduct(p, sums, span{vectors, newMask(last)}) }
	if isa == avx512 {
		masked()
	} else { // whose masked stores are slow
		build.CMPQ(last, imm(isa.lanes))
		either(build.JNE, func() { finishProduct(p, sums, span{vectors: vectors}) }, masked)
	}
	finish()
}

// tileRows emits body for each row of a tile.
func tileRows(p arguments, tile string, rows int, body func(i int, row operand.Mem)) {
	row := p.get(tile, "P")
	for i := range rows {
		if i > 0 {
			build.ADDQ(p.field(tile, "Row"), row)
		}
		body(i, at(row))
	}
}

func prefetchTile(p arguments, tile string, rows, vectors int) {
	tileRows(p, tile, rows, func(_ int, row operand.Mem) {
		for offset := 0; offset < vectors*vectorBytes(); offset += 64 {
			build.PREFETCHT0(row.Offset(offset))
		}
	})
}

func sumProducts(p arguments, sums []value) {
	// The rows of A are addressed from their ends, so that one register both counts and indexes.
	depth, ends := p.get("Depth"), make([]reg.GPVirtual, len(sums))
	tileRows(p, "A", len(sums), func(i int, row operand.Mem) {
		ends[i] = build.GP64()
		build.LEAQ(row.Idx(depth, 4), ends[i])
	})
	build.NEGQ(depth)
	b, stride, ahead, step := p.get("B", "P"), p.get("B", "Row"), p.get("Ahead"), p.get("AheadStep")

	loop := newLabel("depth")
	place(loop)
	weights := span{vectors: len(sums[0])}.load(at(b))
	build.PREFETCHT1(at(ahead))
	for i, row := range sums {
		x := broadcast(at(ends[i]).Idx(depth, 4))
		for j, sum := range row {
			build.VFMADD231PS(weights[j], x[0], sum)
		}
	}
	build.ADDQ(stride, b)
	build.ADDQ(step, ahead)
	build.INCQ(depth)
	build.JNE(loop)
}

func finishProduct(p arguments, sums []value, s span) {
	addTile := func(tile string) {
		ifSet(p.field(tile, "P"), func() {
			tileRows(p, tile, len(sums), func(i int, row operand.Mem) {
				for j, sum := range sums[i] {
					build.VADDPS(s.operand(row, j), sum, sum)
				}
			})
		})
	}
	perColumn := func(field string, op instruction) {
		ifSet(p.field(field), func() {
			x := s.load(at(p.get(field)))
			for _, row := range sums {
				op.into(row, x)
			}
		})
	}
	addTile("Partial")
	perColumn("Scale", build.VMULPS)
	perColumn("Bias", build.VADDPS)
	addTile("Residual")
	build.CMPB(p.field("Rectify"), operand.U8(0))
	unless(build.JE, func() {
		zero := zeros(1)[0]
		for _, row := range sums {
			for _, sum := range row {
				build.VMAXPS(sum, zero, sum)
				build.VADDPS(zero, sum, sum) // -0 becomes 0, as in maximum
			}
		}
	})
	tileRows(p, "Dst", len(sums), func(i int, row operand.Mem) { s.store(row, sums[i]) })
}
