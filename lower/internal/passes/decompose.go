package passes

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// Decompose spells out each coarse op that the device has no kernel for. Fusion then makes one
// reduction of a product or convolution, so every type works everywhere, if not at full speed.
func Decompose(g *ir.Graph, options *Options) *ir.Graph {
	d := decomposer{options}
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op.Class() != ir.Coarse && !slices.Contains([]ir.Op{ir.Saturate, ir.ToFloat8, ir.FromFloat8, ir.RoughGelu}, n.Op) {
			return nil
		}
		if _, objection := d.Choose(n); objection != nil && n.Op.Class() == ir.Coarse && d.SpelledOut != nil {
			d.SpelledOut(Fallback{nameOf(n), n.Origin, objection.Error()})
		}
		return d.lower(n)
	})
}

type decomposer struct{ *Options }

func (d decomposer) lower(n *ir.Node) *ir.Node {
	if d.Runs(n) {
		return n
	}
	if n.InFloat8() {
		return d.lower(n.With(d.lower(n.Args[0].FromFloat8()), d.lower(n.Args[1].FromFloat8())))
	}
	switch x := n.Args[0]; n.Op {
	case ir.RoughGelu:
		return ir.Apply(ir.Gelu, x)
	case ir.ToFloat8:
		return ir.E4M3.Encode(x, true)
	case ir.FromFloat8:
		return cmp.Or(fold(n), ir.E4M3.Decode(x))
	case ir.Saturate:
		least, most := ir.ByteRange(n.DType)
		return ir.Apply(ir.Min, ir.Apply(ir.Max, ir.Apply(ir.Round, x), x.Like(least)), x.Like(most)).Cast(n.DType)
	case ir.MatMul:
		last := x.Rank() - 1
		return sumOfProducts(n, x.Unsqueeze(last+1), n.Args[1].Unsqueeze(last-1), last)
	case ir.PackedMatMul:
		return d.lower(unpacked(n))
	case ir.GroupedMatMul:
		return spellGrouped(n)
	case ir.Conv:
		return spellConv(n)
	case ir.Softmax:
		exp := ir.Apply(ir.Exp, ir.Apply(ir.Sub, x, overRows(ir.Max, x)))
		return ir.Apply(ir.Div, exp, overRows(ir.Add, exp))
	case ir.LogSoftmax:
		shifted := ir.Apply(ir.Sub, x, overRows(ir.Max, x))
		return ir.Apply(ir.Sub, shifted, ir.Apply(ir.Log, overRows(ir.Add, ir.Apply(ir.Exp, shifted))))
	case ir.Norm:
		count := ir.NewSize(x.Shape[x.Rank()-1]).Cast(x.DType).Broadcast(x.Shape)
		if n.Centered {
			x = ir.Apply(ir.Sub, x, ir.Apply(ir.Div, overRows(ir.Add, x), count))
		}
		variance := ir.Apply(ir.Div, overRows(ir.Add, ir.Apply(ir.Mul, x, x)), count)
		return ir.Apply(ir.Div, x, ir.Apply(ir.Sqrt, ir.Apply(ir.Add, variance, x.Like(n.Scalar))))
	case ir.Attention:
		return d.spellAttention(n)
	}
	d.Fail(fmt.Errorf("internal error: %v, from %s, has no kernel and cannot be spelled out", n.Op, n.Origin))
	return n
}

// unpacked returns a PackedMatMul as a MatMul.
func unpacked(n *ir.Node) *ir.Node {
	x := n.Args[0]
	return ir.NewMatMul(n.DType, x, n.Unpack(x.Shape[1], n.Args[1:]...).Cast(x.DType).Swap(0, 1))
}

