package compose

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Solve returns x with a·x = b, and the determinant of a, for a [..., n, n] and b [..., n, k] with
// the same batch. It is Gauss-Jordan elimination with partial pivoting, one column an iteration.
// singular is bools that say where a has no inverse, and x no meaning.
func Solve(a, b frontend.Value) (x, determinant, singular frontend.Value) {
	size, batch := a.Size(-1), a.Shape()[:max(a.Rank()-2, 0)]
	rows := count(size)
	start := []value{
		frontend.Cat(-1, a.RequireEqual(size, a.Size(-2), "square matrices"), b),
		frontend.Full(a.DType(), 1, batch), frontend.Full(tensor.Bool, false, batch),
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
			state[1].Mul(frontend.Where(best.Equal(k), pivot, pivot.Neg())),
			state[2].Or(pivot.Equal(0)),
		}}
	})
	return final[0].Narrow(-1, size, b.Size(-1)), final[1], final[2]
}

// Determinant returns that of each matrix in the last two axes.
func Determinant(a frontend.Value) frontend.Value {
	_, determinant, _ := Solve(a, a.Narrow(-1, 0, 0))
	return determinant
}

// IdentityLike returns identity matrices with a's type and shape.
func IdentityLike(a frontend.Value) frontend.Value {
	return Positions(a, -1).Equal(Positions(a, -2)).Cast(a.DType()).Expand(a.Shape())
}
