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
			return onGrid(x, dtype, zero).Conv(gridWeights(shape...), fixed(x.Size(1))/shape[1], f.Window{Strides: []int{stride}, Pads: []int{shape[2] / 2}})
		}
	}
	return []Case{
		{"int8 matmul", linear(tensor.Int8, 0, 520, 300), X(Dim{"rows", 0, 3000}, 300)},
		{"odd uint8 matmul", linear(tensor.Uint8, 131, 19, 37), X(batch, length, 37)},
		{"uint8 conv", conv(tensor.Uint8, 0, 1, 72, 64, 3, 3), image(64)},
		{"shifted int8 conv", conv(tensor.Int8, -100, 2, 40, 150, 3, 3), image(150)},
		{"int8 stem", conv(tensor.Int8, 0, 2, 24, 3, 7, 7), image(3)},
		{"int8 groups", conv(tensor.Int8, 0, 1, 64, 8, 3, 3), image(64)},
		{"uint8 depthwise", conv(tensor.Uint8, 7, 2, 24, 1, 3, 3), image(24)},
		{"int8 volume", conv(tensor.Int8, 0, 1, 24, 80, 3, 3, 3), X(batch, 80, 4, 5, 6)},
		{"requantized", func(x f.Value) f.Value {
			sums := quantized(x, tensor.Int8, 0).Cast(tensor.Int32).MatMul(integers(48, 64).Cast(tensor.Int32))
			return quantized(sums.Cast(tensor.Float32).Mul(1.0/(1<<15)), tensor.Uint8, 128)
		}, X(length, 48)},
	}
}

// Shifted returns models of integers whose weights are unsigned, have zero points, or are not constant.
func Shifted() []Case {
	image := X(Dim{"batch", 1, 3}, 12, Dim{"height", 7, 21}, 9)
	shifted := func(shape ...int) f.Value {
		zeros, scales := integers(shape[0]).Cast(tensor.Uint8).Cast(tensor.Float32), weight(2, shape[0]).Mul(1e-3)
		for range shape[1:] {
			zeros, scales = zeros.Unsqueeze(-1), scales.Unsqueeze(-1)
		}
		return integers(shape...).Cast(tensor.Uint8).Cast(tensor.Float32).Sub(zeros).Mul(scales)
	}
	conv := func(groups int, w f.Value) f.Model {
		return func(x f.Value) f.Value { return onGrid(x, tensor.Uint8, 99).Conv(w, groups, f.Window{Pads: []int{1}}) }
	}
	return []Case{
		{"shifted weights", func(x f.Value) f.Value { return onGrid(x, tensor.Uint8, 77).MatMul(shifted(21, 37).Transpose(0, 1)) }, X(batch, length, 37)},
		{"shifted conv weights", conv(1, shifted(20, 12, 3, 3)), image},
		{"shifted groups", conv(3, shifted(15, 4, 3, 3)), image},
		{"int8 depthwise", conv(12, gridWeights(24, 1, 3, 3)), image},
		{"weights rounded in the model", conv(1, onGrid(weight(3, 20, 12, 3, 3), tensor.Int8, 0)), image},
		{"integers by integers", func(x f.Value) f.Value {
			centred := func(zero float64) f.Value { return quantized(x, tensor.Uint8, zero).Cast(tensor.Int32).Sub(zero) }
			return centred(120).MatMul(centred(131).Transpose(1, 2))
		}, X(batch, length, 37)},
	}
}

// Packed returns models whose weights have a few bits, in blocks.
func Packed() []Case {
	linear := func(bits, block, out, in int, zeros bool) f.Model {
		return func(x f.Value) f.Value {
			blocks := (in + block - 1) / block
			w := f.PackedWeights{Integers: integers(out, blocks, block*bits/8).Cast(tensor.Uint8), Scales: weight(2, out, blocks).Mul(0.1 / float64(bits*bits)), Bits: bits}
			if zeros {
				w.Zeros = integers(out, blocks).Cast(tensor.Uint8).And(1<<bits - 1)
			}
			return x.MatMulPacked(w).Add(weight(3, out))
		}
	}
	return []Case{
		{"4-bit weights", linear(4, 32, 136, 320, false), X(Dim{"rows", 0, 300}, 320)},
		{"odd 4-bit weights", linear(4, 128, 19, 300, true), X(batch, length, 300)},
		{"8-bit weights", linear(8, 64, 72, 128, true), X(length, 128)},
		{"2-bit weights", linear(2, 16, 24, 48, false), X(length, 48)},
		{"dequantized weights", func(x f.Value) f.Value { return x.MatMul(gridWeights(40, 100).Transpose(0, 1)) }, X(length, 100)},
	}
}

func fixed(size f.Dim) int {
	n, _ := size.Static()
	return n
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
	return integers(shape...).Cast(tensor.Float32).Mul(channelScales(shape))
}

func channelScales(shape []int) f.Value {
	scales := weight(2, shape[0]).Mul(1e-3)
	for range shape[1:] {
		scales = scales.Unsqueeze(-1)
	}
	return scales
}
