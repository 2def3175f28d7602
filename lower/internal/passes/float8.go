package passes

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// float8Product takes a layer whose input is float8 with one scale, and whose weights are float8 with
// at most one for each channel. Tensor cores sum float8 with about 14 bits, so it waits to be
// asked for a precision of 16.
func float8Product(n *ir.Node, options *Options) *ir.Node {
	x, scale := asScaledFloat8(n.Args[0])
	w, scales := asScaledFloat8(n.Args[1])
	if x == nil || w == nil || options.Narrow == 0 && !ir.IsNarrow(n.DType) || options.Pinned[n.Origin] || !isConstant(w) || n.Op == ir.MatMul && n.Rank() != 2 {
		return nil
	}
	t, product := termsOf(n), retyped(n, tensor.Float32, x, w)
	if scale, scales = unrepeated(scale), unrepeated(scales); scale.Count() != sym.One || !t.isPerChannel(scales) || !options.Runs(product) {
		return nil
	}
	return ir.Apply(ir.Mul, product, t.spread(ir.Apply(ir.Mul, scales, scale.Broadcast(scales.Shape)))).Cast(n.DType)
}

// asScaledFloat8 returns the float8 and the float32 of n's shape whose product n is, or nil.
func asScaledFloat8(n *ir.Node) (bits, scale *ir.Node) {
	switch {
	case isView(n):
		if bits, scale = asScaledFloat8(n.Args[0]); bits != nil {
			return retyped(n, tensor.Uint8, bits), retyped(n, tensor.Float32, scale)
		}
	case n.Op == ir.Cast && ir.IsNarrow(n.DType) && n.Args[0].DType == tensor.Float32:
		return asScaledFloat8(n.Args[0])
	case n.Op == ir.Mul && viewed(n.Args[0]).Op == ir.FromFloat8:
		bits, _ = asScaledFloat8(n.Args[0])
		return bits, n.Args[1]
	case n.Op == ir.FromFloat8:
		return n.Args[0], n.Like(1)
	}
	return nil, nil
}
