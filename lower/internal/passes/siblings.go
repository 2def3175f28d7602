package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// A linear is a product with constant weights, and the node that adds its bias, if one does.
type linear struct {
	product, last *ir.Node
	bias          *ir.Node
}

// kin is what layers must share to be merged: their input and their precision.
type kin struct {
	input                        *ir.Node
	calibrated, pinned, unpacked bool
}

// MergeSiblings turns the linear layers that read one tensor, such as Q, K and V, into one layer
// whose result is sliced. The biases are merged too, so that they still fuse into the product.
func MergeSiblings(g *ir.Graph, options *Options) *ir.Graph {
	if !options.MergeSiblings {
		return g
	}
	users := g.Users()
	families, member := map[kin][]linear{}, map[*ir.Node]int{}
	kinOf := map[*ir.Node]kin{}
	for _, n := range g.Nodes {
		if n.Op == ir.MatMul && n.Rank() == 2 && n.Args[0].DType.IsFloat() && isConstantView(n.Args[1]) && n.Shape[1].MultipleOf(8) {
			l := findBias(n, users)
			_, calibrated := options.Ranges[n.Origin]
			k := kin{n.Args[0], calibrated, options.Pinned[n.Origin], options.Unpacked[n.Origin]}
			member[l.last], kinOf[l.last], families[k] = len(families[k]), k, append(families[k], l)
		}
	}
	current, merged := map[*ir.Node]*ir.Node{}, map[kin]*ir.Node{}
	g = g.Rewrite(func(n, original *ir.Node) *ir.Node {
		k := kinOf[original]
		if family := families[k]; len(family) > 1 {
			if merged[k] == nil {
				merged[k] = mergeLinears(current[k.input], family)
			}
			start := sym.Zero
			for _, earlier := range family[:member[original]] {
				start = start.Add(earlier.product.Shape[1])
			}
			n = merged[k].Slice(1, start, family[member[original]].product.Shape[1], sym.One).Reshape(n.Shape...)
		}
		current[original] = n
		return n
	})
	if len(merged) == 0 {
		return g
	}
	return Simplify(g, options)
}

func findBias(product *ir.Node, users map[*ir.Node][]*ir.Node) linear {
	only := func(n *ir.Node, op ir.Op) *ir.Node {
		if all := users[n]; len(all) == 1 && all[0] != nil && all[0].Op == op {
			return all[0]
		}
		return nil
	}
	columns, shaped := product.Shape[1], product
	l := linear{product: product, last: product, bias: ir.NewScalar(product.DType, 0.0).Broadcast([]sym.Expr{columns})}
	if reshape := only(product, ir.Reshape); reshape != nil && reshape.Rank() > 0 && reshape.Shape[reshape.Rank()-1] == columns {
		shaped = reshape
	}
	if add := only(shaped, ir.Add); add != nil {
		eitherWay(add, ir.Add, func(a, b *ir.Node) bool {
			if row := unexpanded(b); a == shaped && isConstantView(row) && row.Count() == columns && row.Shape[row.Rank()-1] == columns {
				l.last, l.bias = add, row.Reshape(columns)
			}
			return l.last == add
		})
	}
	return l
}

// withBias takes what has become of the layer's last node, and gives it the layer's bias in place of its own.
func (l linear) withBias(last *ir.Node) *ir.Node {
	if l.last != l.product {
		last = last.Args[slices.IndexFunc(l.last.Args, func(arg *ir.Node) bool { return viewed(arg) == l.product })]
	}
	return ir.Apply(ir.Add, last, l.bias.Broadcast(last.Shape))
}

func mergeLinears(x *ir.Node, family []linear) *ir.Node {
	var weights, biases []*ir.Node
	transposed := true
	for _, l := range family {
		weights, biases = append(weights, l.product.Args[1]), append(biases, l.bias)
		transposed = transposed && l.product.Args[1].Op == ir.Transpose
	}
	joined := ir.NewConcat(1, weights...)
	if transposed { // joining the weights as they are stored is a plain copy
		for i, w := range weights {
			weights[i] = w.Args[0]
		}
		joined = ir.NewConcat(0, weights...).Swap(0, 1)
	}
	product := ir.NewMatMul(family[0].product.DType, x, joined)
	product.Origin = family[0].product.Origin
	return ir.Apply(ir.Add, product, ir.NewConcat(0, biases...).Broadcast(product.Shape))
}
