package kernel

import (
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func (c *cook) fourier() {
	step, s := c.step, newSource("fourier", plainThreads)
	rows, columns := rowsAndColumns(step.Shape)
	points := int(step.Prologue.Shape[len(step.Prologue.Shape)-1].Typical()) / 2
	together := max(1024/points, 1)
	roots, _ := tensor.Of(number.RootsOfUnity[float32](2*points), 4*points)
	s.Shared = 2 * together * points * 8
	s.epilogue(step.Epilogue, step.Output, tensor.Float32, 2)
	s.prologue(step.Prologue, 0, 2)
	s.defineAll("ROWS", rows, "POINTS", points, "BINS", int(columns.Typical())/2, "TOGETHER", together,
		"ROOTS", plan.Operand{Buffer: &plan.Buffer{ID: -1, Role: plan.Constant, DType: tensor.Float32, Count: sym.Int(4 * points), Data: roots}})
	c.add(s.finish(blocksFor(rows, together), "fourier.cu"))
}
