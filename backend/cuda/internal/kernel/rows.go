package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// rows is the tactic for Norm and the softmaxes.
func (c *cook) rows() {
	const (
		width, held          = 4, 8
		longestHeld          = plainThreads * width * held
		leastSpan, mostSpans = 4096, 1024 // each block reads the parts of all spans in its row
	)
	step := c.step
	rows, columns := rowsAndColumns(step.Shape)
	strays := step.Output.Strides[len(step.Output.Strides)-1] != sym.One || slices.ContainsFunc(step.Prologue.Code, func(i plan.Instr) bool {
		last := len(i.Strides) - 1
		return i.Kind == plan.Load && last > 0 && i.Strides[last-1] == sym.One && i.Strides[last].Typical() > 1
	})
	write := func(lanes int, groups sym.Expr, pairs ...any) *Kernel {
		across, threads := strays && lanes > 4 && lanes <= 32, max(lanes, 128) // a warp of 4 lanes has 8 rows anyway
		if across {
			threads = plainThreads
		}
		s := newSource("rows", threads)
		if step.Sequel != nil {
			s.sequel, s.sequelOutput = step.Sequel, step.MoreOutputs[0]
		}
		s.epilogue(step.Epilogue, step.Output, tensor.Float32, width)
		s.prologue(step.Prologue, 0, width)
		s.defineAll("ROWS", rows, "COLUMNS", columns, "LANES", lanes, "ACROSS", across, "WHOLE_CHUNKS", columns.MultipleOf(width),
			"SOFTMAX", step.Op != ir.Norm, "LOGARITHM", step.Op == ir.LogSoftmax, "CENTERED", step.Centered, "EPSILON", float32(step.Scalar))
		s.defineAll(pairs...)
		return s.finish(blocksFor(groups, s.Threads/lanes), "rows.cu")
	}
	long := sym.Int(longestHeld).Less(columns)
	c.onlyIf(sym.One.Sub(long), func() {
		c.addTiers(columns.Min(sym.Int(longestHeld)), []tier{{32, 4}, {128, 8}, {32 * width * held, 32}, {longestHeld, plainThreads}}, func(t tier) *Kernel {
			return write(t.lanes, rows, "HELD", max(ceilDiv(min(t.limit, columns.UpperBound()), int64(t.lanes*width)), 1))
		})
	})
	c.onlyIf(long, func() {
		span := columns.CeilDiv(sym.Int(leastSpan * mostSpans)).Max(sym.One).Mul(sym.Int(leastSpan))
		spans := columns.CeilDiv(span)
		parts := plan.Operand{Buffer: c.scratch(tensor.Float32, rows.Mul(spans).Mul(sym.Int(2)))}
		c.add(write(plainThreads, rows.Mul(spans), "PARTS", parts, "SPAN", span, "SPANS", spans)).Launches = sym.Int(2)
	})
}
