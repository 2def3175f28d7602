package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// These are what ONNX Runtime's quantizer writes. A quantized operand is mostly three inputs in a row:
// its integers, its scale and its zero point.
var microsoftQuantizedOperators = table{
	"com.microsoft.DequantizeLinear":         one(dequantizeLinear),
	"com.microsoft.DynamicQuantizeLSTM":      recurrent(quantizedLSTM, "Sigmoid", "Tanh", "Tanh"),
	"com.microsoft.DynamicQuantizeMatMul":    one(dynamicQuantizeMatMul),
	"com.microsoft.GatherBlockQuantized":     one(gatherBlockQuantized).noting("gathers along the first axis, with blocks along the last"),
	"com.microsoft.MatMulIntegerToFloat":     one(matMulIntegerToFloat),
	"com.microsoft.QAttention":               many(qAttention).noting("no rotary embedding or shared buffer"),
	"com.microsoft.QEmbedLayerNormalization": many(qEmbedLayerNorm),
	"com.microsoft.QLinearWhere":             one(qLinearWhere),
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

func qLinearWhere(n *node) value {
	return n.quantized(frontend.Where(n.in(0), n.dequantized(1), n.dequantized(4)), 7, n.in(1).DType())
}

// scaledSums multiplies two centred operands, and applies their scales.
func scaledSums(a, b, aScale, bScale value) value {
	sums := a.MatMul(b)
	return sums.Cast(tensor.Float32).Mul(compose.Widen(perChannel(aScale, -2, sums)).Mul(compose.Widen(perChannel(bScale, -1, sums)))).Cast(bScale.DType())
}

// roundedProduct rounds x by its range, and multiplies it by centred weights.
func roundedProduct(x, w, wScale value) value {
	integers, scale, zero := quantizeByRange(x)
	return scaledSums(integers.Cast(tensor.Int32).Sub(zero.Cast(tensor.Int32)), w, scale, wScale)
}

func dynamicQuantizeMatMul(n *node) value {
	return n.plus(roundedProduct(n.in(0), n.centred(1, 3, -1), n.in(2)), 4)
}

func matMulIntegerToFloat(n *node) value {
	return n.plus(scaledSums(n.centred(0, 4, -2), n.centred(1, 5, -1), n.in(2), n.in(3)), 6)
}

func qAttention(n *node) []value {
	n.refuse(n.flag("do_rotary"), "rotary embedding")
	projected := n.plus(scaledSums(n.centred(0, 6, -2), n.centred(1, 7, -1), n.in(3), n.in(4)), 2)
	return n.attendProjected(projected, n.optional(5), n.optional(8), value{})
}

func qEmbedLayerNorm(n *node) []value {
	const scales, zeros = 6, 11 // how many inputs on from an operand they are
	restored := func(x value, input int) value {
		return x.Cast(tensor.Float32).Sub(n.in(input + zeros).Cast(tensor.Float32).Reshape()).Mul(n.in(input + scales).Reshape())
	}
	ids := n.in(0)
	sum := restored(n.in(2).Take(0, compose.FromStart(ids)), 2).Add(restored(n.in(3).Take(0, compose.Positions(ids, 1)), 3))
	if n.given(1) {
		sum = sum.Add(restored(n.in(4).Take(0, compose.FromStart(n.in(1))), 4))
	}
	lengths := n.inputOr(7, frontend.Full(tensor.Int32, 0, ids.Shape())).Sum(1)
	return []value{sum.Standardize(-1, n.float("epsilon", fusedNormEpsilon)).Mul(restored(n.in(5), 5)).Add(restored(n.in(6), 6)), lengths}
}

// quantizedLSTM has weights that are the transposes of an LSTM's, with a scale for each direction or
// for each of its columns. It rounds all inputs by one range, and the state by its range at each step.
func quantizedLSTM(p pass) []value {
	for i := range p.Products {
		own := func(input int) value { return p.in(input).Reshape(p.in(1).Size(0), -1).Index(0, p.direction) }
		w, scale := p.own(1+i).Cast(tensor.Int32).Sub(own(9+2*i).Cast(tensor.Int32)), own(8+2*i)
		p.Products[i] = func(x value) value { return roundedProduct(x, w, scale) }
	}
	p.Hidden = p.Hidden.Transpose(0, 1) // for its size
	return lstm(p)
}
