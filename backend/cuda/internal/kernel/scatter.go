package kernel

import (
	"math/bits"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A scattering has the sizes of a Scatter. A line is the indices of one position off the axis, and
// serves every position along an axis where the index has size 1.
type scattering struct {
	*cook
	index plan.Operand
	shape []sym.Expr // of the updates
	// How a phase combines, and in which type.
	combine ir.Op
	folded  tensor.DType
	singly  bool // a thread moves one element at a time
}

func (c *cook) scatter() {
	c.InPlace = true
	s := scattering{cook: c, index: c.step.Inputs[0], shape: c.step.UpdatesShape(), combine: c.step.Combine, folded: c.step.Compute}
	c.onlyIf(c.step.Shape[1].Min(sym.One), func() {
		switch {
		case c.step.Combine == ir.Invalid:
			s.replace()
		case s.folded.IsInteger() && s.folded.Size() >= 4 && s.combine != ir.Mul: // these do not depend on the order
			s.mergeAtomically(c.step.Output, "as_it_is")
		default:
			s.combineInOrder()
		}
	})
}

func (c scattering) phase(name string, threads sym.Expr, pairs ...any) {
	c.add(kernelOf(false, c.part(name, threads, pairs...)))
}

func (c scattering) part(name string, threads sym.Expr, pairs ...any) part {
	return part{"scatter", "scatter.cu", threads.CeilDiv(sym.Int(plainThreads)), func(s *source) {
		s.defineAll(name, true, "T", c.step.Compute, "INDEX", c.index, "OUTPUT", c.step.Output, "LENGTH", c.step.Shape[1],
			"OUTER", c.shape[0], "COUNT", c.shape[1], "INNER", c.shape[2], "INDEX_OUTER", c.index.Shape[0], "INDEX_INNER", c.index.Shape[2],
			"OUTER_SHARED", c.index.Shape[0] == sym.One, "INNER_SHARED", c.index.Shape[2] == sym.One, "V", c.width())
		if p := c.step.Prologue; p != nil {
			s.define("COLUMNS", p.Shape[len(p.Shape)-1])
			s.prologue(p, 0, c.width())
		} else {
			s.define("UPDATES", c.step.Inputs[1])
		}
		if c.step.Combine != ir.Invalid {
			s.defineFold(c.combine, c.folded)
		}
		s.defineAll(pairs...)
	}}
}

// width is how many neighbours with one index a thread moves.
func (c scattering) width() int {
	width := runWidth(c.shape[2], c.step.Compute)
	switch p := c.step.Prologue; {
	case c.singly, c.index.Shape[2] != sym.One, p == nil && !c.step.Inputs[1].Offset.MultipleOf(8):
		return 1
	case p != nil:
		return min(width, runWidth(p.Shape[len(p.Shape)-1], c.step.Compute))
	}
	return width
}

func (c scattering) runs() sym.Expr { return sym.Product(c.shape).Div(sym.Int(c.width())) }

// replace lets the last update of each target write. Among few, an update finds that out for itself.
func (c scattering) replace() {
	const fewUpdates = 32
	many := sym.Int(fewUpdates).Less(c.shape[1])
	c.onlyIf(sym.One.Sub(many), func() { c.addPart(c.part("REPLACE", c.runs())) })
	c.onlyIf(many, func() {
		claims := plan.Operand{Buffer: c.scratch(tensor.Uint64, sym.Product(ir.WithSize(c.index.Shape, 1, c.step.Shape[1])))}
		c.phase("CLAIM", sym.Product(c.index.Shape), "CLAIMS", claims)
		c.Stages[len(c.Stages)-1].Launches = sym.Int(2)
		c.phase("REPLACE", c.runs(), "CLAIMS", claims)
	})
}

// mergeAtomically merges what a function makes of each update into integers of the result's shape.
func (c scattering) mergeAtomically(totals plan.Operand, term string, pairs ...any) {
	const ownBytes, each, blocksPerProcessor = 48 << 10, 16, 4
	as, own := totals.Buffer.DType, totals.Buffer.DType
	if c.combine == ir.Add && as.Size() == 8 {
		as, own = tensor.Uint64, tensor.Uint32
	}
	c.folded, c.singly = as, true
	blocks := sym.Product(c.shape).CeilDiv(sym.Int(each * plainThreads)).Min(sym.Int(blocksPerProcessor * c.Processors))
	c.phase("ATOMIC", blocks.Mul(sym.Int(plainThreads)), append(pairs, "TOTALS", totals, "TERM", term, "MERGE", "atomic"+c.combine.String(),
		"Atom", as, "Own", own, "ROOM", ownBytes/own.Size(), "EACH", each, "BLOCKS", blocks)...)
}

// addInFixedPoint finds each target's largest update, and then sums all as integers that are scaled to it.
// For rows of a few floats that costs less than sorting does.
func (c scattering) addInFixedPoint() {
	targets := sym.Product(c.step.Shape)
	peaks, sums := plan.Operand{Buffer: c.scratch(tensor.Uint32, targets)}, plan.Operand{Buffer: c.scratch(tensor.Uint64, targets)}
	largest := c
	largest.combine = ir.Max
	c.phase("CLEAR_FIXED", targets, "PEAKS", peaks, "SUMS", sums)
	largest.mergeAtomically(peaks, "magnitude", "PEAKS", peaks, "SUMS", sums)
	c.mergeAtomically(sums, "to_fixed", "PEAKS", peaks, "SUMS", sums)
	c.phase("ADD_FIXED", targets, "PEAKS", peaks, "SUMS", sums)
}

// combineInOrder gives each position off the axis a thread where those far outnumber its updates. Otherwise it sorts
// the indices, and folds each run of equal ones in pieces, or sums in fixed point. Those round differently, so only sizes choose.
func (c scattering) combineInOrder() {
	const (
		fewUpdates, farMore, shortRow = 64, 1024, 3
		pieceBits, piece, fewTails    = 6, 1 << 6, 128
	)
	outer, count, inner := c.shape[0], c.shape[1], c.shape[2]
	perUpdate := outer.Mul(inner).Div(sym.Int(c.width()))
	long := sym.Int(fewUpdates).Less(count).Min(outer.Mul(inner).Less(count.Mul(sym.Int(farMore))))
	fixed := sym.Zero
	if c.combine == ir.Add && c.folded == tensor.Float32 {
		fixed = inner.Less(sym.Int(shortRow + 1))
	}
	c.onlyIf(sym.One.Sub(long), func() { c.phase("WALK", perUpdate) })
	c.onlyIf(long.Min(fixed), c.addInFixedPoint)
	c.onlyIf(long.Min(sym.One.Sub(fixed)), func() {
		lines := c.index
		if lines.Shape[2] != sym.One {
			lines = lines.Transposed([]int{0, 2, 1})
			lines = c.copyAs(tensor.Int64, lines.Shape, lines)
		}
		lines.Shape = []sym.Expr{c.index.Shape[0].Mul(c.index.Shape[2]), count}
		pieces, levels := count.CeilDiv(sym.Int(piece)), sym.One
		for most := fewTails; most < 1<<26; most *= piece {
			levels = levels.Add(sym.Int(most).Less(pieces))
		}
		shared := []any{"LINES", lines, "PIECE", piece, "PIECE_BITS", pieceBits, "PIECES", pieces, "LEVELS", levels,
			"TAILS", plan.Operand{Buffer: c.scratch(c.step.Compute, outer.Mul(inner).Mul(pieces))},
			"RUNS", plan.Operand{Buffer: c.scratch(tensor.Uint32, lines.Shape[0].Mul(c.step.Shape[1]).Mul(sym.Int(2)))}}
		if !c.step.Ascending {
			order := plan.Whole(c.scratch(tensor.Int64, sym.Product(lines.Shape)), lines.Shape)
			sorting{c.cook, lines, order, false, max(ceilDiv(bits.Len64(uint64(c.step.Shape[1].UpperBound())), 8), 1)}.add()
			shared = append(shared, "ORDER", order)
		}
		c.phase("FIND_RUNS", sym.Product(lines.Shape), shared...)
		c.phase("FOLD_TAILS", perUpdate.Mul(pieces), shared...)
		c.Stages[len(c.Stages)-1].Launches = levels
		c.phase("FOLD_RUNS", perUpdate.Mul(c.step.Shape[1]), shared...)
	})
}