func spellGrouped(n *ir.Node) *ir.Node {
	x, ends, matrices := n.Args[0], n.Ends(), n.Args[1]
	if n.Bits > 0 {
		matrices = n.Unpack(x.Shape[1], n.Args[1:3]...).Cast(x.DType).Reshape(ends.Shape[0], n.Shape[1], x.Shape[1]).Swap(1, 2)
	}
	rising := ir.New(ir.Scan, ends.Type, ir.Attr{Combine: ir.Max}, ends).Slice(0, sym.Zero, ends.Shape[0].Sub(sym.One), sym.One)
	return sumOfProducts(n, x.Unsqueeze(2), rowsAt(matrices, ir.NewSearch(rising, ir.NewIota(x.Shape[0]), ir.LessEqual)), 1)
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
	a := n.Attending()
	repeated := func(x *ir.Node) *ir.Node {
		if x.Shape[1] == n.Shape[1] {
			return x
		}
		grouped := slices.Insert(slices.Clone(x.Shape), 2, n.Shape[1].Div(x.Shape[1]))
		return x.Unsqueeze(2).Broadcast(grouped).Reshape(ir.WithSize(x.Shape, 1, n.Shape[1])...)
	}
	scores := d.lower(ir.NewMatMul(n.DType, a.Q, repeated(a.K).Swap(2, 3)))
	scores = ir.Apply(ir.Mul, scores, scores.Like(a.Scale))
	if a.Cap != 0 {
		scores = ir.Apply(ir.Mul, ir.Apply(ir.Tanh, ir.Apply(ir.Div, scores, scores.Like(a.Cap))), scores.Like(a.Cap))
	}
	never := scores.Like(math.Inf(-1))
	if a.Bias != nil {
		scores = ir.Apply(ir.Select, ir.Apply(ir.Equal, a.Bias, never), never, ir.Apply(ir.Add, scores, a.Bias))
	}
	if a.Mask != nil {
		scores = ir.Apply(ir.Select, a.Mask, scores, scores.Like(a.MaskedScore()))
	}
	if a.Causal {
		scores = ir.Apply(ir.Select, denseBand(a, scores.Shape), scores, never)
	}
	weights := d.lower(ir.New(ir.Softmax, scores.Type, ir.Attr{}, scores))
	if a.ZeroIfBlind {
		weights = ir.Apply(ir.Select, ir.Apply(ir.Equal, overRows(ir.Max, scores), never), weights.Like(0), weights)
	}
	if len(n.Args) == 3 && !a.Causal {
		return d.lower(ir.NewMatMul(n.DType, weights, repeated(a.V)))
	}
	return d.mixWeighted(weights, repeated(a.V))
}

// mixWeighted multiplies weights by values, of which those with no weight cannot reach the result.
// Values that are not finite stay out of the product, and a second finds the results that they touch.
func (d decomposer) mixWeighted(weights, values *ir.Node) *ir.Node {
	finite := ir.Apply(ir.Less, ir.Apply(ir.Abs, values), values.Like(math.Inf(1)))
	mixed := d.lower(ir.NewMatMul(weights.DType, weights, ir.Apply(ir.Select, finite, values, values.Like(0))))
	touched := d.lower(ir.NewMatMul(weights.DType, weights, ir.Apply(ir.Not, finite).Cast(values.DType)))
	return ir.Apply(ir.Select, ir.Apply(ir.Equal, touched, touched.Like(0)), mixed, mixed.Like(math.NaN()))
}

func denseBand(a ir.Attending, shape []sym.Expr) *ir.Node {
	query := ir.NewIota(shape[2]).Unsqueeze(1).Broadcast(shape)
	behind := ir.Apply(ir.Sub, ir.Apply(ir.Add, query, ir.NewSize(a.Offset).Broadcast(shape)), ir.NewIota(shape[3]).Broadcast(shape))
	visible := ir.Apply(ir.LessEqual, behind.Like(0), behind)
	if a.Window == 0 {
		return visible
	}
	return ir.Apply(ir.And, visible, ir.Apply(ir.Less, behind, behind.Like(float64(a.Window))))
}
