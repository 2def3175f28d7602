package kernel

import (
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// fitsAttention reports whether the fused kernel takes a head size: a query stays in registers.
func fitsAttention(size sym.Expr, dtype tensor.DType) bool {
	n, static := size.Const()
	return static && n > 0 && n <= 128 && size.MultipleOf(16/dtype.Size())
}

func (c *cook) attention() {
	const threads, queryTile = 128, 64
	step, s := c.step, newSource("attention", threads)
	c.Tactic = "flash, " + c.mode().String()
	q, v := step.Inputs[0], step.Inputs[2]
	depth, columns, size := int(q.Shape[3].Typical()), int(v.Shape[3].Typical()), step.Compute.Size()
	keyTile := 128 / size
	keyPitch, valuePitch := ceilDiv(depth*size, 32)*32+16, ceilDiv(columns, 16)*16*size+16
	if 2*keyTile*(keyPitch+valuePitch)+queryTile*keyPitch > c.SharedBytes {
		keyTile /= 2
	}
	s.Shared = max(2*keyTile*(keyPitch+valuePitch)+queryTile*keyPitch, queryTile*(columns+24)*4)

	s.epilogue(step.Epilogue, step.Output, tensor.Float32, runWidth(v.Shape[3], step.Epilogue.DType()))
	for i, o := range step.Inputs {
		name := []string{"Q", "K", "VALUES", "MASK"}[i]
		if i < 3 && !aligned(o.View, 3, c.perCopy()) {
			o = c.copyInto(o.Shape, o)
		}
		s.defineStrided(name, o)
	}
	resident := 2
	if size == 2 && max(depth, columns) <= 64 {
		resident = 4
	}
	s.define("RESIDENT", resident)
	s.define("MODE", int(c.mode()))
	s.define("T", step.Compute)
	s.define("DEPTH", depth)
	s.define("COLUMNS", columns)
	s.define("KEY_TILE", keyTile)
	s.define("HEADS", q.Shape[1])
	s.define("QUERIES", q.Shape[2])
	s.define("KEYS", v.Shape[2])
	s.define("SCALE", float32(step.Scalar))
	s.define("ZERO_MASKED", step.Flag)
	blocks := q.Shape[0].Mul(q.Shape[1]).Mul(q.Shape[2].CeilDiv(sym.Int(queryTile)))
	c.add(s.finish(blocksFor(blocks, 1), "tensorcore.cu", "attention.cu"))
}

func (s *source) defineStrided(name string, o plan.Operand) {
	s.define(name, o)
	for axis, part := range []string{"BATCH", "HEAD", "ROW", "KEY"} {
		s.define(name+"_"+part+"_STRIDE", o.Strides[axis])
	}
}
