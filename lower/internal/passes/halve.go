package passes

import (
	"bytes"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// This file gives float32 products 16-bit operands where that loses nothing.

// HalveTF32 gives a product float16 operands in place of tf32 ones, where they are known to be within float16's range.
// Both types have 11 bits, but float16 has half the bytes and twice the rate. Nothing else sees a rounded value.
func HalveTF32(g *ir.Graph, options *Options) *ir.Graph {
	if !options.TF32 {
		return g
	}
	all, r := newMagnitudes(), newRounder(tensor.Float16)
	return g.Rewrite(func(n, original *ir.Node) *ir.Node {
		if !isProduct(n) || n.Args[0].DType != tensor.Float32 || options.Pinned[n.Origin] || !all.suitHalves(original) {
			return nil
		}
		if halved := r.withNarrowFactors(n); options.Runs(halved) {
			return halved
		}
		return nil
	})
}

func (all magnitudes) suitHalves(product *ir.Node) bool {
	x := all.of(product.Args[0])
	switch {
	case !x.isBounded():
		return false
	case product.Op == ir.Attention:
		return multiplyAsHalves(x, all.of(product.Args[1])) && multiplyAsHalves(upTo(1, 1), all.of(product.Args[2]))
	case product.Op == ir.MatMul, product.Op == ir.Conv && product.Geometry.Groups == 1: // narrow groups are not rounded at all
		return multiplyAsHalves(x, all.ofWeights(product))
	}
	return false
}

// multiplyAsHalves reports whether neither can overflow, with a margin for the roundings before them, and whether
// underflow, which moves an element by up to 2^-25, adds much less to their product than the rounding to 11 bits does.
func multiplyAsHalves(a, b magnitude) bool {
	return max(a.top, b.top) <= 0x1p15 && a.usual*b.usual >= 0x1p-13*max(a.rms, b.rms)
}

// NarrowProjections finds the float32 products of 16-bit attention with weights that are exact in that
// type, and gives them 16-bit operands. TorchScript's exporter widens all that follows a mask, weights too.
// The attention is a mean of 16-bit values, so it cannot overflow, and is no more precise than they are.
func NarrowProjections(g *ir.Graph, options *Options) *ir.Graph {
	narrowed := false
	g = rewrite(g, func(n *ir.Node) *ir.Node {
		if _, calibrated := options.Ranges[n.Origin]; n.Op != ir.MatMul || calibrated || options.Pinned[n.Origin] ||
			slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return arg.DType != tensor.Float32 }) {
			return nil
		}
		attention, w := viewed(n.Args[0]), viewed(n.Args[1])
		if attention.Op != ir.Attention || w.Op != ir.Const || !ir.IsNarrow(attention.Args[2].DType) || !isExactIn(attention.Args[2].DType, w.Data) {
			return nil
		}
		narrowed = true
		return newRounder(attention.Args[2].DType).withNarrowFactors(n)
	})
	if !narrowed {
		return g
	}
	return Simplify(g, options)
}

func isExactIn(dtype tensor.DType, data *tensor.Tensor) bool {
	rounded, _ := data.Convert(dtype)
	widened, _ := rounded.Convert(data.DType())
	return bytes.Equal(widened.Bytes(), data.Bytes())
}
