package kernel

import (
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const (
	scanEach = 8 // neighbours that a thread takes
	// longestWalk is the longest row that one block scans. A longer one has the totals of its stretches scanned first.
	longestWalk = 4 * plainThreads * scanEach
)

func (c *cook) scan() { c.scanRows(c.step.Inputs[0], c.step.Output) }

func (c *cook) scanRows(in, out plan.Operand) {
	rows, length, wide := in.Shape[0], in.Shape[1], tensor.Int64
	if dtype := in.Buffer.DType; dtype.IsFloat() {
		wide = tensor.Float64
	} else if dtype == tensor.Uint64 {
		wide = dtype
	}
	start := func(lanes int) *source {
		s := newSource("scan", plainThreads)
		s.defineFold(c.step.Combine, wide)
		s.defineAll("T", in.Buffer.DType, "Wide", wide, "INPUT", in, "OUTPUT", out, "ROWS", rows, "COLUMNS", length, "LANES", lanes, "EACH", scanEach)
		return s
	}
	long := sym.Int(longestWalk).Less(length)
	c.onlyIf(sym.One.Sub(long), func() {
		c.addTiers(length.Min(sym.Int(longestWalk)), []tier{{32, 4}, {1024, 32}, {anyLength, plainThreads}}, func(t tier) *Kernel {
			return start(t.lanes).finish(blocksFor(rows, plainThreads/t.lanes), "scan.cu")
		})
	})
	c.onlyIf(long, func() {
		shape := []sym.Expr{rows, length.CeilDiv(sym.Int(plainThreads * scanEach))}
		totals := plan.Whole(c.scratch(wide, sym.Product(shape)), shape)
		byStretch := func(phase string) {
			s := start(plainThreads)
			s.defineAll(phase, totals, "STRETCHES", shape[1])
			c.add(s.finish(blocksFor(sym.Product(shape), 1), "scan.cu"))
		}
		byStretch("TOTALS")
		c.scanRows(totals, totals)
		byStretch("CARRIES")
	})
}
