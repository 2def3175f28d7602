package onnx

import (
	"fmt"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var randomOperators = table{
	"Bernoulli":         one(bernoulli),
	"Multinomial":       one(multinomial),
	"RandomNormal":      randomRow(randomNormal, false),
	"RandomNormalLike":  randomRow(randomNormal, true),
	"RandomUniform":     randomRow(randomUniform, false),
	"RandomUniformLike": randomRow(randomUniform, true),
}

// stream returns the node's random numbers. Nodes that are given one seed draw the same ones.
func (n *node) stream() compose.Stream {
	name := fmt.Sprintf("%q %q", n.scope.calls, n.Outputs)
	if seed := n.attribute("seed"); n.has("seed") {
		name = fmt.Sprint(seed.Floats, seed.Ints)
	}
	return compose.NewStream(name, n.scope.iterations...)
}

// randomRow is the row of an operator whose shape is that of its input, or else an attribute.
func randomRow(draw func(n *node, dtype tensor.DType, shape []dim) value, like bool) operator {
	return one(func(n *node) value {
		if like {
			return draw(n, n.dtype("dtype", n.in(0).DType()), n.in(0).Shape())
		}
		return draw(n, n.dtype("dtype", tensor.Float32), dimsOf(n.ints("shape")...))
	})
}

func randomNormal(n *node, dtype tensor.DType, shape []dim) value {
	return n.stream().Normal(shape).Mul(n.float("scale", 1)).Add(n.float("mean", 0)).Cast(dtype)
}

func randomUniform(n *node, dtype tensor.DType, shape []dim) value {
	low := n.float("low", 0)
	return n.stream().Uniform(dtype, shape).Mul(n.float("high", 1) - low).Add(low)
}

func bernoulli(n *node) value {
	return n.stream().Bernoulli(n.in(0)).Cast(n.dtype("dtype", n.in(0).DType()))
}

func multinomial(n *node) value {
	weights := compose.Widen(n.in(0)).Softmax(-1)
	return n.stream().Choose(weights, frontend.DimOf(n.int("sample_size", 1))).Cast(n.dtype("dtype", tensor.Int32))
}
