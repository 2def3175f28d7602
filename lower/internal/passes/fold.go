package passes

import (
	"bytes"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// smallConstant is how many elements folding may make from nothing, as in a causal mask.
const smallConstant = 1 << 18

// maxFoldedProducts bounds the multiplications that folding one matmul may do.
const maxFoldedProducts = 1 << 26

// fold evaluates a node whose operands are views of constants. A view itself is left alone where
// strides can express it, so that a weight is read in place.
func fold(n *ir.Node) *ir.Node {
	if n.Op == ir.Const && n.DType == tensor.Bool { // tracing has folded a mask
		return collapsed(n.Data)
	}
	if n.Op == ir.Const || n.Op == ir.Input || n.Op == ir.Recurrent || n.Op.Class() == ir.Control || !worthFolding(n) {
		return nil
	}
	data, err := reference.Constant(n)
	if err != nil {
		return nil // a bad index, which the run reports if it gets there
	}
	if uniform := collapsed(data); uniform != nil && !isView(n) {
		return uniform
	}
	return ir.NewConst(data)
}

// collapsed returns a constant as one repeated element, or nil if it is not that.
func collapsed(data *tensor.Tensor) *ir.Node {
	raw, size := data.Bytes(), data.DType().Size()
	if data.Len() < 2 || !bytes.Equal(raw[size:], raw[:len(raw)-size]) {
		return nil
	}
	scalar, _ := tensor.FromBytes(data.DType(), slices.Clone(raw[:size]))
	return ir.NewConst(scalar).Broadcast(sym.Ints(data.Shape()...))
}

func worthFolding(n *ir.Node) bool {
	if slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return !isConstantView(arg) }) {
		return false
	}
	if _, static := sym.Static(n.Exprs()); !static {
		return false
	}
	stored, read, count := int64(0), int64(0), n.Count().Typical()
	for _, arg := range n.Args {
		stored, read = stored+int64(viewed(arg).Data.Len()), max(read, arg.Count().Typical())
	}
	switch {
	case n.Op == ir.Reshape && n.Args[0].Op == ir.Const:
		return true
	case n.Op == ir.Reshape:
		return count <= stored && n.Args[0].Op != ir.Expand && !slices.Equal(squeezed(n.Shape), squeezed(n.Args[0].Shape))
	case isView(n):
		return count <= 1
	case n.Op == ir.Cast && ir.IsNarrow(n.DType) && n.Args[0].DType == tensor.Float32:
		return count <= 1<<12 // a device rounds a weight as it packs it
	case n.Op == ir.PackedMatMul:
		return false
	case n.Op == ir.MatMul:
		return count*n.Args[0].Shape[n.Rank()-1].Typical() <= maxFoldedProducts && count <= smallConstant
	case isProduct(n):
		return read <= smallConstant && count <= smallConstant
	case n.Op.Class() == ir.Elementwise && expandLater(n) != nil:
		return false
	}
	return max(count, read) <= max(smallConstant, 2*stored)
}

func squeezed(shape []sym.Expr) []sym.Expr {
	return slices.DeleteFunc(slices.Clone(shape), func(e sym.Expr) bool { return e == sym.One })
}

func isConstantView(n *ir.Node) bool {
	if viewed(n).Op != ir.Const {
		return false
	}
	for ; n.Op != ir.Const; n = n.Args[0] {
		if _, static := sym.Static(n.Exprs()); !static {
			return false
		}
	}
	return true
}
