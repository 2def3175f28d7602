package ir

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// NewNormMatMul returns (Norm(x)*gain + shift) x weights + bias in float32, with the attributes of a Norm.
// x is [rows...,k], and the weights are constant. So are the float32 vectors: the gain, and then both of the others or neither.
func NewNormMatMul(norm Attr, x, weights *Node, vectors ...*Node) *Node {
	return New(NormMatMul, Type{tensor.Float32, WithSize(x.Shape, x.Rank()-1, weights.Shape[1])}, norm, append([]*Node{x, weights}, vectors...)...)
}

// NewMoments returns, for each row that a NormMatMul normalizes, what it subtracts and what it then multiplies by.
func NewMoments(product *Node) *Node {
	return New(Moments, Type{tensor.Float32, WithSize(product.Shape, product.Rank()-1, sym.Int(2))}, product.Attr, product.Args[0], product)
}

func inferNormMatMul(n *Node) (Type, bool) {
	x, weights := n.Args[0], n.Args[1]
	if x.Rank() == 0 || weights.Rank() != 2 || len(n.Args) != 3 && len(n.Args) != 5 {
		return Type{}, false
	}
	lengths := []sym.Expr{weights.Shape[0], weights.Shape[0], weights.Shape[1]}[:len(n.Args)-2]
	return NewNormMatMul(n.Attr, x, weights).Type, x.DType == weights.DType && x.Shape[x.Rank()-1] == weights.Shape[0] &&
		slices.EqualFunc(n.Args[2:], lengths, func(v *Node, length sym.Expr) bool { return v.Same(Type{tensor.Float32, []sym.Expr{length}}) })
}
