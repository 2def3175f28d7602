package passes

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// FindExtremesInOnePass turns the two reductions of an ArgMax or ArgMin of floats into one, on a GPU. Its terms are integers
// that hold an element's rank above its negated position. The CPU reads twice in less time than it makes those.
func FindExtremesInOnePass(g *ir.Graph, options *Options) *ir.Graph {
	if options.Host == nil {
		return g
	}
	return rewrite(g, func(n *ir.Node) *ir.Node {
		x, extreme := searchedFor(n)
		if x == nil {
			return nil
		}
		const firstNaN = 0x7f800001 // all NaNs tie for the best rank
		x = x.Cast(tensor.Float32)
		bits, behind := ir.New(ir.Bitcast, ir.Type{DType: tensor.Int32, Shape: x.Shape}, ir.Attr{}, x), ir.Apply(ir.Less, x, x.Like(0))
		if extreme == ir.Min {
			behind = ir.Apply(ir.Less, x.Like(0), x)
		}
		magnitude := ir.Apply(ir.Min, ir.Apply(ir.And, bits, bits.Like(math.MaxInt32)), bits.Like(firstNaN))
		rank := ir.Apply(ir.Select, behind, ir.Apply(ir.Neg, magnitude), magnitude).Cast(tensor.Int64)
		positions := ir.NewIota(x.Shape[n.Axis()]).Reshape(unexpanded(n.Args[0].Args[1]).Shape...).Broadcast(x.Shape)
		best := ir.Apply(ir.Sub, ir.Apply(ir.Mul, rank, rank.Like(1<<32)), positions).Reduce(ir.Max, n.Axes...)
		return ir.Apply(ir.And, ir.Apply(ir.Neg, best), best.Like(math.MaxUint32))
	})
}

// searchedFor returns x and the extreme, if n is the least position at which x has that extreme or is NaN.
func searchedFor(n *ir.Node) (x *ir.Node, extreme ir.Op) {
	if n.Op != ir.Reduce || n.Combine != ir.Min || len(n.Axes) != 1 || n.DType != tensor.Int64 || n.Args[0].Op != ir.Select {
		return nil, 0
	}
	found, positions, otherwise := n.Args[0].Args[0], n.Args[0].Args[1], n.Args[0].Args[2]
	if found.Op != ir.Or || found.Args[0].Op != ir.Equal || found.Args[1].Op != ir.Not {
		return nil, 0
	}
	x, best, number := found.Args[0].Args[0], unexpanded(found.Args[0].Args[1]), found.Args[1].Args[0]
	length := x.Shape[n.Axis()]
	least, most := length.Bounds()
	isLength := viewed(otherwise).Op == ir.Size && viewed(otherwise).Sizes[0] == length || is(otherwise, float64(most))
	if !x.DType.IsFloat() || x.DType == tensor.Float64 || least < 1 || most > math.MaxUint32 || !isLength || !countsAlong(positions, n.Axis()) ||
		number.Op != ir.Equal || number.Args[0] != x || number.Args[1] != x ||
		best.Op != ir.Reduce || best.Args[0] != x || !slices.Equal(best.Axes, n.Axes) || best.Combine != ir.Max && best.Combine != ir.Min {
		return nil, 0
	}
	return x, best.Combine
}

// countsAlong reports whether each element of an int64 is its position along an axis.
func countsAlong(n *ir.Node, axis int) bool {
	length := n.Shape[axis]
	if n = unexpanded(n); n.Shape[axis] != length || n.Count() != length {
		return false
	}
	if n.Op == ir.Reshape {
		n = n.Args[0]
	}
	if n.Op != ir.Const {
		return n.Op == ir.Iota
	}
	values, _ := tensor.Data[int64](n.Data)
	for i, value := range values {
		if value != int64(i) {
			return false
		}
	}
	return len(values) > 0
}
