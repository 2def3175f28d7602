package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var linearOperators = table{
	"Det":    inFloat32(determinant),
	"Einsum": one(einsum),
	"Gemm":   one(gemm),
	"MatMul": one(matMul),
}

func matMul(n *node) value { return n.in(0).MatMul(n.in(1)) }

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

// determinant is Gaussian elimination with partial pivoting, one column an iteration.
func determinant(_ *node, x value) value {
	rows := frontend.Range(0, x.Size(-1), 1)
	start := []value{x.RequireEqual(x.Size(-1), x.Size(-2), "square matrices"), frontend.Full(x.DType(), 1, x.Shape()[:x.Rank()-2])}
	final, _ := frontend.Loop(x.Size(-1), value{}, start, func(k value, state []value) frontend.Step {
		a := state[0]
		best := frontend.Where(rows.Less(k), -1, a.Take(-1, k).Abs()).ArgMax(-1)
		swap := frontend.Where(rows.Equal(k), best.Unsqueeze(-1), frontend.Where(rows.Equal(best.Unsqueeze(-1)), k, rows))
		a = a.TakeAlong(-2, swap.Unsqueeze(-1).Expand(a.Shape()))
		row := a.Take(-2, k)
		pivot := row.Take(-1, k)
		factors := frontend.Where(rows.Greater(k).And(pivot.Unsqueeze(-1).NotEqual(0)), a.Take(-1, k).Div(pivot.Unsqueeze(-1)), 0)
		return frontend.Step{State: []value{
			a.Sub(factors.Unsqueeze(-1).Mul(row.Unsqueeze(-2))),
			state[1].Mul(frontend.Where(best.Equal(k), pivot, pivot.Neg())),
		}}
	})
	return final[1]
}

func einsum(n *node) value { return compose.Einsum(n.string("equation", ""), n.from(0)...) }
