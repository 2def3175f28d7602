package onnx

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/tensor"
)

var quantizationOperators = table{
	"ConvInteger":           one(convInteger),
	"DequantizeLinear":      one(dequantizeLinear).noting("float8, integers of 8 bits or more, or initializers of 4"),
	"DynamicQuantizeLinear": many(dynamicQuantizeLinear),
	"MatMulInteger":         one(matMulInteger),
	"QLinearConv":           one(qLinearConv),
	"QLinearMatMul":         one(qLinearMatMul),
	"QuantizeLinear":        one(quantizeLinear).noting("float8, or integers of 8 bits or more"),
}

// spread makes a scale or zero point broadcast to x, whether it is for all of x, for each position
// of an axis, or for each block of one.
func (n *node) spread(parameter, x value) value {
	axis := n.int("axis", 1)
	if block := n.int("block_size", 0); block > 0 {
		axis = compose.Position(axis, x.Rank())
		shape := parameter.Unsqueeze(axis + 1).Shape()
		shape[axis+1] = frontend.DimOf(block)
		return parameter.Unsqueeze(axis+1).Expand(shape).Flatten(axis, axis+1).Narrow(axis, 0, x.Size(axis))
	}
	return perChannel(parameter, axis, x)
}

// perChannel lines a vector up with an axis of x. Anything else is taken to broadcast already.
func perChannel(parameter value, axis int, x value) value {
	switch {
	case parameter.Len() == dimOne:
		return parameter.Reshape()
	case parameter.Rank() == 1:
		return compose.Along(parameter, axis, x)
	}
	return parameter
}

// quantize rounds x, adds the zero point, and saturates to its type.
func quantize(x, zero value) value {
	dtype := zero.DType()
	if !dtype.IsInteger() {
		frontend.Failf("cannot quantize to %v", dtype)
	}
	levels := math.Exp2(float64(8 * dtype.Size()))
	least := -levels / 2
	if dtype.IsUnsigned() {
		least = 0
	}
	return x.Round().Add(zero.Cast(x.DType())).Clamp(least, least+levels-1).Cast(dtype)
}

func quantizeLinear(n *node) value {
	x, scale := n.in(0), n.in(1)
	precision := n.dtype("precision", scale.DType())
	x = asFloat(x.Cast(precision).Div(n.spread(scale, x).Cast(precision)))
	if to := cmp.Or(n.scope.float8s[n.optional(2)], onnxproto.ElementType(n.int("output_dtype", 0))); isFloat8(to) {
		if n.shiftsFloat8() {
			x = x.Add(n.spread(n.widened(2), x).Cast(x.DType()))
		}
		return n.toFloat8(x, to)
	}
	zero := frontend.Full(n.dtype("output_dtype", tensor.Uint8), 0)
	if n.given(2) {
		zero = n.spread(n.in(2), x)
	}
	return quantize(x, zero)
}

// shiftsFloat8 reports whether a node has a zero point that may not be 0, as that of float8 usually is.
func (n *node) shiftsFloat8() bool {
	if !n.given(2) {
		return false
	}
	zero, known := n.in(2).Static()
	return !known || slices.ContainsFunc(zero.Bytes(), func(b byte) bool { return b != 0 })
}

func dequantizeLinear(n *node) value {
	x, scale := n.widened(0), compose.Widen(n.in(1))
	y := x.Cast(scale.DType())
	if n.given(2) && (!n.scope.isFloat8(n.in(0)) || n.shiftsFloat8()) {
		y = y.Sub(n.spread(n.widened(2), x).Cast(y.DType()))
	}
	y = y.Mul(n.spread(scale, x)).Cast(n.dtype("output_dtype", n.in(1).DType()))
	n.offerPacked(y)
	return y
}

func dynamicQuantizeLinear(n *node) []value {
	integers, scale, zero := quantizeByRange(n.in(0))
	return []value{integers, scale, zero}
}

func quantizeByRange(x value) (integers, scale, zero value) {
	least, most := x.MinOf(x.Axes()...).Min(0), x.MaxOf(x.Axes()...).Max(0)
	scale = frontend.Where(most.Equal(least), 1, most.Sub(least).Div(255))
	zero = quantize(least.Neg().Div(scale), scalar[uint8](0))
	return quantize(x.Div(scale), zero), scale, zero
}

// centred returns an input less its optional zero point, which may vary along an axis, as int32.
func (n *node) centred(input, zero, axis int) value {
	x := n.in(input).Cast(tensor.Int32)
	if !n.given(zero) {
		return x
	}
	return x.Sub(perChannel(n.in(zero), axis, x).Cast(tensor.Int32))
}

func matMulInteger(n *node) value { return n.centred(0, 2, -2).MatMul(n.centred(1, 3, -1)) }

func convInteger(n *node) value { return n.convolve(n.centred(0, 2, 1), n.centred(1, 3, 0)) }

// requantize scales the int32 sums of a QLinear operator, whose operands' scales may vary along an axis each.
func (n *node) requantize(sums value, leftAxis, rightAxis int) value {
	parameter := func(input, axis int) value { return compose.Widen(perChannel(n.in(input), axis, sums)) }
	factor := parameter(1, leftAxis).Mul(parameter(4, rightAxis)).Div(parameter(6, leftAxis))
	return quantize(sums.Cast(factor.DType()).Mul(factor), parameter(7, leftAxis))
}

func qLinearMatMul(n *node) value {
	return n.requantize(n.centred(0, 2, -2).MatMul(n.centred(3, 5, -1)), -2, -1)
}

func qLinearConv(n *node) value {
	return n.requantize(n.addBias(n.convolve(n.centred(0, 2, 1), n.centred(3, 5, 0)), 8), 1, 1)
}
