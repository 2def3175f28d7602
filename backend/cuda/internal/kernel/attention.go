package kernel

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// fitsAttention reports whether the fused kernel takes a head size: a query stays in registers.
func fitsAttention(size sym.Expr, dtype tensor.DType) bool {
	n, static := size.Const()
	return static && n > 0 && n <= 128 && size.MultipleOf(16/dtype.Size())
}

// An attention is the step in the form that its kernels take.
type attention struct {
	*cook
	operands       []plan.Operand // q, k and v, whose rows start at multiples of 16 bytes, and any mask
	depth, columns int
}

func (c *cook) attention() {
	a := &attention{cook: c, operands: slices.Clone(c.step.Inputs)}
	for i, o := range a.operands[:3] {
		if !aligned(o.View, 3, c.perCopy()) {
			a.operands[i] = c.copyInto(o.Shape, o)
		}
	}
	a.depth, a.columns = int(a.operands[0].Shape[3].Typical()), int(a.operands[2].Shape[3].Typical())
	if c.usesWGMMA() {
		a.wgmma()
	} else {
		a.mma()
	}
}

func (a *attention) headSize() int { return max(a.depth, a.columns) }
func (a *attention) masked() bool  { return len(a.operands) > 3 }

// mma is the tactic for any GPU.
func (a *attention) mma() {
	a.Tactic = "flash mma, " + a.mode().String()
	size := a.step.Compute.Size()
	t, resident := tile{rows: 64, columns: a.perBlock()}, 2
	if size == 2 && a.headSize() <= 64 {
		resident = 4
	}
	keyPitch, valuePitch := ceilDiv(a.depth*size, 32)*32+16, ceilDiv(a.columns, 16)*16*size+16
	shared := func() int { return 2*t.columns*(keyPitch+valuePitch) + t.rows*keyPitch }
	if shared() > a.SharedBytes {
		t.columns /= 2
	}
	a.add(a.start(t, resident, shared()).finish(blocksFor(a.blocks(t), 1), "attention_mma.cu"))
}

// wgmma is the tactic for Hopper. Bringing in a tile of keys costs a block about as much as 64
// queries do, so a block takes more of them where that leaves enough blocks.
func (a *attention) wgmma() {
	a.Tactic = "flash wgmma, " + a.mode().String()
	queries := []int{64, 128}
	switch small := a.headSize() <= 64; {
	case small && a.mode() < tf32:
		queries = []int{64} // keys come in cheaply, and four small blocks overlap better
	case small && a.mode() == split && !a.masked():
		queries = []int{64, 128, 256}
	}
	var tiles []tile
	for _, rows := range queries {
		if t := (tile{rows: rows, columns: a.perBlock()}); a.wgmmaBytes(t) <= a.SharedBytes {
			tiles = append(tiles, t)
		}
	}
	a.addCheapest(tiles, false, sym.Symbols(a.operands[0].Shape[:3]...), func(t tile, sizes []int64) float64 {
		return float64(ceilDiv(a.blocks(t).Eval(sizes), int64(a.Processors))) * float64(t.rows+64)
	}, a.wgmmaKernel)
}

// wgmmaBytes is the shared memory for the queries and two stages, with room to align them.
func (a *attention) wgmmaBytes(t tile) int {
	keyBytes, valueBytes := 128*ceilDiv(a.depth, a.perBlock()), 64*ceilDiv(a.columns, 16)
	if a.mode() < tf32 {
		valueBytes = 128 * ceilDiv(a.columns, 64)
	}
	return 1024 + a.mode().planes()*(t.rows*keyBytes+2*t.columns*(keyBytes+valueBytes))
}

func (a *attention) wgmmaKernel(t tile) *Kernel {
	const shortTile = 16
	m, resident, values := a.mode(), 1, fromRegisters
	if m < tf32 {
		values = fromRegistersTransposing
	}
	// Where 128 registers are enough, a processor holds 512 threads.
	if m < tf32 && (a.headSize() <= 64 || !a.masked()) || m == tf32 && a.headSize() <= 64 && t.rows > 64 {
		resident = 256 / t.rows
	}
	s := a.start(t, resident, a.wgmmaBytes(t))
	// Blocks that start early would crowd onto the few processors that the kernel before has left
	// free. Where each can have its own, it takes more than half of the shared memory.
	needed := s.Shared
	s.Shared = max(needed, a.SharedBytes/2+2<<10)
	s.Arrange = func(sizes []int64) (shared, cluster int) {
		if a.blocks(t).Eval(sizes) <= int64(a.Processors) {
			return s.Shared, 1
		}
		return needed, 1
	}
	s.define("SHORT_TILE", shortTile)
	instructions := func(suffix string, m mode) {
		s.writeWGMMA("score"+suffix, shortTile, m, fromMemory)
		s.writeWGMMA("score"+suffix, t.columns, m, fromMemory)
		s.writeWGMMA("mix"+suffix, ceilDiv(a.columns, 16)*16, m, values)
	}
	instructions("", min(m, tf32))
	if m == split {
		instructions("_cross", bfloat)
	}
	return s.finish(blocksFor(a.blocks(t), 1), "warpgroup.cu", "attention_wgmma.cu")
}

// start writes what the two kernels have in common. The results reuse the stages' shared memory.
func (a *attention) start(t tile, resident, stagesBytes int) *source {
	step, q, v := a.step, a.operands[0], a.operands[2]
	s := newSource(fmt.Sprintf("attention %dx%d", t.rows, t.columns), 2*t.rows)
	s.Shared = max(stagesBytes, t.rows*(a.columns+24)*4)
	s.epilogue(step.Epilogue, step.Output, tensor.Float32, runWidth(v.Shape[3], step.Epilogue.DType()))
	for i, o := range a.operands {
		s.defineStrided([]string{"Q", "K", "VALUES", "MASK"}[i], o)
	}
	s.define("RESIDENT", resident)
	s.define("MODE", int(a.mode()))
	s.define("T", step.Compute)
	s.define("DEPTH", a.depth)
	s.define("COLUMNS", a.columns)
	s.define("KEY_TILE", t.columns)
	s.define("HEADS", q.Shape[1])
	s.define("QUERIES", q.Shape[2])
	s.define("KEYS", v.Shape[2])
	s.define("SCALE", float32(step.Scalar))
	// A positive scale keeps the scores' order, so it can wait for the multiplication that the exponent needs anyway.
	s.define("SCALE_LATE", !a.masked() && step.Scalar > 1e-6 && step.Scalar <= 1)
	s.define("ZERO_MASKED", step.ZeroIfBlind)
	s.include("tensorcore.cu", "attention.cu")
	return s
}

func (a *attention) blocks(t tile) sym.Expr {
	shape := a.operands[0].Shape
	return shape[0].Mul(shape[1]).Mul(shape[2].CeilDiv(sym.Int(t.rows)))
}

func (s *source) defineStrided(name string, o plan.Operand) {
	s.define(name, o)
	for axis, part := range []string{"BATCH", "HEAD", "ROW", "KEY"} {
		s.define(name+"_"+part+"_STRIDE", o.Strides[axis])
	}
}
