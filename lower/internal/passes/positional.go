package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// This file finds the integers that are linear functions of their own position, as an Iota is.
// Such a function is an offset and a slope along each axis, which is what a plan.View holds.

// comparison returns the function that is at least 0 exactly where n is true, or nil.
func comparison(n *ir.Node) *plan.View {
	minusOne := &plan.View{Offset: sym.Int(-1), Strides: make([]sym.Expr, n.Rank())}
	switch n.Op {
	case ir.LessEqual:
		return combined(positional(n.Args[1]), positional(n.Args[0]), sym.Expr.Sub)
	case ir.Less:
		return combined(combined(positional(n.Args[1]), positional(n.Args[0]), sym.Expr.Sub), minusOne, sym.Expr.Add)
	case ir.Not:
		return combined(minusOne, comparison(n.Args[0]), sym.Expr.Sub)
	}
	return nil
}

// positional returns n as a function of position, or nil.
func positional(n *ir.Node) *plan.View {
	switch {
	case n.DType != tensor.Int64:
	case n.Op == ir.Iota:
		return &plan.View{Strides: []sym.Expr{sym.One}}
	case n.Op == ir.Size:
		return &plan.View{Offset: n.Sizes[0]}
	case n.Op == ir.Add:
		return combined(positional(n.Args[0]), positional(n.Args[1]), sym.Expr.Add)
	case n.Op == ir.Sub:
		return combined(positional(n.Args[0]), positional(n.Args[1]), sym.Expr.Sub)
	case n.Op == ir.Const:
		return progression(n)
	case isView(n):
		return moved(n, positional(n.Args[0]))
	}
	return nil
}

func combined(a, b *plan.View, op func(a, b sym.Expr) sym.Expr) *plan.View {
	if a == nil || b == nil {
		return nil
	}
	c := &plan.View{Offset: op(a.Offset, b.Offset)}
	for axis, stride := range a.Strides {
		c.Strides = append(c.Strides, op(stride, b.Strides[axis]))
	}
	return c
}

// progression matches a constant that counts in even steps along one axis, as a folded Iota does.
func progression(n *ir.Node) *plan.View {
	const modest = 1 << 31
	values, _ := tensor.Data[int64](n.Data)
	if len(values) == 0 || len(squeezed(n.Shape)) > 1 {
		return nil
	}
	step := values[min(1, len(values)-1)] - values[0]
	for i, v := range values {
		if v != values[0]+int64(i)*step || max(v, -v) > modest {
			return nil
		}
	}
	view := &plan.View{Offset: sym.Int(values[0]), Strides: make([]sym.Expr, n.Rank())}
	if axis := slices.IndexFunc(n.Shape, func(size sym.Expr) bool { return size != sym.One }); axis >= 0 {
		view.Strides[axis] = sym.Int(step)
	}
	return view
}

// moved returns a function of the operand's position as one of the position in the view n, or nil.
func moved(n *ir.Node, f *plan.View) *plan.View {
	if f == nil {
		return nil
	}
	from := n.Args[0].Shape
	switch n.Op {
	case ir.Transpose:
		return new(f.Permute(n.Axes))
	case ir.Slice:
		return new(f.Slice(n.Axis(), n.Sizes[0], n.Sizes[1]))
	case ir.Reshape:
		if view, ok := f.Reshape(from, n.Shape); ok {
			return &view
		}
	case ir.Expand:
		return new(f.Expand(from, n.Shape))
	}
	return nil
}
