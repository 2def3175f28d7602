package passes

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// ShortenSorts tells a sort how many results are wanted, where only its first ones are read.
func ShortenSorts(g *ir.Graph, _ *Options) *ir.Graph {
	users := g.Users()
	return g.Rewrite(func(n, original *ir.Node) *ir.Node {
		if n.Op != ir.Slice || n.Sizes[0] != sym.Zero || n.Sizes[1] != sym.One || len(users[original.Args[0]]) > 1 {
			return nil
		}
		sort, order := n.Args[0], ir.Axes(n.Rank())
		if sort.Op == ir.Transpose && len(users[original.Args[0].Args[0]]) == 1 {
			sort, order = sort.Args[0], sort.Axes
		}
		if sort.Op != ir.ArgSort || order[n.Axis()] != n.Rank()-1 {
			return nil
		}
		short := ir.NewArgSort(sort.Args[0], n.Shape[n.Axis()], sort.Descending)
		short.Origin = sort.Origin
		return short.Transpose(order...)
	})
}

// NarrowSortKeys sorts positions, such as the experts that tokens chose, in the smallest type that holds them.
// A long sort makes a pass for each byte.
func NarrowSortKeys(g *ir.Graph, _ *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.ArgSort {
			return nil
		}
		var limit sym.Expr
		switch keys := viewed(n.Args[0]); keys.Op {
		case ir.ArgSort:
			limit = keys.Args[0].Shape[keys.Rank()-1]
		case ir.CheckIndex:
			limit = keys.Sizes[0]
		default:
			return nil
		}
		for _, dtype := range []tensor.DType{tensor.Uint8, tensor.Uint16, tensor.Int32} {
			if limit.UpperBound() <= 1<<min(8*dtype.Size(), 31) {
				return n.With(n.Args[0].Cast(dtype))
			}
		}
		return nil
	})
}
