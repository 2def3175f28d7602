package pt2

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var randomOperators = map[string]operator{
	"rand rand_like uniform":                    uniform,
	"randn randn_like normal normal_functional": normal,
	"randint randint_like":                      randomIntegers,
	"randperm":                                  func(c *call) any { return c.stream().Bits(63, c.sizes("n")).ArgSort(0, false) },
	"exponential":                               func(c *call) any { return c.stream().Exponential(c.drawnShape()).Div(c.floatOr("lambd", 1)) },
	"bernoulli":                                 bernoulli,
	"multinomial":                               multinomial,
}

func (c *call) stream() compose.Stream {
	return compose.NewStream(c.path+c.firstOutput(), c.iterations...)
}

// drawnShape returns the operand size, or else the shape that the tensor operands broadcast to.
func (c *call) drawnShape() []frontend.Dim {
	if c.has("size") {
		return c.sizes("size")
	}
	tensors := []frontend.Value{frontend.Full(tensor.Bool, false)}
	for _, name := range []string{"self", "mean", "std"} {
		if v, isTensor := c.arg(name).(*variable); isTensor {
			tensors = append(tensors, v.read())
		}
	}
	return frontend.Broadcast(tensors...)[0].Shape()
}

func uniform(c *call) any {
	low := c.floatOr("from", 0)
	return c.stream().Uniform(c.resultType(), c.drawnShape()).Mul(c.floatOr("to", 1) - low).Add(low)
}

func normal(c *call) any {
	return c.stream().Normal(c.drawnShape()).Mul(asFloat(c.argOr("std", 1.0))).Add(asFloat(c.argOr("mean", 0.0)))
}

func randomIntegers(c *call) any {
	low := c.sizeOr("low", 0)
	return c.stream().Bits(63, c.drawnShape()).Rem(c.size("high").Sub(low)).Add(low)
}

func bernoulli(c *call) any {
	if c.has("p") || c.node.inPlace {
		return c.stream().Bernoulli(asFloat(c.argOr("p", 0.5)).Expand(c.self().Shape()))
	}
	return c.stream().Bernoulli(c.self())
}

func multinomial(c *call) any {
	weights, draws := c.self(), c.size("num_samples")
	if c.flag("replacement", false) || draws == frontend.DimOf(1) {
		return c.stream().Choose(weights, draws)
	}
	// Each position waits for a random time, shorter as its weight is greater, and the first to come are drawn.
	_, positions := weights.Cast(tensor.Float64).Div(c.stream().Exponential(weights.Shape())).TopK(-1, draws, true)
	return positions
}
