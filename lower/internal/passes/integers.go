package passes

import (
	"bytes"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// integerProduct takes an input with one scale, and weights with at most a scale and a zero point
// for each channel. The device sums x*w alone, since over k terms
//
//	sum((x-a)*(w-b)) = sum(x*w) - a*sum(w) - b*(sum(x) - k*a)
func integerProduct(n *ir.Node, options *Options) *ir.Node {
	x, isAffine := asAffine(n.Args[0])
	w, weightsAreAffine := asAffine(n.Args[1])
	if !isAffine || !weightsAreAffine || n.Args[0].DType != n.DType {
		return nil
	}
	// Other products of floats are left to become attention, and only the host packs integers as it runs.
	isLayer := isConstant(w.integers) && (n.Op == ir.Conv || n.Rank() == 2)
	if !isLayer && (n.DType != tensor.Int32 || options.Host != nil) ||
		!options.multipliesIntegers(n, x.integers, w.integers.Bitcast(tensor.Int8)) {
		return nil
	}
	t := termsOf(n)
	a, b := byteValues(unrepeated(x.zero), x.integers.DType), byteValues(unrepeated(w.zero), w.integers.DType)
	scale, scales := unrepeated(x.scale), unrepeated(w.scale)
	if a == nil || b == nil || scale.Count() != sym.One || !t.isPerChannel(scales) || !t.isPerChannel(b) ||
		a.Count() != sym.One && (n.Op == ir.Conv || a.Shape[n.Rank()-1] != sym.One) {
		return nil
	}
	weights, centre := signed(w.integers), b.Cast(tensor.Int32)
	if w.integers.DType == tensor.Uint8 {
		centre = ir.Apply(ir.Sub, centre, centre.Like(128))
	}
	product := retyped(n, tensor.Int32, x.integers, weights)
	if !isZero(a) {
		product = paddedWith(product, a)
	}
	sums, offset := product, a.Cast(tensor.Int32).Broadcast(n.Shape)
	if !isZero(a) {
		sums = ir.Apply(ir.Sub, sums, ir.Apply(ir.Mul, t.spread(t.weightSums(weights)), offset))
	}
	if centre = evaluated(centre); !isZero(centre) {
		inputs := ir.Apply(ir.Sub, t.inputSums(product), ir.Apply(ir.Mul, offset, ir.NewSize(t.depth).Cast(tensor.Int32).Broadcast(n.Shape)))
		sums = ir.Apply(ir.Sub, sums, ir.Apply(ir.Mul, inputs, t.spread(centre)))
	}
	return ir.Apply(ir.Mul, sums.Cast(n.DType), t.spread(ir.Apply(ir.Mul, scales, scale.Broadcast(scales.Shape))))
}

// terms describes the sums of a matmul or a convolution.
type terms struct {
	*ir.Node
	summed []int // axes of the weights
	depth  sym.Expr
}

func termsOf(n *ir.Node) terms {
	w := n.Args[1]
	if n.Op == ir.Conv {
		return terms{n, ir.Axes(w.Rank())[1:], sym.Product(w.Shape[1:])}
	}
	return terms{n, []int{w.Rank() - 2}, w.Shape[w.Rank()-2]}
}

// isPerChannel reports whether values, which line up with the weights, are the same throughout each sum.
func (t terms) isPerChannel(values *ir.Node) bool {
	return !slices.ContainsFunc(t.summed, func(axis int) bool { return values.Shape[axis] != sym.One })
}

// spread repeats such values over the result.
func (t terms) spread(values *ir.Node) *ir.Node {
	if t.Op == ir.Conv {
		return alongChannels(values, t.Node)
	}
	return values.Broadcast(t.Shape)
}

func (t terms) weightSums(weights *ir.Node) *ir.Node {
	sums := weights.Cast(tensor.Int32).Reduce(ir.Add, t.summed...)
	if t.Op == ir.Conv || t.Rank() == 2 { // folding would keep the widened weights
		if totals := quantize.ChannelSums(retyped(t.Node, tensor.Int32, t.Args[0], weights)); totals != nil {
			return ir.NewConst(totals).Reshape(sums.Shape...)
		}
	}
	return sums
}

// inputSums returns, for each result of an integer product, the sum of the inputs that it reads.
func (t terms) inputSums(product *ir.Node) *ir.Node {
	x, w := product.Args[0], product.Args[1]
	if t.Op == ir.MatMul {
		return x.Cast(tensor.Int32).Reduce(ir.Add, x.Rank()-1).Broadcast(t.Shape)
	}
	groups := sym.Int(t.Geometry.Groups)
	filter := ir.NewScalar(tensor.Int8, 1.0).Broadcast(ir.WithSize(w.Shape, 0, groups))
	sums := ir.NewConv(tensor.Int32, x, evaluated(filter), product.Geometry).Unsqueeze(2)
	return sums.Broadcast(ir.WithSize(sums.Shape, 2, w.Shape[0].Div(groups))).Reshape(t.Shape...)
}

// signed returns 8-bit integers as int8, less 128 if they were unsigned. Constant ones come back as
// a view of a Const.
func signed(n *ir.Node) *ir.Node {
	if isView(n) {
		return retyped(n, tensor.Int8, signed(n.Args[0]))
	}
	switch n = evaluated(n); {
	case n.DType == tensor.Int8:
		return n
	case n.Op != ir.Const:
		return ir.Apply(ir.Xor, n, n.Like(128)).Bitcast(tensor.Int8)
	}
	flipped := bytes.Clone(n.Data.Bytes())
	for i := range flipped {
		flipped[i] ^= 128
	}
	data, _ := tensor.FromBytes(tensor.Int8, flipped, n.Data.Shape()...) // the shape is that of as many bytes
	return ir.NewConst(data)
}

// byteValues returns zero points in the integers' type, or nil if they may not fit it.
func byteValues(zero *ir.Node, dtype tensor.DType) *ir.Node {
	least, most := ir.ByteRange(dtype)
	v, uniform := zero.Uniform()
	switch source := viewed(zero); {
	case uniform && isWhole(zero) && least <= v && v <= most:
		return ir.NewScalar(dtype, v).Reshape(ones(zero.Rank())...)
	case source.Op == ir.Cast && source.Args[0].DType == dtype, isZero(zero):
		return zero.Cast(dtype)
	}
	return nil
}

// paddedWith makes a convolution pad with a value other than 0.
func paddedWith(product, filler *ir.Node) *ir.Node {
	if product.Op != ir.Conv {
		return product
	}
	x, g := product.Args[0], *product.Geometry
	for i := range g.Strides {
		x = x.Pad(2+i, sym.Int(g.Before[i]), sym.Int(g.After[i]), filler.Reshape())
	}
	g.Before, g.After = make([]int, len(g.Strides)), make([]int, len(g.Strides))
	return ir.NewConv(product.DType, x, product.Args[1], &g)
}

// packedProduct takes a matmul of floats by 8-bit weights that have a scale for each column, or for each block of one.
func packedProduct(n *ir.Node, options *Options) *ir.Node {
	dequantized := n.Args[1]
	if dequantized.Op == ir.Cast && dequantized.Args[0].DType == tensor.Float32 {
		dequantized = dequantized.Args[0]
	}
	w, isAffine := asAffine(dequantized)
	if !isAffine || n.Op != ir.MatMul || n.Rank() != 2 || !n.DType.IsFloat() || dequantized.DType != tensor.Float32 ||
		!isConstant(dequantized) || n.Args[0].Shape[1] != dequantized.Shape[0] || dequantized.Count() == sym.Zero {
		return nil
	}
	integers, scales, zeros := evaluated(w.integers), evaluated(unrepeated(w.scale)), evaluated(unrepeated(w.zero))
	if integers.Op != ir.Const || scales.Op != ir.Const || zeros.Op != ir.Const {
		return nil
	}
	p, parts := quantize.Repack(integers.Data, scales.Data, zeros.Data, 8, 1)
	if parts == nil {
		return nil
	}
	weights := make([]*ir.Node, len(parts))
	for i, part := range parts {
		weights[i] = ir.NewConst(part)
	}
	if packed := ir.NewPackedMatMul(n.DType, p, n.Args[0], weights...); options.Runs(retyped(packed, tensor.Float32, packed.Args...)) {
		return packed
	}
	return nil
}
