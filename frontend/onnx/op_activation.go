package onnx

import (
	"strings"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var activationOperators = table{
	"Celu":            inFloat32(func(n *node, x value) value { return compose.Elu(x, n.float("alpha", 1), 1/n.float("alpha", 1)) }),
	"Dropout":         many(dropout),
	"Elu":             inFloat32(func(n *node, x value) value { return compose.Elu(x, n.float("alpha", 1), 1) }),
	"Gelu":            one(gelu),
	"HardSigmoid":     inFloat32(hardSigmoid),
	"HardSwish":       inFloat32(hardSwish),
	"Hardmax":         rowwise(hardmax),
	"LeakyRelu":       one(leakyRelu),
	"LogSoftmax":      rowwise(value.LogSoftmax),
	"Mish":            inFloat32(mish),
	"PRelu":           one(prelu),
	"Relu":            unary(value.Relu),
	"Selu":            inFloat32(selu),
	"Shrink":          one(shrink),
	"Sigmoid":         unary(value.Sigmoid),
	"Softmax":         rowwise(value.Softmax),
	"Softplus":        unary(value.Softplus),
	"Softsign":        inFloat32(softsign),
	"SwiGLU":          inFloat32(swiGLU),
	"Swish":           inFloat32(swish),
	"Tanh":            unary(value.Tanh),
	"ThresholdedRelu": one(thresholdedRelu),
}

func selu(n *node, x value) value {
	return compose.Elu(x, n.float("alpha", 1.6732632), 1).Mul(n.float("gamma", 1.050701))
}

func gelu(n *node) value {
	return choice(n, "approximate", "none", map[string]func(value) value{"none": value.Gelu, "tanh": value.GeluTanh})(n.in(0))
}

func hardSigmoid(n *node, x value) value {
	return x.Mul(n.float("alpha", 0.2)).Add(n.float("beta", 0.5)).Clamp(0, 1)
}

func hardSwish(_ *node, x value) value { return x.Mul(x.Mul(1.0/6).Add(0.5).Clamp(0, 1)) }

func mish(_ *node, x value) value { return x.Mul(x.Softplus().Tanh()) }

func softsign(_ *node, x value) value { return x.Div(x.Abs().Add(1)) }

func swish(n *node, x value) value {
	if alpha := n.float("alpha", 1); alpha != 1 {
		return x.Mul(x.Mul(alpha).Sigmoid())
	}
	return x.Silu()
}

func swiGLU(n *node, gate value) value { return swish(n, gate).Mul(compose.Widen(n.in(1))) }

func leakyRelu(n *node) value { return n.in(0).LeakyRelu(n.float("alpha", 0.01)) }

func prelu(n *node) value {
	x, slope := n.in(0), n.in(1)
	if n.opset < 7 && slope.Rank() == 1 && x.Rank() > 1 {
		slope = compose.Along(slope, 1, x)
	}
	return x.LeakyRelu(slope)
}

func thresholdedRelu(n *node) value {
	return frontend.Where(n.in(0).Greater(n.float("alpha", 1)), n.in(0), 0)
}

func shrink(n *node) value {
	x, bias, threshold := n.in(0), n.float("bias", 0), n.float("lambd", 0.5)
	y := asFloat(x)
	return frontend.Where(y.Less(-threshold), y.Add(bias), frontend.Where(y.Greater(threshold), y.Sub(bias), 0)).Cast(x.DType())
}

// rowwise is the row of an operator that works along one axis. Before opset 13 it works on all the
// axes from that one to the last, taken together.
func rowwise(op func(x value, axis int) value) operator {
	return one(func(n *node) value {
		x := n.in(0)
		if n.opset >= 13 {
			return op(x, n.int("axis", -1))
		}
		return op(x.Flatten(n.int("axis", min(1, x.Rank()-1)), -1), -1).Reshape(x.Shape())
	})
}

func hardmax(x value, axis int) value {
	positions := compose.Positions(x, axis)
	return positions.Equal(x.ArgMax(axis).Unsqueeze(axis)).Cast(x.DType())
}

func dropout(n *node) []value {
	x := n.in(0)
	ratio := n.inputOr(1, scalar[float32](0.5))
	if firstOr(n.structure("", 2), 0) != 0 { // training mode
		keep := ratio.Cast(compose.Widen(x).DType()).Neg().Add(1)
		kept := n.stream().Bernoulli(keep.Expand(x.Shape()))
		return []value{frontend.Where(kept, compose.Widen(x).Div(keep), 0).Cast(x.DType()), kept}
	}
	mask := scalar(true)
	if n.opset < 10 {
		mask = mask.Cast(x.DType())
	}
	return []value{x, mask.Expand(x.Shape())}
}

// namedActivation returns a function that an attribute names. It asks for the parameters that it has.
func namedActivation(name string, alpha, beta func(fallback float32) float64) func(value) value {
	switch strings.ToLower(name) {
	case "relu":
		return value.Relu
	case "tanh":
		return value.Tanh
	case "sigmoid":
		return value.Sigmoid
	case "softplus":
		return value.Softplus
	case "softsign":
		return func(x value) value { return softsign(nil, x) }
	case "affine":
		a, b := alpha(1), beta(0)
		return func(x value) value { return x.Mul(a).Add(b) }
	case "scaledtanh":
		a, b := alpha(1), beta(1)
		return func(x value) value { return x.Mul(b).Tanh().Mul(a) }
	case "hardsigmoid":
		a, b := alpha(0.2), beta(0.5)
		return func(x value) value { return x.Mul(a).Add(b).Clamp(0, 1) }
	case "leakyrelu":
		a := alpha(0.01)
		return func(x value) value { return x.LeakyRelu(a) }
	case "thresholdedrelu":
		a := alpha(1)
		return func(x value) value { return frontend.Where(x.Greater(a), x, 0) }
	case "elu":
		a := alpha(1)
		return func(x value) value { return compose.Elu(x, a, 1) }
	}
	frontend.Failf("the activation %q is unknown", name)
	return nil
}

// inTurn returns a function that hands out the next of a list, or a default when it has run out.
func inTurn(list []float32) func(fallback float32) float64 {
	return func(fallback float32) float64 {
		taken := firstOr(list, fallback)
		list = list[min(1, len(list)):]
		return float64(taken)
	}
}
