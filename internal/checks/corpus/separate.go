package corpus

import (
	"math"
	"slices"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Separate returns models whose inputs have sizes in common. Export knows that those are equal,
// whereas aot and jit give each input symbols of its own, and broadcast them.
func Separate() []Case {
	batch, length := Dim{"batch", 1, 3}, Dim{"length", 1, 21}
	input := func(name string, axes ...any) Input { return Input{Name: name, DType: tensor.Float32, Axes: axes} }
	heads := []Input{input("q", batch, 2, length, 16), input("k", batch, 2, length, 16), input("v", batch, 2, length, 16)}
	attention := func(name string, mask Input, attend func(q, k, v, mask f.Value) f.Value) Case {
		return Case{"separate " + name, f.Named(attend, "q", "k", "v", "mask"), append(slices.Clone(heads), mask)}
	}
	scores := func(q, k f.Value) f.Value { return q.MatMul(k.Transpose(-2, -1)).Mul(0.3) }
	return []Case{
		attention("bias", input("mask", batch, 1, 1, length), func(q, k, v, mask f.Value) f.Value {
			return scores(q, k).Add(mask).Softmax(3).MatMul(v)
		}),
		attention("mask", input("mask", batch, 1, length, length), func(q, k, v, mask f.Value) f.Value {
			return f.Where(mask.Less(0.5), scores(q, k), -math.MaxFloat32).Softmax(3).MatMul(v)
		}),
		attention("bias, with heads in the batch", input("mask", batch, 1, length, length), func(q, k, v, mask f.Value) f.Value {
			flat := scores(q.Flatten(0, 1), k.Flatten(0, 1))
			biased := flat.Reshape(q.Size(0), 2, q.Size(2), k.Size(2)).Add(mask)
			return biased.Reshape(flat.Size(0), q.Size(2), k.Size(2)).Softmax(2).MatMul(v.Flatten(0, 1))
		}),
		attention("capped scores", input("mask", batch, 1, length, length), func(q, k, v, mask f.Value) f.Value { // as ONNX's softcap is traced
			zeros := func(x f.Value) f.Value { return f.Full(x.DType(), 0, x.Shape()[:3], 1) }
			return f.Attention(zeros(q), zeros(k), v, f.AttentionOptions{Bias: scores(q, k).Div(1.5).Tanh().Mul(1.5).Add(mask), Causal: true})
		}),
		{"separate sum of products", f.Named(func(x, y f.Value) f.Value { return x.Unsqueeze(2).Mul(y.Unsqueeze(1)).Sum(3) }, "x", "y"),
			[]Input{input("x", batch, 18, length), input("y", batch, 33, length)}},
		{"separate residual", f.Named(func(x, y f.Value) f.Value {
			x = project(1, x, 32).Standardize(2, 1e-5)
			return project(2, x.Add(project(3, x, 32).Mul(y)).Standardize(2, 1e-5), 32)
		}, "x", "y"), []Input{input("x", batch, length, 32), input("y", batch, length, 1)}},
		{"separate images", f.Named(func(x, y f.Value) f.Value {
			return x.Conv(weight(1, 8, 8, 3), 1, f.Window{}).Add(y.Conv(weight(2, 8, 8, 3), 1, f.Window{}))
		}, "x", "y"), []Input{input("x", batch, 8, 12), input("y", batch, 8, 12)}},
	}
}
