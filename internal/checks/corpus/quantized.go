package corpus

import (
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// Quantized returns models that round their inputs and weights to 8 bits, as ONNX spells it.
func Quantized() []Case {
	image := func(channels int) []Input { return X(Dim{"batch", 1, 3}, channels, Dim{"height", 7, 21}, 18) }
	linear := func(dtype tensor.DType, zero float64, out, in int) f.Model {
		return func(x f.Value) f.Value {
			return onGrid(x, dtype, zero).MatMul(gridWeights(out, in).Transpose(0, 1)).Tanh()
		}
	}
	conv := func(dtype tensor.DType, zero float64, stride int, shape ...int) f.Model {
		return func(x f.Value) f.Value {
			return onGrid(x, dtype, zero).Conv(gridWeights(shape...), 1, f.Window{Strides: []int{stride}, Pads: []int{shape[2] / 2}})
		}
	}
	return []Case{
		{"int8 matmul", linear(tensor.Int8, 0, 520, 300), X(Dim{"rows", 0, 3000}, 300)},
		{"odd uint8 matmul", linear(tensor.Uint8, 131, 19, 37), X(batch, length, 37)},
		{"uint8 conv", conv(tensor.Uint8, 0, 1, 72, 64, 3, 3), image(64)},
		{"shifted int8 conv", conv(tensor.Int8, -100, 2, 40, 150, 3, 3), image(150)},
		{"int8 stem", conv(tensor.Int8, 0, 2, 24, 3, 7, 7), image(3)},
		{"requantized", func(x f.Value) f.Value {
			sums := quantized(x, tensor.Int8, 0).Cast(tensor.Int32).MatMul(integers(48, 64).Cast(tensor.Int32))
			return quantized(sums.Cast(tensor.Float32).Mul(1.0/(1<<15)), tensor.Uint8, 128)
		}, X(length, 48)},
	}
}

const inputStep = 0.02

func quantized(x f.Value, dtype tensor.DType, zero float64) f.Value {
	return x.Div(inputStep).Round().Add(zero).Clamp(ir.ByteRange(dtype)).Cast(dtype)
}

func onGrid(x f.Value, dtype tensor.DType, zero float64) f.Value {
	return quantized(x, dtype, zero).Cast(tensor.Float32).Sub(zero).Mul(inputStep)
}

func integers(shape ...int) f.Value {
	values, _ := tensor.Random(1, tensor.Float32, shape...)
	floats, _ := tensor.Data[float32](values)
	for i := range floats {
		floats[i] = max(-128, min(127, 60*floats[i]))
	}
	values, _ = values.Convert(tensor.Int8)
	return f.Const(values)
}

// gridWeights has a scale for each position of its first axis.
func gridWeights(shape ...int) f.Value {
	scales := weight(2, shape[0]).Mul(1e-3)
	for range shape[1:] {
		scales = scales.Unsqueeze(-1)
	}
	return integers(shape...).Cast(tensor.Float32).Mul(scales)
}
