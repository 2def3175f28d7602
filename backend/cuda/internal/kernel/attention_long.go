package kernel

import (
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

const longKeyTile = 128

// isLong is 1 at the sizes where a job has two whole tiles of keys, and where there are enough
// queries for every processor to have a large block.
func (a *attention) isLong() sym.Expr {
	if !a.usesWGMMA() || a.mode() >= tf32 || a.masked() || a.headSize() > 128 {
		return sym.Zero
	}
	enough := sym.Int(64 * a.Processors).Less(sym.Product(a.q.Shape[:3]))
	return sym.Int(2*longKeyTile - 1).Less(a.k.Shape[2]).Min(sym.Int(longKeyTile - 1).Less(a.q.Shape[2])).Min(enough)
}

func (a *attention) long() {
	a.Tactic = "flash pipelined, " + a.mode().String()
	fed := *a
	fed.starts = nil
	fed.q, fed.k, fed.v = a.alignedRows(a.q, true), a.alignedRows(a.k, true), a.alignedRows(a.v, true)
	tiles := []tile{{rows: 128, columns: longKeyTile}}
	if a.headSize() <= 64 { // which leaves the registers for a third warpgroup
		tiles = append(tiles, tile{rows: 192, columns: longKeyTile})
	}
	a.addCheapest(tiles, false, sym.Symbols(a.q.Shape[:3]...), func(t tile, sizes []int64) float64 {
		return float64(ceilDiv(a.blocks(t).Eval(sizes), int64(a.Processors))) * float64(t.rows+32)
	}, fed.longKernel)
}

func (a *attention) longKernel(t tile) *Kernel {
	const alignmentAndBarriers = 1024 + 256
	keyPanels := ceilDiv(a.depth, 64)
	fixed, stageBytes := alignmentAndBarriers+2*keyPanels*t.rows*128+a.resultBytes(t), (keyPanels+ceilDiv(a.columns, 64))*t.columns*128
	stages := 4
	if fixed+stages*stageBytes > a.SharedBytes {
		stages = 2
	}
	s := a.start(t, 2*t.rows+128, 1, fixed+stages*stageBytes)
	for i, o := range []plan.Operand{a.q, a.k, a.v} {
		s.Maps = append(s.Maps, func(sizes []int64) TensorMap {
			m := tensorMap(Pointer{o.Buffer, o.Offset}, o.Shape, o.Strides, sizes)
			m.Box = []uint32{64, uint32([]int{t.rows, t.columns, t.columns}[i]), 1, 1}
			return m
		})
	}
	s.defineAll("STAGES", stages, "JOBS", a.blocks(t))
	s.writeWGMMA("score", t.columns, a.mode(), fromMemory)
	s.writeWGMMA("mix", ceilDiv(a.columns, 16)*16, a.mode(), fromRegistersTransposing)
	return s.finish(func(sizes []int64) int64 {
		if jobs := a.blocks(t).Eval(sizes); a.step.Causal && a.k.Shape[2].Eval(sizes) > 8*longKeyTile { // they differ too much to be dealt in turn
			return jobs
		}
		return min(a.blocks(t).Eval(sizes), int64(a.Processors))
	}, "warpgroup.cu", "attention_long.cu")
}
