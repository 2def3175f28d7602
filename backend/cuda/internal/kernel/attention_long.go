package kernel

import (
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

const (
	longKeyTile   = 128
	widestKeyTile = 208 // as many scores as a thread has the registers for, with a head of 64
)

func (a *attention) suitsPipeline() bool {
	return a.usesWGMMA() && a.mode() < tf32 && !a.masked() && a.headSize() <= 256
}

// busyRegisters is how many hold a thread's sums, scores and weights.
func (a *attention) busyRegisters(keys int) int { return a.columns/2 + keys*3/4 }

// keyTile is the most keys that leave room for two stages, and registers for the rest.
func (a *attention) keyTile() int {
	for _, keys := range []int{longKeyTile, 96, 80} {
		fits := a.pipelineBytes(tile{rows: 128, columns: keys}, 1, 2) <= a.SharedBytes && a.busyRegisters(keys) <= 192
		if fits && (!a.step.Causal || keys%32 == 0) { // others overshoot the diagonal by too much
			return keys
		}
	}
	return 64
}

// isLong is 1 at the sizes where a job has more than one tile of keys, and where there are enough
// queries for every processor to have a large block.
func (a *attention) isLong() sym.Expr {
	if !a.suitsPipeline() {
		return sym.Zero
	}
	enough := sym.Int(64 * a.Processors).Less(sym.Product(a.q.Shape[:3]))
	return sym.Int(a.keyTile()).Less(a.k.Shape[2]).Min(sym.Int(127).Less(a.q.Shape[2])).Min(enough).Min(sym.One.Sub(a.isShort()))
}

func (a *attention) long() {
	queries := []int{128}
	if a.headSize() <= 64 && !a.step.Causal { // which leaves the registers for a third warpgroup
		queries = append(queries, 192)
	}
	a.pipeline(a.keyTile(), queries...)
}

// isShort is 1 at the sizes where one wide tile holds keys that would leave a second of the usual ones nearly empty.
func (a *attention) isShort() sym.Expr {
	if !a.suitsPipeline() || a.headSize() > 64 {
		return sym.Zero
	}
	return sym.Int(longKeyTile).Less(a.k.Shape[2]).Min(a.k.Shape[2].Less(sym.Int(widestKeyTile + 1)))
}

// short takes the narrowest tile that will do. What lies beyond the keys adds zeros, so that does not affect bits.
func (a *attention) short() {
	a.pipeline(int(ceilDiv(min(a.k.Shape[2].UpperBound(), widestKeyTile), 16))*16, 64, 128)
}

// pipeline adds the kernel, for tiles of so many keys, and of the best of the numbers of queries.
func (a *attention) pipeline(keys int, queries ...int) {
	a.Tactic = "flash pipelined, " + a.mode().String()
	fed := *a
	fed.starts = nil
	fed.q, fed.k, fed.v = a.alignedRows(a.q, true), a.alignedRows(a.k, true), a.alignedRows(a.v, true)
	var tiles []tile
	blocks := map[tile]sym.Expr{}
	for _, rows := range queries {
		t := tile{rows: rows, columns: keys}
		tiles, blocks[t] = append(tiles, t), a.blocks(t)
	}
	a.addCheapest(tiles, false, sym.Symbols(a.q.Shape[:3]...), func(t tile, sizes []int64) float64 {
		return float64(ceilDiv(blocks[t].Eval(sizes), int64(a.Processors))) * float64(t.rows+32)
	}, fed.longKernel)
}

func (a *attention) pipelineBytes(t tile, querySlots, stages int) int {
	const alignmentAndBarriers = 1024 + 256
	keyPanels := ceilDiv(a.depth, 64)
	return alignmentAndBarriers + querySlots*keyPanels*t.rows*128 + stages*(keyPanels+ceilDiv(a.columns, 64))*t.columns*128
}

func (a *attention) longKernel(t tile) *Kernel {
	querySlots, stages := 2, 4
	if a.pipelineBytes(t, querySlots, stages) > a.SharedBytes || t.rows == 64 { // the smallest block has only one job
		stages = 2
	}
	if a.pipelineBytes(t, querySlots, stages) > a.SharedBytes {
		querySlots = 1
	}
	jobs := a.blocks(t)
	s := a.start(t, 2*t.rows+128, 1, a.pipelineBytes(t, querySlots, stages))
	addMap := func(o plan.Operand, rows func([]int64) int) {
		s.Maps = append(s.Maps, func(sizes []int64) TensorMap {
			m := tensorMap(Pointer{o.Buffer, o.Offset}, o.Shape, o.Strides, sizes)
			m.Box = []uint32{64, uint32(rows(sizes)), 1, 1}
			return m
		})
	}
	for i, o := range []plan.Operand{a.q, a.k} {
		perTile := []int{t.rows, t.columns}[i]
		addMap(o, func([]int64) int { return perTile })
		addMap(o, func(sizes []int64) int { return inLastTile(o.Shape[2], perTile, sizes) })
	}
	addMap(a.v, func(sizes []int64) int { return int(min(a.v.Shape[2].Eval(sizes), int64(t.columns))) })
	s.defineAll("QUERY_SLOTS", querySlots, "STAGES", stages, "JOBS", jobs, "BUSY_REGISTERS", a.busyRegisters(t.columns))
	s.writeWGMMA("score", t.columns, a.mode(), fromMemory)
	s.writeWGMMA("score", t.columns, a.mode(), fromRegisters)
	s.writeWGMMA("mix", ceilDiv(a.columns, 16)*16, a.mode(), fromRegistersTransposing)
	return s.finish(func(sizes []int64) int64 {
		return a.pipelinedBlocks(jobs.Eval(sizes), a.q.Shape[2].Eval(sizes))
	}, "warpgroup.cu", "lines.cu", "attention_long.cu")
}

// pipelinedBlocks returns the fewest resident blocks that do the jobs in as few rounds as all processors would,
// or a block for each job where those would end sooner.
func (a *attention) pipelinedBlocks(jobs, queries int64) int64 {
	processors := int64(a.Processors)
	if a.step.Causal {
		spread := queries // by how many keys the longest job exceeds the shortest
		if a.step.Window > 0 {
			spread = min(spread, int64(a.step.Window))
		}
		// Times are in keys beyond the shortest job's. A resident block takes pairs of a long job and a short one, and a
		// lone job may take as long. Other blocks each take four tiles' time to start, and the last ends a third of a job late.
		if resident := ceilDiv(jobs, 2*processors) * spread; resident > jobs*(spread/2+4*longKeyTile)/processors+spread/3 {
			return jobs
		}
	}
	return ceilDiv(jobs, max(ceilDiv(jobs, processors), 1))
}
