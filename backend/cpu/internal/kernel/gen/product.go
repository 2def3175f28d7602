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

// product emits the kernel for Products of one width, in bands of one height whose sums stay in registers.
func product(rows, vectors int) {
	p := function(fmt.Sprintf("product%dx%d", rows, vectors), "Product", "")
	b, loop := band{arguments: p, top: zeroed(), rows: rows}, newLabel("band")
	place(loop)
	sums := make([]value, rows)
	for i := range sums {
		sums[i] = zeros(vectors)
	}
	b.prefetch(vectors, "Dst")
	ifSet(p.field("Finish", "Residual", "P"), func() { b.prefetch(vectors, "Finish", "Residual") })
	ifSet(p.field("Depth"), func() { sumProducts(b, sums) })

	store := func(s span) {
		b.add(sums, s, "Partial")
		b.finish(sums, s)
	}
	last := p.get("Cols")
	build.SUBQ(imm((vectors-1)*isa.lanes), last)
	masked := func() { store(span{vectors, newMask(last)}) }
	if isa == avx512 {
		masked()
	} else { // whose masked stores are slow
		build.CMPQ(last, imm(isa.lanes))
		either(build.JNE, func() { store(span{vectors: vectors}) }, masked)
	}
	build.ADDQ(imm(rows), b.top)
	build.CMPQ(b.top, p.field("Rows"))
	build.JL(loop)
	finish()
}

func sumProducts(tile band, sums []value) {
	p := tile.arguments
	// The rows of A are addressed from their ends, so that one register both counts and indexes.
	depth, ends := p.get("Depth"), make([]reg.GPVirtual, len(sums))
	tile.eachRow([]string{"A"}, func(i int, row operand.Mem) {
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
	build.MOVQ(ahead, p.field("Ahead"))
}
