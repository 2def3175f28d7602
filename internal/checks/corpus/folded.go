package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/demo"
)

// Folded returns norms that a GPU folds into products, in the company of other things. The rows may be none, few or many.
func Folded() []Case {
	const width = 64
	rows := Dim{"rows", 0, 70}
	layer := func(seed uint64, x f.Value) f.Value { return demo.Linear(seed, width, width).Forward(x) }
	norm := func(x f.Value) f.Value { return x.Standardize(-1, 1e-5).Mul(weight(9, width).Add(1)) }
	block := func(seed uint64, x f.Value) f.Value {
		x = norm(layer(seed+10, x).Add(layer(seed, x)))
		return x.Add(layer(seed+1, x))
	}
	return []Case{
		{"folded, with inner outputs", func(x f.Value) (f.Value, f.Value, f.Value) {
			inner := block(1, x)
			product := layer(3, norm(inner))
			return inner, product, layer(4, norm(product.Add(inner)))
		}, X(rows, width)},
		{"folded, around a branch", func(x f.Value) f.Value {
			x = norm(x.Add(layer(1, x)))
			y := layer(2, x)
			picked := f.If(y.Sum(0, 1).Greater(1e6), func() []f.Value { return []f.Value{y.Neg()} }, func() []f.Value { return []f.Value{block(3, y)} })
			return x.Add(picked[0])
		}, X(rows, width)},
		{"folded, in a loop", func(x f.Value) f.Value {
			last, _ := f.Loop(f.DimOf(3), f.Value{}, []f.Value{x, x.Neg()}, func(_ f.Value, state []f.Value) f.Step {
				return f.Step{State: []f.Value{state[1].Tanh(), block(1, state[0])}}
			})
			return last[0].Add(last[1])
		}, X(rows, width)},
		{"folded, with rows that change places", func(x f.Value) f.Value {
			x = norm(x.Transpose(0, 1).Add(layer(1, x).Transpose(0, 1)))
			return block(3, x.Add(layer(2, x.Transpose(0, 1)).Transpose(0, 1)))
		}, X(Dim{"rows", 0, 24}, 3, width)},
	}
}

// FarFromZero returns residual streams that only norms read, and whose mean is a thousand times their spread.
func FarFromZero() []Case {
	layers := func(x f.Value) f.Value {
		return project(2, x.Add(project(1, x.Standardize(1, 1e-5), 64)).Standardize(1, 1e-5), 64)
	}
	rows := X(Dim{"rows", 1, 40}, 64)
	return []Case{
		{"an input that is far from zero", func(x f.Value) f.Value { return layers(x.Add(1000)) }, rows},
		{"a bias that is far from zero", func(x f.Value) f.Value { return layers(project(3, x, 64).Add(1000)) }, rows},
	}
}
