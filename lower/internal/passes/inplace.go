package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// ScatterInPlace turns the writes to an input that changes into Scatters on all of it, as it lies in
// memory, which the scheduler can do without a copy. The indices and updates are rearranged instead.
// It finds a Scatter into a view, and a Concat that puts a few elements between the rest.
func ScatterInPlace(g *ir.Graph, options *Options) *ir.Graph {
	if len(options.Updates) == 0 {
		return g
	}
	w := writer{newSimplifier(), map[*ir.Node]bool{}, map[*ir.Node]*ir.Node{}}
	for _, i := range options.Updates {
		w.changing[g.Inputs[i]] = true
	}
	return rewrite(g, func(n *ir.Node) *ir.Node {
		switch n = w.settle(n); {
		case n.Op == ir.Scatter && w.liesInInput(n.Args[0]):
			return w.underViews(n)
		case n.Op == ir.Concat:
			return w.spliced(n)
		}
		return n
	})
}

// A writer simplifies as it goes, so that views which undo one another are gone when a rule looks.
type writer struct {
	simplifier
	changing map[*ir.Node]bool
	// within holds, for a value that differs from an earlier one only within a Slice of it, that Slice.
	within map[*ir.Node]*ir.Node
}

// isRun reports whether n takes neighbours along an axis.
func isRun(n *ir.Node) bool { return n.Op == ir.Slice && n.Sizes[1] == sym.One }

// liesInInput reports whether n is a view of an input that changes, perhaps with some elements put in.
func (w writer) liesInInput(n *ir.Node) bool {
	for n.Op == ir.Reshape || n.Op == ir.Transpose || n.Op == ir.Scatter || isRun(n) {
		n = n.Args[0]
	}
	return w.changing[n]
}

// before returns what n was a Slice of, if it is all that has been written to that since, and else nil.
func (w writer) before(n *ir.Node) *ir.Node {
	if !isRun(n) || w.within[n.Args[0]] == nil || !w.within[n.Args[0]].SameOp(n) {
		return nil
	}
	return w.within[n.Args[0]].Args[0]
}

// spliced returns a Concat of a view's two ends and something else as a write to that view, or else n.
func (w writer) spliced(n *ir.Node) *ir.Node {
	axis := n.Axis()
	parts := slices.DeleteFunc(slices.Clone(n.Args), func(part *ir.Node) bool { return part.Shape[axis] == sym.Zero })
	var whole *ir.Node
	isKept := func(part *ir.Node, start sym.Expr) bool {
		kept := isRun(part) && part.Axis() == axis && part.Sizes[0] == start && part.Args[0].Same(n.Type) && (whole == nil || whole == part.Args[0])
		if kept = kept && w.liesInInput(part) && w.before(part) == nil; kept {
			whole = part.Args[0]
		}
		return kept
	}
	start := sym.Zero
	if len(parts) > 1 && isKept(parts[0], start) {
		start, parts = parts[0].Shape[axis], parts[1:]
	}
	if last := len(parts) - 1; last > 0 && isKept(parts[last], n.Shape[axis].Sub(parts[last].Shape[axis])) {
		parts = parts[:last]
	}
	if len(parts) != 1 || whole == nil {
		return n
	}
	part := parts[0]
	if w.before(part) == whole && part.Axis() == axis && part.Sizes[0] == start {
		return part.Args[0] // the part has been written where it belongs
	}
	// An index for each element costs more than a copy, unless there are few.
	if least, _ := part.Count().Bounds(); 4*least > viewed(whole).Count().UpperBound() {
		return n
	}
	index := bySize(ir.Add, positionsAlong(part.Shape, axis), start)
	return w.underViews(scatterLike(&ir.Node{}, axis, whole, index, part))
}

// underViews returns a Scatter as views of one whose data is all of its input, in order.
func (w writer) underViews(n *ir.Node) *ir.Node {
	data, index, updates := n.Args[0], n.Args[1], n.Args[2]
	view := data
	for view.Op == ir.Reshape {
		view = view.Args[0]
	}
	switch {
	case view.Op != ir.Transpose && view.Op != ir.Slice:
		return w.settle(n)
	case data.Op == ir.Transpose:
		back := plan.Inverse(data.Axes)
		return w.settle(data.With(w.underViews(scatterLike(n, data.Axes[n.Axis()], data.Args[0], index.Transpose(back...), updates.Transpose(back...)))))
	}
	// The last axes, which neither the view nor the Reshape touches, move as rows.
	source, kept := view.Args[0], 0
	for last := source.Rank() - 1; kept < min(data.Rank()-1-n.Axis(), last) && leaves(view, last-kept) && source.Shape[last-kept] == data.Shape[data.Rank()-1-kept]; {
		kept++
	}
	outer := source.Rank() - kept
	places := plan.Dense(source.Shape[:outer])
	if view.Op == ir.Transpose {
		places = places.Permute(view.Axes[:outer])
	} else {
		places = places.Slice(view.Axis(), view.Sizes[0], sym.One)
	}
	position, target := rowOf(index, n.Axis(), data.Shape[:data.Rank()-kept]), bySize(ir.Add, index.Like(0), places.Offset)
	for axis, size := range slices.Backward(view.Shape[:outer]) {
		target = ir.Apply(ir.Add, target, bySize(ir.Mul, bySize(ir.Rem, position, size), places.Strides[axis]))
		position = bySize(ir.Div, position, size)
	}
	rows, row := sym.Product(index.Shape[:index.Rank()-kept]), sym.Product(source.Shape[outer:])
	flat := scatterLike(n, 0, source.Reshape(sym.Product(source.Shape[:outer]), row), target.Reshape(rows, row), updates.Reshape(rows, row))
	written := w.settle(w.underViews(flat).Reshape(source.Shape...))
	if view.Op == ir.Slice {
		w.within[written] = view
	}
	return w.settle(view.With(written).Reshape(n.Shape...))
}

// leaves reports whether a Transpose or a Slice leaves an axis as it is.
func leaves(view *ir.Node, axis int) bool {
	if view.Op == ir.Transpose {
		return view.Axes[axis] == axis
	}
	return view.Axis() != axis
}

func scatterLike(n *ir.Node, axis int, data, index, updates *ir.Node) *ir.Node {
	like := ir.New(ir.Scatter, data.Type, ir.Attr{Axes: []int{axis}, Combine: n.Combine}, data, index, updates)
	like.Origin = n.Origin
	return like
}

// rowOf returns the row-major position, among the leading axes of its data, at which each update of a Scatter lands.
func rowOf(index *ir.Node, axis int, leading []sym.Expr) *ir.Node {
	row := index.Like(0)
	for other, size := range leading {
		coordinate := index
		if other != axis {
			coordinate = positionsAlong(index.Shape, other)
		}
		row = ir.Apply(ir.Add, bySize(ir.Mul, row, size), coordinate)
	}
	return row
}

func positionsAlong(shape []sym.Expr, axis int) *ir.Node {
	column := ir.WithSize(slices.Repeat([]sym.Expr{sym.One}, len(shape)), axis, shape[axis])
	return ir.NewIota(shape[axis]).Reshape(column...).Broadcast(shape)
}

func bySize(op ir.Op, x *ir.Node, size sym.Expr) *ir.Node {
	return ir.Apply(op, x, ir.NewSize(size).Broadcast(x.Shape))
}
