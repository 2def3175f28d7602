package onnx

import (
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var linearOperators = table{
	"Det":    inFloat32(determinant),
	"Einsum": one(einsum),
	"Gemm":   one(gemm),
	"MatMul": one(matMul),
}

func matMul(n *node) value {
	if weights := n.scope.packed[n.in(1)]; weights != nil && n.in(0).Size(-1) == n.in(1).Size(0) {
		return n.in(0).MatMulPacked(weights())
	}
	return n.in(0).MatMul(n.in(1))
}

// transposedIf exchanges the last two axes of x, if an attribute says so.
func (n *node) transposedIf(attribute string, x value) value {
	if n.flag(attribute) && x.Rank() > 1 {
		return x.Transpose(-1, -2)
	}
	return x
}

func (n *node) scaledProduct() value {
	return scaled(n.transposedIf("transA", n.in(0)).MatMul(n.transposedIf("transB", n.in(1))), n.float("alpha", 1))
}

func gemm(n *node) value {
	y := n.scaledProduct()
	if n.in(0).Rank() == 1 { // ONNX Runtime takes a vector as one row, as it comes from squeezing a batch of 1
		y = y.Unsqueeze(0)
	}
	if beta := n.float("beta", 1); n.given(2) && beta != 0 {
		y = y.Add(scaled(n.in(2), beta).Expand(y.Shape()))
	}
	return y
}

func scaled(x value, factor float64) value {
	if factor == 1 {
		return x
	}
	return x.Mul(factor)
}

func determinant(_ *node, x value) value { return compose.Determinant(x) }

func einsum(n *node) value { return compose.Einsum(n.string("equation", ""), n.from(0)...) }
