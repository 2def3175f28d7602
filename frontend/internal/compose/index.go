package compose

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// FromStart returns indices of which a negative one is out of range, and does not count from the end.
func FromStart(indices frontend.Value) frontend.Value {
	if !indices.DType().IsInteger() || neverNegative(nodeOf(indices)) {
		return indices
	}
	if indices.Len() == frontend.DimOf(1) { // if it is a size, it becomes a slice
		if _, known := trace.Sizes(nodeOf(indices)); known {
			return indices.RequireAtLeast(indices.Reshape().Dims()[0], 0, "an index that is not negative")
		}
	}
	return indices.Cast(tensor.Int64).And(^int64(ir.WrapBit))
}

// neverNegative finds the indices that lowering knows more about, and must still recognise.
func neverNegative(n *ir.Node) bool {
	switch n.Op {
	case ir.Iota, ir.ArgSort, ir.Search:
		return true
	case ir.Reshape, ir.Expand, ir.Transpose, ir.Slice:
		return neverNegative(n.Args[0])
	}
	return false
}
