package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// Float8 returns models of one layer that round their inputs and weights to float8, as ONNX spells it.
func Float8() []Case {
	image := func(channels int) []Input { return X(Dim{"batch", 1, 3}, channels, Dim{"height", 7, 21}, 18) }
	linear := func(out, in int) f.Model {
		return func(x f.Value) f.Value {
			return inFloat8(x).MatMul(float8Weights(out, in).Transpose(0, 1)).Add(weight(3, out))
		}
	}
	conv := func(stride int, shape ...int) f.Model {
		return func(x f.Value) f.Value {
			return inFloat8(x).Conv(float8Weights(shape...), 1, f.Window{Strides: []int{stride}, Pads: []int{shape[2] / 2}})
		}
	}
	return []Case{
		{"float8 matmul", linear(520, 300), X(Dim{"rows", 0, 3000}, 300)},
		{"odd float8 matmul", linear(19, 37), X(batch, length, 37)},
		{"deep float8 matmul", linear(136, 4500), X(Dim{"rows", 1, 200}, 4500)},
		{"float8 conv", conv(1, 72, 80, 3, 3), image(80)},
		{"float8 stem", conv(2, 24, 3, 7, 7), image(3)},
	}
}

// PostNorm returns layers as BERT has them. A sum and a product read each norm's result, which is far from 0.
func PostNorm() Case {
	const width = 96
	norm := nn.LayerNorm{Weight: weight(1, width), Bias: weight(2, width).Mul(3)}
	return Case{"post-norm layers", func(x f.Value) f.Value {
		for seed := range uint64(3) {
			x = norm.Forward(x)
			x = x.Add(demo.Linear(2*seed+2, 2*width, width).Forward(demo.Linear(2*seed+1, width, 2*width).Forward(x).Gelu()))
		}
		return x
	}, X(batch, length, width)}
}

func throughFloat8(x f.Value) f.Value {
	return f.Value(trace.Finish(trace.Value(x).Node().ToFloat8().FromFloat8()))
}

func inFloat8(x f.Value) f.Value { return throughFloat8(x.Div(inputStep)).Mul(inputStep) }

// float8Weights has a scale for each position of its first axis.
func float8Weights(shape ...int) f.Value {
	return throughFloat8(integers(shape...).Cast(tensor.Float32)).Mul(channelScales(shape))
}
