package kernel

import (
	"math/bits"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const (
	scanEach = 8 // neighbours that a thread takes
	// longestWalk is the longest row that one block scans. A longer one has the totals of its stretches scanned first.
	longestWalk = 4 * plainThreads * scanEach
)

func (c *cook) scan() {
	const threads, widest = 128, 32 // so that any type fits in shared memory
	terms, out := c.step.Prologue, c.step.Output
	rows, length := rowsAndColumns(terms.Shape)
	few := rows.Less(sym.Int(plan.ManyScannedRows))
	c.onlyIf(few, func() { c.scanRows(terms, out) })
	c.onlyIf(sym.One.Sub(few), func() {
		s := c.startScan(terms, out, threads, 1)
		s.defineAll("ACROSS", out.Shape[2] != sym.One, "WIDTH", 1<<bits.Len64(uint64(min(max(length.UpperBound(), 2), widest)-1)))
		c.add(s.finish(blocksFor(rows, threads), "scan_alone.cu"))
	})
}

// wideType is what a scan accumulates in.
func wideType(dtype tensor.DType) tensor.DType {
	if dtype.IsFloat() {
		return tensor.Float64
	} else if dtype == tensor.Uint64 {
		return dtype
	}
	return tensor.Int64
}

func (c *cook) startScan(terms *plan.Program, out plan.Operand, threads, width int) *source {
	s, wide := newSource("scan", threads), wideType(terms.DType())
	rows, length := rowsAndColumns(terms.Shape)
	s.defineFold(c.step.Combine, wide)
	s.defineAll("T", terms.DType(), "Wide", wide, "OUTPUT", out, "ROWS", rows, "COLUMNS", length, "INNER", out.Shape[2], "V", width)
	s.prologue(terms, 0, width)
	return s
}

func (c *cook) scanRows(terms *plan.Program, out plan.Operand) {
	rows, length := rowsAndColumns(terms.Shape)
	start := func(lanes int) *source {
		s := c.startScan(terms, out, plainThreads, scanEach)
		s.define("LANES", lanes)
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
		totals := plan.Whole(c.scratch(wideType(terms.DType()), sym.Product(shape)), shape)
		byStretch := func(phase string) {
			s := start(plainThreads)
			s.defineAll(phase, totals, "STRETCHES", shape[1])
			c.add(s.finish(blocksFor(sym.Product(shape), 1), "scan.cu"))
		}
		byStretch("TOTALS")
		c.scanRows(loading(totals), plan.Whole(totals.Buffer, append(shape, sym.One)))
		byStretch("CARRIES")
	})
}
