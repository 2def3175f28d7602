package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const (
	rowChunk, mostHeld = 4, 8
	longestHeld        = plainThreads * rowChunk * mostHeld
)

var rowTiers = []tier{{32, 4}, {128, 8}, {32 * rowChunk * mostHeld, 32}, {longestHeld, plainThreads}}

// rows is the tactic for Norm and the softmaxes.
func (c *cook) rows() {
	const leastSpan, mostSpans = 4096, 1024 // each block reads the parts of all spans in its row
	step := c.step
	rows, columns := rowsAndColumns(step.Shape)
	strays := step.Output.Strides[len(step.Output.Strides)-1] != sym.One || slices.ContainsFunc(step.Prologue.Code, func(i plan.Instr) bool {
		last := len(i.Strides) - 1
		return i.Kind == plan.Load && last > 0 && i.Strides[last-1] == sym.One && i.Strides[last].Typical() > 1
	})
	write := func(t tier, groups sym.Expr, pairs ...any) *Kernel {
		across, threads := strays && t.lanes > 4 && t.lanes <= 32, max(t.lanes, 128) // a warp of 4 lanes has 8 rows anyway
		if across {
			threads = plainThreads
		}
		s := newSource("rows", threads)
		s.describeRows(step, t, across)
		s.even = true
		s.defineAll(pairs...)
		return s.finish(blocksFor(groups, threads/t.lanes), "rows.cu")
	}
	long := sym.Int(longestHeld).Less(columns)
	c.onlyIf(sym.One.Sub(long), func() {
		c.addTiers(columns.Min(sym.Int(longestHeld)), rowTiers, func(t tier) *Kernel { return write(t, rows) })
	})
	c.onlyIf(long, func() {
		span := columns.CeilDiv(sym.Int(leastSpan * mostSpans)).Max(sym.One).Mul(sym.Int(leastSpan))
		spans := columns.CeilDiv(span)
		parts := plan.Operand{Buffer: c.scratch(tensor.Float32, rows.Mul(spans).Mul(sym.Int(2)))}
		c.add(write(rowTiers[len(rowTiers)-1], rows.Mul(spans), "PARTS", parts, "SPAN", span, "SPANS", spans)).Launches = sym.Int(2)
	})
}

func (s *source) describeRows(step *plan.Step, t tier, across bool) {
	rows, columns := rowsAndColumns(step.Shape)
	if step.Sequel != nil {
		s.sequel, s.sequelOutput = step.Sequel, step.MoreOutputs[0]
	}
	s.early = isConstantRow
	s.epilogue(step.Epilogue, step.Output, tensor.Float32, rowChunk)
	s.early = nil // a product may follow in the same source
	s.prologue(step.Prologue, 0, rowChunk)
	s.defineAll("ROWS", rows, "COLUMNS", columns, "LANES", t.lanes, "ACROSS", across, "WHOLE_CHUNKS", columns.MultipleOf(rowChunk),
		"HELD", max(ceilDiv(min(t.limit, columns.UpperBound()), int64(t.lanes*rowChunk)), 1),
		"SOFTMAX", step.Op != ir.Norm, "LOGARITHM", step.Op == ir.LogSoftmax, "CENTERED", step.Centered, "EPSILON", float32(step.Scalar))
}
