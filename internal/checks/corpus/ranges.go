package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// BeyondFloat16 returns products after a norm that float16 could not do, or only just: each has a value that
// is far larger or smaller than usual, and another that makes up for it.
func BeyondFloat16() []Case {
	const width = 64
	rows := X(Dim{"rows", 1, 40}, width)
	every := func(period int, scale float64) f.Value {
		return f.Where(f.Range(0, width, 1).Rem(period).Equal(0), f.Full(tensor.Float32, scale), 1.0)
	}
	layers := func(gain, columns f.Value) f.Model {
		return func(x f.Value) f.Value {
			x = x.Standardize(1, 1e-5).Mul(gain).MatMul(weight(1, width, width).Div(gain.Unsqueeze(1)).Mul(columns))
			return x.Relu().MatMul(weight(2, width, width).Div(columns.Unsqueeze(1)))
		}
	}
	all := func(scale float64) f.Value { return every(1, scale) }
	attend := func(scale float64) f.Model {
		return func(x f.Value) f.Value {
			x = x.Standardize(1, 1e-5).Unsqueeze(0).Unsqueeze(0)
			return f.Attention(x, x.Flip(3), x.Mul(scale), f.AttentionOptions{})
		}
	}
	return []Case{
		{"large gains", layers(all(1e5), all(1)), rows},
		{"small gains", layers(all(1e-7), all(1)), rows},
		{"some small gains", layers(every(8, 1e-6), all(1)), rows},
		{"large results", layers(all(1), all(3e4)), rows},
		{"some small results", layers(all(1), every(8, 1e-6)), rows},
		{"fairly small results", layers(all(1), all(1e-2)), rows},
		{"large values", attend(1e5), rows},
		{"small values", attend(1e-7), rows},
		{"a gate that squares", func(x f.Value) f.Value {
			x = x.Standardize(1, 1e-5).MatMul(weight(1, width, width).Mul(900))
			return x.Mul(x.Flip(1)).MatMul(weight(2, width, width))
		}, rows},
	}
}
