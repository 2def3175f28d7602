package passes

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// Decompose spells out each coarse op that the device has no kernel for. Fusion then makes one
// reduction of a product or convolution, so every type works everywhere, if not at full speed.
func Decompose(g *ir.Graph, options *Options) *ir.Graph {
	d := decomposer{options}
	return rewrite(g, d.lower)
}

type decomposer struct{ *Options }

func (d decomposer) lower(n *ir.Node) *ir.Node {
	if n.Op.Class() != ir.Coarse && n.Op != ir.Saturate || d.Runs(n) {
		return n
	}
	switch x := n.Args[0]; n.Op {
	case ir.Saturate:
		least, most := ir.ByteRange(n.DType)
		return ir.Apply(ir.Min, ir.Apply(ir.Max, ir.Apply(ir.Round, x), x.Like(least)), x.Like(most)).Cast(n.DType)
	case ir.MatMul:
		last := x.Rank() - 1
		return sumOfProducts(n, x.Unsqueeze(last+1), n.Args[1].Unsqueeze(last-1), last)
	case ir.Conv:
		return spellConv(n)
	case ir.Softmax:
		exp := ir.Apply(ir.Exp, ir.Apply(ir.Sub, x, overRows(ir.Max, x)))
		return ir.Apply(ir.Div, exp, overRows(ir.Add, exp))
	case ir.Norm:
		count := ir.NewSize(x.Shape[x.Rank()-1]).Cast(x.DType).Broadcast(x.Shape)
		if n.Flag {
			x = ir.Apply(ir.Sub, x, ir.Apply(ir.Div, overRows(ir.Add, x), count))
		}
		variance := ir.Apply(ir.Div, overRows(ir.Add, ir.Apply(ir.Mul, x, x)), count)
		return ir.Apply(ir.Div, x, ir.Apply(ir.Sqrt, ir.Apply(ir.Add, variance, x.Like(n.Scalar))))
	}
	return d.spellAttention(n)
}

func overRows(combine ir.Op, x *ir.Node) *ir.Node {
	return x.Reduce(combine, x.Rank()-1).Broadcast(x.Shape)
}

// sumOfProducts multiplies operands of one rank, which broadcast, and sums to n's type and shape.
func sumOfProducts(n, a, b *ir.Node, axes ...int) *ir.Node {
	shape := slices.Clone(a.Shape)
	for i, size := range b.Shape {
		if shape[i] == sym.One {
			shape[i] = size
		}
	}
	products := ir.Apply(ir.Mul, a.Broadcast(shape).Cast(n.DType), b.Broadcast(shape).Cast(n.DType))
	return products.Reduce(ir.Add, axes...).Reshape(n.Shape...)
}

func spellConv(n *ir.Node) *ir.Node {
	x, w, g := n.Args[0], n.Args[1], n.Geometry
	spatial, groups := len(g.Strides), sym.Int(g.Groups)
	for i := range spatial {
		x = x.Pad(2+i, sym.Int(g.Before[i]), sym.Int(g.After[i]), ir.NewScalar(x.DType, int64(0)))
		x = x.Windows(2+i, w.Shape[2+i], sym.Int(g.Strides[i]), sym.Int(g.Dilations[i]))
	}
	// Both become [n, group, out, in, space..., kernel...].
	x = x.Reshape(slices.Concat([]sym.Expr{x.Shape[0], groups, sym.One, w.Shape[1]}, x.Shape[2:])...)
	w = w.Reshape(slices.Concat([]sym.Expr{sym.One, groups, w.Shape[0].Div(groups), w.Shape[1]},
		slices.Repeat([]sym.Expr{sym.One}, spatial), w.Shape[2:])...)
	return sumOfProducts(n, x, w, append([]int{3}, ir.Axes(x.Rank())[4+spatial:]...)...)
}

func (d decomposer) spellAttention(n *ir.Node) *ir.Node {
	scores := d.lower(ir.NewMatMul(n.DType, n.Args[0], n.Args[1].Swap(2, 3)))
	scores = ir.Apply(ir.Mul, scores, scores.Like(n.Scalar))
	if len(n.Args) == 4 {
		scores = ir.Apply(ir.Add, scores, n.Args[3])
	}
	weights := d.lower(ir.New(ir.Softmax, scores.Type, ir.Attr{}, scores))
	if n.Flag {
		masked := ir.Apply(ir.Equal, overRows(ir.Max, scores), scores.Like(math.Inf(-1)))
		weights = ir.Apply(ir.Select, masked, weights.Like(0), weights)
	}
	return d.lower(ir.NewMatMul(n.DType, weights, n.Args[2]))
}
