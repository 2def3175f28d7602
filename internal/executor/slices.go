package executor

import (
	"context"
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// cachePerThread is about the share of the last cache that a core has.
const cachePerThread = 8 << 20

// weightsPerSlice is how many bytes of weights a slice may read for each byte that its busiest step
// touches. Each slice reads all the weights again, which a model that is mostly weights cannot afford.
const weightsPerSlice = 3

// A slicing runs a large batch on the CPU a few rows at a time, so that what one step writes is still
// in the cache when the next reads it. No kernel of the CPU rounds by the number of rows, so no bit
// changes. The zero slicing leaves every batch whole.
type slicing struct {
	batch   sym.Symbol
	busiest sym.Expr // the bytes of temporaries that one step touches, at most
	budget  int64    // for those
}

func (r *Runtime) planSlices(threads int) (s slicing) {
	only := r.root.first()
	if threads == 0 || only.Then != nil {
		return s
	}
	s.batch, _, _, _ = r.program.Graph.Inputs[0].Shape[0].Affine()
	if slices.Contains(symbolIDs(checkedSizes(r.root.segments[0].Checks)), s.batch.ID) {
		return slicing{} // a slice need not pass what the whole batch does
	}
	usual, weights := r.program.SizesAt(r.program.Profiles[0].Opt), int64(0)
	for _, step := range only.Steps {
		if touched := r.root.presuming(temporaryBytes(step)); touched.EvalCapped(usual, maxArena) > s.busiest.EvalCapped(usual, maxArena) {
			s.busiest = touched
		}
		for _, in := range step.Inputs {
			if in.Buffer.Role == plan.Constant {
				weights += in.Buffer.Count.Typical() * int64(in.Buffer.DType.Size())
			}
		}
	}
	s.budget = max(cachePerThread*int64(threads), weights/weightsPerSlice)
	if s.busiest.UpperBound() <= s.budget {
		return slicing{}
	}
	return s
}

func temporaryBytes(step *plan.Step) (total sym.Expr) {
	seen := map[*plan.Buffer]bool{}
	count := func(b *plan.Buffer) {
		if b.Role == plan.Temporary && !seen[b] {
			seen[b], total = true, total.Add(b.Count.Mul(sym.Int(b.DType.Size())))
		}
	}
	count(step.Output.Buffer)
	step.Reads(count)
	return total
}

// rows returns the most rows in a slice of a call, or 0 if the call runs whole.
func (s *slicing) rows(sizes []int64) int64 {
	if s.budget == 0 || sizes[s.batch.ID] == 0 {
		return 0
	}
	batch := sizes[s.batch.ID]
	// Even slices have over half that many rows, and the plan is right only from the range's min.
	rows := max(s.budget/max(s.busiest.EvalCapped(sizes, maxArena)/batch, 1), 2*s.batch.Min-1, 1)
	if rows >= batch {
		return 0
	}
	return rows
}

// largest returns the sizes of the largest slice that any batch up to that in sizes is cut into.
func (s *slicing) largest(sizes []int64) []int64 {
	if rows := s.rows(sizes); rows > 0 {
		sizes = slices.Clone(sizes)
		sizes[s.batch.ID] = rows
	}
	return sizes
}

// runRoot executes the root routine, whose inputs have been provided.
func (c *caller) runRoot(ctx context.Context) error {
	root, most := c.root, c.runtime.slicing.rows(c.sizes)
	if most == 0 {
		return root.run(ctx)
	}
	if err := c.provideOutputs(); err != nil {
		return err
	}
	id := c.runtime.slicing.batch.ID
	batch := c.sizes[id]
	c.sliced = true
	defer func() { c.sliced, c.sizes[id] = false, batch }()
	for left, count := batch, (batch+most-1)/most; count > 0; left, count = left-c.sizes[id], count-1 {
		c.sizes[id] = (left + count - 1) / count
		if err := root.run(ctx); err != nil {
			return err
		}
		for _, operands := range [][]plan.Operand{root.Inputs, root.Outputs} {
			for _, o := range operands {
				root.provide(o, root.locate(o).At(root.bytes(o)))
			}
		}
	}
	return nil
}
