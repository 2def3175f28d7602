package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// coalesceStep gives a step's programs the fewest axes that their views allow, since a kernel pays
// a division for each. The columns, and the border between kept and reduced axes, stay.
func coalesceStep(step *plan.Step) {
	if p := step.Prologue; p != nil {
		kept := len(p.Shape) - step.Reduced
		sizes := coalesce(p, nil, kept-1, kept)
		step.Reduced = min(step.Reduced, 1) * sizes[2]
	}
	switch p := step.Epilogue; {
	case p == nil:
		return
	case step.Op == plan.Map:
		coalesce(p, &step.Output.View)
		step.Shape = p.Shape
	default:
		coalesce(p, &step.Output.View, len(p.Shape)-1)
		if last := len(p.Shape) - 1; p.Shape[last] == sym.One {
			step.Output.Strides[last] = sym.One
		}
	}
	step.Output.Shape = step.Epilogue.Shape
}

// coalesce merges neighbouring axes within the groups that the cuts make, and returns the number of
// axes in each group. A group that had an axis keeps one, and so does a program that had none.
func coalesce(p *plan.Program, output *plan.View, cuts ...int) []int {
	views := p.Views()
	if output != nil {
		views = append(views, output)
	}
	var shape []sym.Expr
	var sources, counts []int // sources holds the old axis whose strides each new axis takes, or -1
	bounds := slices.Concat([]int{0}, cuts, []int{len(p.Shape)})
	for g := range len(bounds) - 1 {
		start := len(shape)
		for axis := bounds[g]; axis < bounds[g+1]; axis++ {
			size, last := p.Shape[axis], len(shape)-1
			apart := func(v *plan.View) bool { return v.Strides[sources[last]] != v.Strides[axis].Mul(size) }
			switch {
			case size == sym.One:
			case last < start || slices.ContainsFunc(views, apart):
				shape, sources = append(shape, size), append(sources, axis)
			default:
				shape[last], sources[last] = shape[last].Mul(size), axis
			}
		}
		if len(shape) == start && (bounds[g] < bounds[g+1] || len(p.Shape) == 0) {
			shape, sources = append(shape, sym.One), append(sources, -1)
		}
		counts = append(counts, len(shape)-start)
	}
	for _, v := range views {
		strides := make([]sym.Expr, len(sources))
		for axis, source := range sources {
			if source >= 0 {
				strides[axis] = v.Strides[source]
			}
		}
		v.Strides = strides
	}
	p.Shape = shape
	return counts
}
