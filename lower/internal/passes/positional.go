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
func positional(n *ir.Node) *plan.View { return assumption(nil).function(n, maxArithmetic) }

// maxArithmetic bounds how deep a function's arithmetic goes, since shared operands are visited again.
const maxArithmetic = 8

// An assumption lists symbols that are taken to be at least 1.
type assumption []sym.Symbol

// notEmpty assumes that n has elements, so that what is found does not depend on whether a range starts at 0.
func notEmpty(n *ir.Node) assumption {
	return slices.DeleteFunc(sym.Symbols(n.Shape...), func(s sym.Symbol) bool {
		return s.Min != 0 || s.Max == 0 || n.Count().Substitute(func(other sym.Symbol) sym.Expr {
			if other.ID == s.ID {
				return sym.Zero
			}
			return sym.Var(other)
		}) != sym.Zero
	})
}

func (a assumption) size(e sym.Expr) sym.Expr {
	if len(a) == 0 {
		return e
	}
	return e.Substitute(func(s sym.Symbol) sym.Expr {
		if slices.ContainsFunc(a, func(known sym.Symbol) bool { return known.ID == s.ID }) {
			s.Min = 1
		}
		return sym.Var(s)
	})
}

func (a assumption) sizes(exprs []sym.Expr) []sym.Expr {
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		exprs[i] = a.size(e)
	}
	return exprs
}

func (a assumption) function(n *ir.Node, depth int) *plan.View {
	operand := func(i int) *plan.View { return a.function(n.Args[i], depth-1) }
	switch {
	case n.DType != tensor.Int64:
	case n.Op == ir.Iota:
		return &plan.View{Strides: []sym.Expr{sym.One}}
	case n.Op == ir.Size:
		return &plan.View{Offset: a.size(n.Sizes[0])}
	case n.Op == ir.Const:
		return progression(n)
	case isView(n):
		return a.moved(n, a.function(n.Args[0], depth))
	case depth == 0:
	case n.Op == ir.Add:
		return combined(operand(0), operand(1), sym.Expr.Add)
	case n.Op == ir.Sub:
		return combined(operand(0), operand(1), sym.Expr.Sub)
	case n.Op == ir.Mul:
		return a.product(n, operand(0), operand(1))
	case n.Op == ir.Concat && len(n.Args) == 2:
		return a.joined(n, operand(0), operand(1))
	case n.Op == ir.CheckIndex:
		if f := operand(0); a.isWithin(f, n) {
			return f
		}
	}
	return nil
}

// isLevel reports whether f is the same all over n.
func (a assumption) isLevel(f *plan.View, n *ir.Node) bool {
	return f != nil && slices.EqualFunc(f.Strides, n.Shape, func(slope, size sym.Expr) bool { return slope == sym.Zero || a.size(size) == sym.One })
}

func (a assumption) product(n *ir.Node, f, factor *plan.View) *plan.View {
	if a.isLevel(f, n) {
		f, factor = factor, f
	}
	if !a.isLevel(factor, n) {
		return nil
	}
	return combined(f, f, func(e, _ sym.Expr) sym.Expr { return e.Mul(factor.Offset) })
}

// joined matches two parts that lie on one line.
func (a assumption) joined(n *ir.Node, first, second *plan.View) *plan.View {
	if first == nil || second == nil {
		return nil
	}
	line := second.Slice(n.Axis(), a.size(n.Args[0].Shape[n.Axis()]).Neg(), sym.One)
	if gap := combined(first, &line, sym.Expr.Sub); !a.isLevel(gap, n.Args[0]) || gap.Offset != sym.Zero {
		return nil
	}
	return &line
}

// isWithin reports whether f is proven to pass a CheckIndex as it is.
func (a assumption) isWithin(f *plan.View, check *ir.Node) bool {
	if f == nil {
		return false
	}
	end := f.Offset.Add(sym.One)
	for axis, slope := range f.Strides {
		if end = end.Add(slope.Mul(a.size(check.Shape[axis]).Sub(sym.One))); !slope.AtLeast(sym.Zero) {
			return false
		}
	}
	return f.Offset.AtLeast(sym.Zero) && a.size(check.Sizes[0]).AtLeast(end)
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
func (a assumption) moved(n *ir.Node, f *plan.View) *plan.View {
	if f == nil {
		return nil
	}
	from, to := a.sizes(n.Args[0].Shape), a.sizes(n.Shape)
	switch n.Op {
	case ir.Transpose:
		return new(f.Permute(n.Axes))
	case ir.Slice:
		return new(f.Slice(n.Axis(), a.size(n.Sizes[0]), n.Sizes[1]))
	case ir.Reshape:
		if view, ok := f.Reshape(from, to); ok {
			return &view
		}
	case ir.Expand:
		return new(f.Expand(from, to))
	}
	return nil
}

// asUniform returns n as one repeated element, if positions alone prove it to be that. Transformers' decoders look for the starts
// of packed sequences in the differences of an arange, and without this their attention would have a mask for each score.
func asUniform(n *ir.Node) *ir.Node {
	switch {
	case n.Op == ir.Sub && n.DType == tensor.Int64:
		a := notEmpty(n)
		if f := a.function(n, maxArithmetic); a.isLevel(f, n) && f.Offset.IsConst() {
			return ir.NewScalar(n.DType, f.Offset.Typical()).Broadcast(n.Shape)
		}
	case n.Op == ir.Scan && n.Combine == ir.Add && !n.DType.IsFloat() && is(n.Args[0], 0):
		return n.Like(0)
	case n.Op == ir.Gather && viewed(n.Args[0]).Op == ir.Const && viewed(n.Args[0]).Data.Len() == 1:
		if notEmpty(n).function(n.Args[1], maxArithmetic) != nil { // any other index may be an error
			return viewed(n.Args[0]).Reshape().Broadcast(n.Shape)
		}
	}
	return nil
}
