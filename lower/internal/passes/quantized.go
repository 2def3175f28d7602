package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RecogniseQuantized finds the arithmetic of a model that is quantized already. A product of
// dequantized operands becomes one of the integers themselves, and rounding to 8 bits one op.
// It comes before constants are folded, which would turn the weights into floats.
func RecogniseQuantized(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		switch {
		case n.Op == ir.Cast && ir.IsByte(n.DType):
			return saturation(n, options)
		case (n.Op == ir.MatMul || n.Op == ir.Conv) && (n.DType == tensor.Float32 || n.DType == tensor.Int32):
			return integerProduct(n, options)
		}
		return nil
	})
}

// saturation matches a Cast of a clamp of round(x) + zero.
func saturation(n *ir.Node, options *Options) *ir.Node {
	least, most := ir.ByteRange(n.DType)
	upper := n.Args[0]
	if upper.Op != ir.Min || !is(upper.Args[1], most) || upper.Args[0].Op != ir.Max || !is(upper.Args[0].Args[1], least) {
		return nil
	}
	x := upper.Args[0].Args[0]
	if x.Op != ir.Add || x.Args[0].Op != ir.Round || !isWhole(x.Args[1]) || !options.Runs(x.Saturate(n.DType)) {
		return nil
	}
	if isZero(x.Args[1]) {
		x = x.Args[0].Args[0]
	}
	return x.Saturate(n.DType)
}

// isWhole reports whether n holds only integers.
func isWhole(n *ir.Node) bool {
	v, uniform := n.Uniform()
	return uniform && v == float64(int(v)) || viewed(n).Op == ir.Cast && viewed(n).Args[0].DType.IsInteger()
}

func isZero(n *ir.Node) bool {
	for n = viewed(n); n.Op == ir.Cast; {
		n = viewed(n.Args[0])
	}
	return n.Op == ir.Const && !slices.ContainsFunc(n.Data.Bytes(), func(b byte) bool { return b != 0 })
}

// An affine is (integers - zero) * scale. All three have its shape.
type affine struct{ integers, zero, scale *ir.Node }

func asAffine(n *ir.Node) (a affine, ok bool) {
	if isView(n) {
		if a, ok = asAffine(n.Args[0]); ok {
			a = affine{retyped(n, a.integers.DType, a.integers), n.With(a.zero), n.With(a.scale)}
		}
		return a, ok
	}
	if a.zero, a.scale = n.Like(0), n.Like(1); n.Op == ir.Mul {
		n, a.scale = n.Args[0], n.Args[1]
	}
	if n.Op == ir.Sub {
		n, a.zero = n.Args[0], n.Args[1]
	}
	if n.Op != ir.Cast || !ir.IsByte(n.Args[0].DType) {
		return a, false
	}
	a.integers = n.Args[0]
	return a, true
}

// unrepeated returns n with size 1 along the axes where it is known to repeat.
func unrepeated(n *ir.Node) *ir.Node {
	if !isView(n) {
		return n
	}
	switch x := unrepeated(n.Args[0]); {
	case x.Count() == sym.One:
		return x.Reshape(ones(n.Rank())...)
	case n.Op == ir.Expand:
		return x
	case n.Op == ir.Transpose:
		return x.Transpose(n.Axes...)
	}
	return n
}

// byteValue returns a zero point as a scalar of the integers' type, or nil if it may not be one.
func byteValue(zero *ir.Node, dtype tensor.DType) *ir.Node {
	if source := viewed(zero); source.Op == ir.Cast && source.Args[0].DType == dtype {
		return zero.Reshape().Cast(dtype)
	}
	least, most := ir.ByteRange(dtype)
	if v, uniform := zero.Uniform(); uniform && isWhole(zero) && least <= v && v <= most {
		return ir.NewScalar(dtype, v)
	}
	return nil
}

// integerProduct takes an input with one scale and zero point, and weights that are centred on 0
// and have at most a scale for each channel. Then sum((x-zero)*w) is sum(x*w) - zero*sum(w).
func integerProduct(n *ir.Node, options *Options) *ir.Node {
	x, isAffine := asAffine(n.Args[0])
	w, weightsAreAffine := asAffine(n.Args[1])
	if !isAffine || !weightsAreAffine || !isZero(w.zero) || !isConstantView(w.integers) || n.Args[0].DType != n.DType ||
		!options.multipliesIntegers(n, x.integers, w.integers) || n.Op == ir.MatMul && n.Rank() != 2 {
		return nil
	}
	axis, _ := quantize.ChannelAxis(n)
	zero, scale, scales := unrepeated(x.zero), unrepeated(x.scale), unrepeated(w.scale)
	if zero.Count() != sym.One || scale.Count() != sym.One || scales.Count() != scales.Shape[axis] {
		return nil
	}
	sums := retyped(n, tensor.Int32, x.integers, w.integers)
	if !isZero(zero) {
		if zero = byteValue(zero, x.integers.DType); zero == nil {
			return nil
		}
		totals := channelSums(w.integers, axis)
		sums = ir.Apply(ir.Sub, paddedWith(sums, zero), alongChannels(ir.Apply(ir.Mul, totals, zero.Cast(tensor.Int32).Broadcast(totals.Shape)), n))
	}
	return ir.Apply(ir.Mul, sums.Cast(n.DType), alongChannels(ir.Apply(ir.Mul, scales, scale.Broadcast(scales.Shape)), n))
}

func channelSums(weights *ir.Node, axis int) *ir.Node {
	sums := weights.Cast(tensor.Int32).Reduce(ir.Add, slices.Delete(ir.Axes(weights.Rank()), axis, axis+1)...)
	if data, err := reference.Constant(sums); err == nil { // folding would keep the widened weights
		return ir.NewConst(data)
	}
	return sums
}

// paddedWith makes a convolution pad with a value other than 0.
func paddedWith(product, filler *ir.Node) *ir.Node {
	if product.Op != ir.Conv {
		return product
	}
	x, g := product.Args[0], *product.Geometry
	for i := range g.Strides {
		x = x.Pad(2+i, sym.Int(g.Before[i]), sym.Int(g.After[i]), filler)
	}
	g.Before, g.After = make([]int, len(g.Strides)), make([]int, len(g.Strides))
	return ir.NewConv(product.DType, x, product.Args[1], &g)
}
