package corpus

import (
	"fmt"
	"math/rand/v2"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// RandomBlocks returns the parts of a transformer in any order, over two inputs of one shape, with an
// inner value as a second output. Random's graphs seldom have what lowering joins across layers.
func RandomBlocks(seed uint64) Case {
	const width = 64
	model := func(x, y f.Value) (f.Value, f.Value) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 2)), values: []f.Value{x, y}}
		layer := func(x f.Value) f.Value { return project(g.Uint64(), x, width) }
		norm := func(x f.Value) f.Value {
			if g.IntN(2) == 0 {
				return x.RMSNormalize(2, 1e-5).Mul(weight(g.Uint64(), width).Add(1))
			}
			return x.Standardize(2, 1e-5).Add(weight(g.Uint64(), width))
		}
		parts := []func(x f.Value) f.Value{
			layer,
			func(x f.Value) f.Value { return x.Add(g.pick()).Mul(0.7) },
			func(x f.Value) f.Value { return g.pick().Add(layer(x)) },
			func(x f.Value) f.Value { return norm(g.pick().Add(layer(x))) },
			func(x f.Value) f.Value { return x.Add(layer(norm(x))) },
			func(x f.Value) f.Value { return layer(x).Sigmoid().Mul(layer(x)) },
			func(x f.Value) f.Value { return x.Add(layer(x.Transpose(0, 1)).Transpose(0, 1)) },
			func(x f.Value) f.Value {
				bias := g.pick().Index(2, 0).Unsqueeze(1)
				return layer(x).MatMul(g.pick().Transpose(1, 2)).Mul(0.05).Add(bias).Softmax(2).MatMul(layer(x))
			},
		}
		for range 3 + g.IntN(5) {
			g.values = append(g.values, parts[g.IntN(len(parts))](g.values[len(g.values)-1]))
		}
		if last := g.values[len(g.values)-1]; g.IntN(3) == 0 {
			return last.Index(1, 0), y.Neg()
		}
		return g.values[len(g.values)-1], g.pick()
	}
	axes := []any{Dim{"n", 1, 3}, Dim{"s", 1, 11}, width}
	return Case{fmt.Sprint("blocks ", seed), f.Named(model, "x", "y"), append(X(axes...), Input{Name: "y", DType: tensor.Float32, Axes: axes})}
}
