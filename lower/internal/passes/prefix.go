package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// ProjectBeforeJoining applies a linear layer to the parts of a Concat, where all but one are
// constants: class tokens, or learnt prompts. Their results fold, and the product reads the other
// part where it is, so nothing is copied in front of it.
func ProjectBeforeJoining(g *ir.Graph, options *Options) *ir.Graph {
	users, layers := g.Users(), map[*ir.Node]linear{}
	for _, n := range g.Nodes {
		if n.Op != ir.MatMul || !isConstantView(n.Args[1]) || n.Rank() != 2 || n.Args[0].Op != ir.Reshape {
			continue
		}
		rows, joined := n.Args[0], n.Args[0].Args[0]
		if last := joined.Rank() - 1; joined.Op == ir.Concat && joined.Axis() < last && joined.Shape[last] == rows.Shape[1] &&
			len(users[rows])+len(users[joined]) == 2 && len(slices.DeleteFunc(slices.Clone(joined.Args), isConstantRows)) == 1 {
			l := findBias(n, users)
			layers[l.last] = l
		}
	}
	if len(layers) == 0 {
		return g
	}
	current := map[*ir.Node]*ir.Node{}
	return Simplify(g.Rewrite(func(n, original *ir.Node) *ir.Node {
		if l, ok := layers[original]; ok {
			joined, start := l.product.Args[0].Args[0], ir.NextSerial()
			parts := slices.Clone(joined.Args)
			for i, part := range parts {
				if isConstantRows(part) {
					parts[i] = l.apply(unexpanded(part)).Broadcast(ir.WithSize(part.Shape, part.Rank()-1, l.product.Shape[1]))
				} else {
					parts[i] = l.apply(current[part])
				}
			}
			n = inherit(ir.NewConcat(joined.Axis(), parts...).Reshape(n.Shape...), l.product.Origin, start)
		}
		current[original] = n
		return n
	}), options)
}

// isConstantRows reports whether n repeats a few constant rows.
func isConstantRows(n *ir.Node) bool {
	const few = 16
	rows, last := unexpanded(n), n.Rank()-1
	return isConstantView(rows) && rows.Shape[last] == n.Shape[last] && sym.Product(rows.Shape[:last]).UpperBound() <= few
}

// apply applies the layer to the last axis of x.
func (l linear) apply(x *ir.Node) *ir.Node {
	last := x.Rank() - 1
	product := ir.NewMatMul(l.product.DType, x.Reshape(sym.Product(x.Shape[:last]), x.Shape[last]), l.product.Args[1])
	return ir.Apply(ir.Add, product, l.bias.Broadcast(product.Shape)).Reshape(ir.WithSize(x.Shape, last, product.Shape[1])...)
}
