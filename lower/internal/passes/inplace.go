package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// ScatterInPlace makes a Scatter into a transposed input work on the input as it lies in memory,
// where the scheduler can do it without a copy. The indices and updates are rearranged instead.
func ScatterInPlace(g *ir.Graph, options *Options) *ir.Graph {
	if len(options.Updates) == 0 {
		return g
	}
	return Simplify(rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.Scatter || !liesInInput(n.Args[0]) {
			return nil
		}
		return underViews(n)
	}), options)
}

// liesInInput reports whether n is all of an input, rearranged and with some elements put in.
func liesInInput(n *ir.Node) bool {
	for n.Op == ir.Reshape || n.Op == ir.Transpose || n.Op == ir.Scatter {
		n = n.Args[0]
	}
	return n.Op == ir.Input
}

func isTransposed(n *ir.Node) bool {
	for n.Op == ir.Reshape {
		n = n.Args[0]
	}
	return n.Op == ir.Transpose
}

// underViews returns a Scatter as views of one whose data is not transposed.
func underViews(n *ir.Node) *ir.Node {
	data, index, updates := n.Args[0], n.Args[1], n.Args[2]
	if !isTransposed(data) {
		return n
	}
	if data.Op == ir.Transpose {
		back := plan.Inverse(data.Axes)
		return underViews(scatterLike(n, data.Axes[n.Axis()], data.Args[0], index.Transpose(back...), updates.Transpose(back...))).Transpose(data.Axes...)
	}
	transposed := data
	for transposed.Op == ir.Reshape {
		transposed = transposed.Args[0]
	}
	// Axes have been merged that are apart in memory. The last ones, which neither view touches, move as rows.
	source, kept := transposed.Args[0], 0
	for last := source.Rank() - 1; kept < min(data.Rank()-1-n.Axis(), last) && transposed.Axes[last-kept] == last-kept &&
		source.Shape[last-kept] == data.Shape[data.Rank()-1-kept]; {
		kept++
	}
	outer := source.Rank() - kept
	strides, row := plan.Dense(source.Shape[:outer]).Strides, sym.Product(source.Shape[outer:])
	position, target := rowOf(index, n.Axis(), data.Shape[:data.Rank()-kept]), index.Like(0)
	for axis, size := range slices.Backward(transposed.Shape[:outer]) {
		target = ir.Apply(ir.Add, target, bySize(ir.Mul, bySize(ir.Rem, position, size), strides[transposed.Axes[axis]]))
		position = bySize(ir.Div, position, size)
	}
	rows := sym.Product(index.Shape[:index.Rank()-kept])
	flat := scatterLike(n, 0, source.Reshape(sym.Product(source.Shape[:outer]), row), target.Reshape(rows, row), updates.Reshape(rows, row))
	return underViews(flat).Reshape(source.Shape...).Transpose(transposed.Axes...).Reshape(n.Shape...)
}

func scatterLike(n *ir.Node, axis int, data, index, updates *ir.Node) *ir.Node {
	return ir.New(ir.Scatter, data.Type, ir.Attr{Axes: []int{axis}, Combine: n.Combine}, data, index, updates)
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
