package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// Widen computes each op on 16-bit floats in float32, and rounds its result. After it, such floats
// are only moved, cast, and multiplied by a device that can.
func Widen(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if !computes(n) || !ir.IsNarrow(n.Args[0].DType) {
			return nil
		}
		dtype, args := n.DType, slices.Clone(n.Args)
		if ir.IsNarrow(dtype) {
			dtype = tensor.Float32
		}
		for i, arg := range args {
			if ir.IsNarrow(arg.DType) {
				args[i] = arg.Cast(tensor.Float32)
			}
		}
		if isProduct(n) {
			mixed := retyped(n, dtype, slices.Concat(factors(n), args[len(factors(n)):])...)
			if options.Runs(mixed) || n.Op == ir.PackedMatMul && !options.Runs(retyped(n, dtype, args...)) && options.Runs(unpacked(mixed)) {
				return mixed.Cast(n.DType)
			}
		}
		return retyped(n, dtype, args...).Cast(n.DType)
	})
}

func computes(n *ir.Node) bool {
	switch n.Op {
	case ir.Cast, ir.Bitcast, ir.Select, ir.ArgSort, ir.Gather:
		return false
	case ir.Scatter:
		return n.Combine != ir.Invalid
	}
	class := n.Op.Class()
	return class == ir.Elementwise || class == ir.Primitive || class == ir.Coarse
}
