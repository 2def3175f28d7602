package passes

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RecogniseQuantized finds the arithmetic of a model that is quantized already. A product of
// dequantized operands becomes one of the integers or float8 themselves, and rounding to 8 bits one op.
// A product of floats by dequantized weights becomes a PackedMatMul.
// It comes before constants are folded, which would turn the weights into floats.
func RecogniseQuantized(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		switch {
		case n.Op == ir.Cast && ir.IsByte(n.DType):
			return saturation(n, options)
		case (n.Op == ir.MatMul || n.Op == ir.Conv) && (n.DType == tensor.Float32 || n.DType == tensor.Int32):
			return cmp.Or(integerProduct(n, options), float8Product(n, options), packedProduct(n, options))
		case (n.Op == ir.MatMul || n.Op == ir.Conv) && ir.IsNarrow(n.DType):
			return cmp.Or(float8Product(n, options), packedProduct(n, options))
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

// isConstant reports whether n depends on no input and no symbol, although it may not be folded yet.
// It gives up on long computations, which weights do not have.
func isConstant(n *ir.Node) bool {
	budget := 64
	var within func(n *ir.Node) bool
	within = func(n *ir.Node) bool {
		_, static := sym.Static(n.Exprs())
		budget--
		return budget > 0 && static && n.Op != ir.Input && n.Op.Class() != ir.Control && !slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return !within(arg) })
	}
	return within(n)
}

// evaluated returns a constant node as a Const, and any other node as it is.
func evaluated(n *ir.Node) *ir.Node {
	if n.Op != ir.Const && isConstant(n) {
		if data, err := reference.Constant(n); err == nil {
			return ir.NewConst(data)
		}
	}
	return n
}
