package kernel

import (
	"fmt"

	"github.com/trident-compiler/trident/internal/plan"
)

// mma is the tactic for any GPU.
func (p *product) mma() {
	p.Tactic = "mma, " + p.mode().String()
	cost := func(t tile, sizes []int64) float64 {
		waves := ceilDiv(p.tileCount(t, sizes), int64(p.Processors))
		return float64(waves) * float64(t.rows*t.columns+32*(t.rows+t.columns))
	}
	p.addTiles([]tile{{rows: 64, columns: 64}, {rows: 128, columns: 128}}, cost, func(t tile) *Kernel {
		const fitsEveryGPU = 96 << 10
		stages := min(fitsEveryGPU/p.stageBytes(t), 4)
		s := p.start(fmt.Sprintf("mma %dx%d", t.rows, t.columns), t, t.rows*t.columns/64)
		s.define("STAGES", stages)
		s.Shared = stages * p.stageBytes(t)
		s.define("A", p.a)
		s.define("B", plan.Operand{Buffer: p.packed})
		s.define("PADDED_COLUMNS", s.argument(p.paddedColumns))
		if p.window != nil {
			for i, axis := range p.spatialAxes() {
				s.define("EXTENT_"+"ZYX"[axis:axis+1], s.argument(p.a.Shape[1+i]))
			}
			s.define("ROW_STRIDE", s.argument(p.a.Shape[len(p.a.Shape)-1]))
		} else {
			s.define("BATCH_STRIDE", p.a.Strides[0])
			s.define("ROW_STRIDE", s.argument(p.a.Strides[1]))
		}
		return s.finish(func(sizes []int64) int64 { return p.tileCount(t, sizes) }, "mma.cu")
	})
}
