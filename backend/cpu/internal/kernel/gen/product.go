package main

import (
	"fmt"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are as in package kernel.
const (
	maxRows  = 6
	rowWidth = 64
)

// The formats in ../args.go.
const (
	inFloat32 = iota
	inFloat16
	inBFloat16
	inPairs
	inWidePairs
	inSmallQuads
	inQuads
	inSignedQuads
)

func products() {
	for rows := 1; rows <= maxRows; rows++ {
		for vectors := 1; vectors <= isa.panel; vectors++ {
			product(rows, vectors)
		}
	}
	if vectors := rowWidth / isa.lanes; vectors > isa.panel {
		product(1, vectors)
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
	ifSet(p.field("Depth"), func() { sumInFormat(b, sums, inFloat32) })

	store := func(s span) {
		build.CMPQ(formatOf(p), imm(inPairs))
		either(build.JGE, func() { b.add(build.VADDPS, sums, s, "Partial") }, func() { b.add(build.VPADDD, sums, s, "Partial") })
		b.finish(sums, s)
	}
	last := p.get("Cols")
	build.SUBQ(imm((vectors-1)*isa.lanes), last)
	masked := func() { store(span{vectors: vectors, mask: newMask(last)}) }
	switch {
	case vectors > isa.panel:
		store(span{vectors: vectors})
	case isa == avx512:
		masked()
	default: // AVX2's masked stores are slow
		build.CMPQ(last, imm(isa.lanes))
		either(build.JNE, func() { store(span{vectors: vectors}) }, masked)
	}
	build.ADDQ(imm(rows), b.top)
	build.CMPQ(b.top, p.field("Rows"))
	build.JL(loop)
	finish()
}

// formatOf finds a Product's Format by the field after it, since avo resolves no named types.
func formatOf(p arguments) operand.Mem { return p.field("NextPanel").Offset(-8) }

// sumInFormat emits the loop of a format, and those of the formats after it.
func sumInFormat(tile band, sums []value, format int) {
	if format == inSmallQuads && isa == avx512 { // where VNNI is the rule
		format++
	}
	if format >= inSmallQuads {
		sumProducts(tile, sums, format)
		return
	}
	build.CMPQ(formatOf(tile.arguments), imm(format))
	either(build.JNE, func() { sumProducts(tile, sums, format) }, func() { sumInFormat(tile, sums, format+1) })
}

func sumProducts(tile band, sums []value, format int) {
	p := tile.arguments
	// The rows of A are addressed from their ends, so that one register both counts and indexes.
	depth, ends := p.get("Depth"), make([]reg.GPVirtual, len(sums))
	tile.eachRow([]string{"A"}, func(i int, row operand.Mem) {
		ends[i] = build.GP64()
		build.LEAQ(row.Idx(depth, 4), ends[i])
	})
	build.NEGQ(depth)
	panels, stride, ahead, step := []reg.GPVirtual{p.get("B", "P")}, p.get("B", "Row"), p.get("Ahead"), p.get("AheadStep")
	for len(panels)*isa.panel < len(sums[0]) {
		next := p.get("NextPanel")
		build.ADDQ(panels[len(panels)-1], next)
		panels = append(panels, next)
	}

	loop := newLabel("depth")
	place(loop)
	if len(panels) == 1 {
		build.PREFETCHT1(at(ahead))
		build.ADDQ(step, ahead)
	}
	for k, b := range panels {
		if len(sums) == 1 { // one row waits for nothing but its weights
			build.PREFETCHT0(at(b).Offset(streamAhead))
		}
		weights := loadWeights(b, min(isa.panel, len(sums[0])), format)
		for i, row := range sums {
			x := broadcast(at(ends[i]).Idx(depth, 4))
			for j, w := range weights {
				multiplyAdd(format, w, x[0], row[k*isa.panel+j])
			}
		}
		build.ADDQ(stride, b)
	}
	build.INCQ(depth)
	build.JNE(loop)
	build.MOVQ(ahead, p.field("Ahead"))
	if format == inSmallQuads && len(panels) == 1 {
		sumSpills(p, sums, ends)
	}
}

func sumSpills(p arguments, sums []value, ends []reg.GPVirtual) {
	const weightsAt, spillBytes = 8, 8 + 64
	spills := p.Field("Spills")
	spill := copyOf(address(spills.Base()))
	consume(copyOf(address(spills.Len())), 1, func() {
		depth, weights := copyOf(at(spill)), span{vectors: len(sums[0])}.load(at(spill).Offset(weightsAt))
		build.SUBQ(p.field("Depth"), depth)
		for i, row := range sums {
			x := broadcast(at(ends[i]).Idx(depth, 4))
			for j, w := range weights {
				multiplyAdd(inSmallQuads, w, x[0], row[j])
			}
		}
		build.ADDQ(imm(spillBytes), spill)
	})
}

// streamAhead is how many bytes ahead a kernel fetches weights that it uses once.
const streamAhead = 1024

func loadWeights(b reg.GPVirtual, vectors, format int) value {
	if format == inFloat32 || format >= inWidePairs {
		return span{vectors: vectors}.load(at(b))
	}
	weights := newValue(vectors)
	for j, w := range weights {
		switch source := at(b).Offset(j * vectorBytes() / 2); format {
		case inFloat16:
			build.VCVTPH2PS(source, w)
		case inBFloat16:
			loadBFloat(source, w)
		default:
			build.VPMOVSXBW(source, w)
		}
	}
	return weights
}

// multiplyAdd multiplies integers in 16 bits where there is no VNNI. VPMADDUBSW takes twice as
// many, but saturates unless the weights are small.
func multiplyAdd(format int, w, x, sum reg.VecVirtual) {
	switch format {
	case inSmallQuads:
		pairs := instruction(build.VPMADDUBSW).of(value{x}, value{w})[0]
		build.VPMADDWD(table("ones", slices.Repeat([]uint32{0x00010001}, 8)...), pairs, pairs)
		build.VPADDD(pairs, sum, sum)
	case inPairs, inWidePairs:
		build.VPADDD(instruction(build.VPMADDWD).of(value{x}, value{w})[0], sum, sum)
	case inQuads:
		build.VPDPBUSD(w, x, sum)
	default:
		build.VFMADD231PS(w, x, sum)
	}
}
