package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// RecogniseNorm finds d / sqrt(mean(d*d) + epsilon), where d is x or x - mean(x).
func RecogniseNorm(g *ir.Graph, _ *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		d, root := dividedByRoot(n)
		if d == nil {
			return nil
		}
		var axes []int
		var epsilon float64
		found := eitherWay(root.Args[0], ir.Add, func(mean, small *ir.Node) bool {
			var squares *ir.Node
			var uniform bool
			epsilon, uniform = small.Uniform()
			squares, axes = meanOf(mean)
			return uniform && squares != nil && squares.Op == ir.Mul && squares.Args[0] == d && squares.Args[1] == d
		})
		if !found {
			return nil
		}
		x, centered := d, false
		if d.Op == ir.Sub {
			if of, over := meanOf(unexpanded(d.Args[1])); of == d.Args[0] && slices.Equal(over, axes) {
				x, centered = of, true
			}
		}
		kept := slices.DeleteFunc(ir.Axes(x.Rank()), func(axis int) bool { return slices.Contains(axes, axis) })
		order := slices.Concat(kept, axes)
		moved := x.Transpose(order...)
		rows := moved.Reshape(append(slices.Clone(moved.Shape[:len(kept)]), sym.Product(moved.Shape[len(kept):]))...)
		norm := ir.New(ir.Norm, rows.Type, ir.Attr{Scalar: epsilon, Centered: centered}, rows)
		return norm.Reshape(moved.Shape...).Transpose(plan.Inverse(order)...)
	})
}

// dividedByRoot matches d / sqrt(...) and d * (1 / sqrt(...)).
func dividedByRoot(n *ir.Node) (d, root *ir.Node) {
	if n.Op == ir.Div && unexpanded(n.Args[1]).Op == ir.Sqrt {
		return n.Args[0], unexpanded(n.Args[1])
	}
	found := eitherWay(n, ir.Mul, func(a, b *ir.Node) bool {
		if b = unexpanded(b); b.Op != ir.Div || !is(b.Args[0], 1) {
			return false
		}
		d, root = a, b.Args[1]
		return root.Op == ir.Sqrt
	})
	if !found {
		return nil, nil
	}
	return d, root
}

// meanOf matches a sum divided by the number of its terms.
func meanOf(n *ir.Node) (x *ir.Node, axes []int) {
	if n.Op != ir.Div || n.Args[0].Op != ir.Reduce || n.Args[0].Combine != ir.Add {
		return nil, nil
	}
	x, axes = n.Args[0].Args[0], n.Args[0].Axes
	count, divisor := sym.Product(plan.Permuted(x.Shape, axes)), viewed(n.Args[1])
	if static, ok := count.Const(); ok && is(divisor, float64(static)) {
		return x, axes
	}
	if divisor.Op == ir.Cast && viewed(divisor.Args[0]).Op == ir.Size && viewed(divisor.Args[0]).Sizes[0] == count {
		return x, axes
	}
	return nil, nil
}

// RecogniseGroupNorm finds a Norm over groups of an image's channels. Convolutions keep their
// channels last, where flattening a group would cost a transpose on the way in and on the way out.
func RecogniseGroupNorm(g *ir.Graph, options *Options) *ir.Graph {
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Op == ir.Conv }) {
		return g
	}
	found := false
	g = rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.Norm || !n.Centered || n.Rank() != 3 {
			return nil
		}
		x := n.Args[0]
		if x.Op == ir.Reshape {
			x = x.Args[0]
		} else if !followsConv(x, 6) { // a signal with a group for each channel needs no Reshape
			return nil
		}
		groups, _ := n.Shape[1].Const()
		if x.Rank() < 3 || x.Shape[0] != n.Shape[0] || groups < 1 || !x.Shape[1].IsConst() || !x.Shape[1].MultipleOf(int(groups)) {
			return nil
		}
		grouped := ir.New(ir.GroupNorm, x.Type, ir.Attr{Sizes: n.Shape[1:2], Scalar: n.Scalar, Centered: true}, x)
		if !options.Runs(grouped) {
			return nil
		}
		found = true
		return grouped.Reshape(n.Shape...)
	})
	if !found {
		return g
	}
	return Simplify(g, options)
}

// followsConv reports whether n is a convolution's result after at most so many elementwise ops.
func followsConv(n *ir.Node, ops int) bool {
	return n.Op == ir.Conv || ops > 0 && n.Op.Class() == ir.Elementwise && slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return followsConv(arg, ops-1) })
}
