package compose

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Solve returns x with a·x = b, and the pivots of a, for a [..., n, n] and b [..., n, k] with
// the same batch. It is Gauss-Jordan elimination with partial pivoting, one column an iteration.
// singular is bools that say where a has no inverse, and x no meaning.
func Solve(a, b frontend.Value) (x, pivots, singular frontend.Value) {
	size, batch := a.Size(-1), a.Shape()[:max(a.Rank()-2, 0)]
	rows := count(size)
	start := []value{
		frontend.Cat(-1, a.RequireEqual(size, a.Size(-2), "square matrices"), b),
		frontend.Full(a.DType(), 1, batch, size), frontend.Full(tensor.Bool, false, batch),
	}
	final, _ := frontend.Loop(size, value{}, start, func(k value, state []value) frontend.Step {
		m := state[0]
		best := frontend.Where(rows.Less(k), -1, m.Take(-1, k).Abs()).ArgMax(-1)
		swap := frontend.Where(rows.Equal(k), best.Unsqueeze(-1), frontend.Where(rows.Equal(best.Unsqueeze(-1)), k, rows))
		m = m.TakeAlong(-2, swap.Unsqueeze(-1).Expand(m.Shape()))
		pivot := m.Take(-2, k).Take(-1, k)
		row := m.Take(-2, k).Div(frontend.Where(pivot.Equal(0), 1, pivot).Unsqueeze(-1)).Unsqueeze(-2)
		return frontend.Step{State: []value{
			frontend.Where(rows.Equal(k).Unsqueeze(1), row, m.Sub(m.Take(-1, k).Unsqueeze(-1).Mul(row))),
			frontend.Where(rows.Equal(k), frontend.Where(best.Equal(k), pivot, pivot.Neg()).Unsqueeze(-1), state[1]),
			state[2].Or(pivot.Equal(0)),
		}}
	})
	return final[0].Narrow(-1, size, b.Size(-1)), final[1], final[2]
}

// Pivots returns, for each matrix in the last two axes, a vector whose product is its determinant.
func Pivots(a frontend.Value) frontend.Value {
	_, pivots, _ := Solve(a, a.Narrow(-1, 0, 0))
	return pivots
}

// Determinant returns that of each matrix in the last two axes.
func Determinant(a frontend.Value) frontend.Value { return Pivots(a).Prod(-1) }

// Cholesky returns the lower triangle l with l·lᵀ = a, and reads only that triangle of a. failed is
// 0 where a is positive definite, and else the order of its first leading minor that is not.
func Cholesky(a frontend.Value) (l, failed frontend.Value) {
	size := a.Size(-1)
	rows := count(size)
	start := []value{a.RequireEqual(size, a.Size(-2), "square matrices"), frontend.Full(tensor.Int64, 0, a.Shape()[:a.Rank()-2])}
	final, _ := frontend.Loop(size, value{}, start, func(k value, state []value) frontend.Step {
		m := state[0]
		pivot := m.Take(-1, k).Take(-1, k)
		column := m.Take(-1, k).Div(pivot.Sqrt().Unsqueeze(-1))
		rest := frontend.Where(rows.Less(k), m, m.Sub(column.Unsqueeze(-1).Mul(column.Unsqueeze(-2))))
		return frontend.Step{State: []value{
			frontend.Where(rows.Equal(k), column.Unsqueeze(-1), rest),
			frontend.Where(pivot.Greater(0).Or(state[1].Greater(0)), state[1], k.Add(1)),
		}}
	})
	return Triangle(final[0], 0, false), final[1]
}

// IdentityLike returns identity matrices with a's type and shape.
func IdentityLike(a frontend.Value) frontend.Value {
	return Positions(a, -1).Equal(Positions(a, -2)).Cast(a.DType()).Expand(a.Shape())
}
