package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Experts returns models whose rows each meet one of a stack of matrices. Some matrices get no rows, and others many.
func Experts() []Case {
	inputs := func(mostRows, width int) []Input {
		rows := Dim{"rows", 1, mostRows}
		return []Input{{Name: "x0", DType: tensor.Float32, Axes: []any{rows, width}}, {Name: "x1", DType: tensor.Int64, Axes: []any{rows}, Below: 100}}
	}
	choose := func(draws f.Value, among int) f.Value { return draws.Mul(draws).Mul(draws).Mul(among).Div(1_000_000) }
	endsOf := func(draws f.Value, groups, among int) f.Value {
		return choose(draws, among).Unsqueeze(0).LessEqual(f.Range(0, groups, 1).Unsqueeze(1)).Cast(tensor.Int64).Sum(1).Cast(tensor.Int32)
	}
	return []Case{
		{"gated experts", func(x, draws f.Value) f.Value {
			ends := endsOf(draws, 40, 40)
			both := inRuns(x, weight(1, 40, 128, 72).Transpose(1, 2), ends)
			return inRuns(both.Narrow(1, 0, 64).Silu().Mul(both.Narrow(1, 64, 64)), weight(2, 40, 64, 72), ends).Add(x)
		}, inputs(400, 72)},
		{"odd experts and rows with none", func(x, draws f.Value) f.Value { return inRuns(x, weight(1, 3, 37, 45), endsOf(draws, 3, 5)) }, inputs(700, 37)},
		{"ends in any order", func(x, draws f.Value) f.Value {
			return inRuns(x, weight(1, 4, 64, 40), f.Range(0, 4, 1).Mul(draws.Sum(0)).Rem(23).Mul(4).Sub(9))
		}, inputs(70, 64)},
		{"gathered experts", func(x, draws f.Value) f.Value {
			choice := choose(draws, 6)
			hidden := weight(1, 6, 96, 64).Take(0, choice).MatMul(x.Unsqueeze(2)).Transpose(1, 2).Relu()
			return hidden.MatMul(weight(2, 6, 24, 96).Take(0, choice).Transpose(1, 2))
		}, inputs(330, 64)},
	}
}

// inRuns multiplies each run of rows by its own matrix, as PyTorch's grouped product is traced.
func inRuns(x, matrices, ends f.Value) f.Value {
	start, products := f.DimOf(0), make([]f.Value, fixed(matrices.Size(0)))
	for i := range products {
		end := ends.Index(0, i).Measure(start, x.Size(0))
		products[i], start = x.Narrow(0, start, end.Sub(start)).MatMul(matrices.Index(0, i)), end
	}
	return f.Cat(0, products...).Pad(0, 0, x.Size(0).Sub(start), 0)
}
