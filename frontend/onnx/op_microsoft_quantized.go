package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// These are what ONNX Runtime's quantizer writes. Each quantized operand is three inputs in a row:
// its integers, its scale and its zero point.
var microsoftQuantizedOperators = table{
	"com.microsoft.DequantizeLinear":         one(dequantizeLinear),
	"com.microsoft.MatMulNBits":              one(matMulNBits).noting("no `g_idx`"),
	"com.microsoft.QGemm":                    one(qGemm),
	"com.microsoft.QLinearAdd":               qLinearBinary(value.Add),
	"com.microsoft.QLinearAveragePool":       qLinearUnary(averagePool).noting("no `channels_last`"),
	"com.microsoft.QLinearConcat":            one(qLinearConcat),
	"com.microsoft.QLinearGlobalAveragePool": qLinearUnary(globalAveragePool).noting("no `channels_last`"),
	"com.microsoft.QLinearLeakyRelu":         qLinearUnary(leakyRelu),
	"com.microsoft.QLinearMul":               qLinearBinary(value.Mul),
	"com.microsoft.QLinearSigmoid":           qLinearUnary(func(n *node) value { return n.in(0).Sigmoid() }),
	"com.microsoft.QLinearSoftmax":           qLinearUnary(qLinearSoftmax),
	"com.microsoft.QuantizeLinear":           one(quantizeLinear),
}

// dequantized returns the operand that starts at an input.
func (n *node) dequantized(input int) value {
	return n.centred(input, input+2, 0).Cast(tensor.Float32).Mul(n.in(input + 1).Reshape())
}

// quantized applies the scale at an input and the optional zero point after it.
func (n *node) quantized(x value, scale int, dtype tensor.DType) value {
	return quantize(x.Div(n.in(scale).Reshape()), n.inputOr(scale+1, frontend.Full(dtype, 0)).Reshape())
}

func qLinearBinary(op binaryOp) operator {
	return one(func(n *node) value { return n.quantized(op(n.dequantized(0), n.dequantized(3)), 6, n.in(0).DType()) })
}

// qLinearUnary runs a float operator, with the node's attributes, on its one operand.
func qLinearUnary(build func(*node) value) operator {
	return one(func(n *node) value {
		n.refuse(n.flag("channels_last"), "channels_last")
		float := *n
		float.inputs = []value{n.dequantized(0)}
		return n.quantized(build(&float), 3, n.in(0).DType())
	})
}

func qLinearSoftmax(n *node) value {
	n.opset = n.int("opset", 13)
	return rowwise(value.Softmax).build(n)[0]
}

func qLinearConcat(n *node) value {
	var parts []value
	for input := 2; input < len(n.inputs); input += 3 {
		parts = append(parts, n.dequantized(input))
	}
	return n.quantized(frontend.Cat(n.int("axis", 0), parts...), 0, n.in(2).DType())
}

func qGemm(n *node) value {
	b := n.transposedIf("transB", n.in(3).Cast(tensor.Int32)).Sub(n.in(5).Cast(tensor.Int32))
	sums := n.plus(n.transposedIf("transA", n.centred(0, 2, 0)).MatMul(b), 6)
	y := sums.Cast(tensor.Float32).Mul(scaled(n.in(1).Mul(n.in(4)), n.float("alpha", 1)))
	if !n.given(7) {
		return y
	}
	return n.quantized(y, 7, n.in(0).DType())
}

// unpackBits returns the integers of a few bits that the bytes along the last axis hold, low bits first.
func unpackBits(packed value, bits int) value {
	shifts := frontend.Range(0, 8, bits).Cast(tensor.Uint8)
	return packed.Unsqueeze(-1).ShiftRight(shifts).And(1<<bits-1).Flatten(-2, -1)
}

func matMulNBits(n *node) value {
	const inIntegers = 4 // the accuracy level that lets the input be rounded to 8 bits
	bits, block, columns, depth := n.int("bits", 4), n.positive("block_size"), n.positive("N"), n.positive("K")
	n.refuse(n.given(4), "g_idx")
	n.refuse(bits != 2 && bits != 4 && bits != 8, "that number of bits")
	blocks := (depth + block - 1) / block
	w := frontend.PackedWeights{
		Integers: n.in(1).Reshape(columns, blocks, block*bits/8), Scales: n.in(2).Reshape(columns, blocks),
		Bits: bits, RoundInput: n.int("accuracy_level", 0) == inIntegers,
	}
	if n.given(3) {
		if w.Zeros = n.in(3).Reshape(columns, -1); w.Zeros.DType() == tensor.Uint8 {
			w.Zeros = unpackBits(w.Zeros, bits).Narrow(1, 0, blocks)
		}
	}
	x := n.in(0).RequireEqual(n.in(0).Size(-1), depth, "the input's last axis to have K elements")
	return n.plus(x.Narrow(-1, 0, depth).MatMulPacked(w), 5)
}
