package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var activationOperators = map[string]operator{
	"relu":       func(c *call) any { return c.self().Relu() },
	"relu6":      func(c *call) any { return c.self().Clamp(0, 6) },
	"hardtanh":   func(c *call) any { return c.working(0).Clamp(c.number("min_val", -1), c.number("max_val", 1)) },
	"rrelu":      randomizedReLU,
	"leaky_relu": func(c *call) any { return c.working(0).LeakyRelu(c.number("negative_slope", 0.01)) },
	"prelu": func(c *call) any {
		return c.working(0).LeakyRelu(compose.Along(c.working(1), min(1, c.self().Rank()-1), c.self()))
	},
	"_prelu_kernel": binary(frontend.Value.LeakyRelu),
	"threshold": func(c *call) any {
		return frontend.Where(c.working(0).LessEqual(c.working(1)), c.working(2), c.working(0))
	},
	"elu": func(c *call) any {
		return c.scaled(compose.Elu(c.working(0), c.floatOr("alpha", 1), c.floatOr("input_scale", 1)), "scale")
	},
	"celu": func(c *call) any { return compose.Elu(c.working(0), c.floatOr("alpha", 1), 1/c.floatOr("alpha", 1)) },
	"selu": unary(func(x frontend.Value) frontend.Value {
		return compose.Elu(x, 1.6732632423543772, 1).Mul(1.0507009873554805)
	}),
	"gelu":                  gelu,
	"silu":                  unary(frontend.Value.Silu),
	"mish":                  unary(func(x frontend.Value) frontend.Value { return x.Mul(x.Softplus().Tanh()) }),
	"sigmoid special_expit": unary(frontend.Value.Sigmoid),
	"log_sigmoid":           unary(func(x frontend.Value) frontend.Value { return x.Neg().Softplus().Neg() }),
	"tanh":                  unary(frontend.Value.Tanh),
	"hardsigmoid":           unary(hardSigmoid),
	"hardswish":             unary(func(x frontend.Value) frontend.Value { return x.Mul(hardSigmoid(x)) }),
	"hardshrink": func(c *call) any {
		return frontend.Where(c.working(0).Abs().LessEqual(c.number("lambd", 0.5)), 0, c.working(0))
	},
	"softshrink": softShrink,
	"softplus":   softplus,
	"glu":        gatedLinear,

	"softmax _softmax":         normalizing(frontend.Value.Softmax),
	"_safe_softmax":            normalizing(safeSoftmax),
	"log_softmax _log_softmax": normalizing(frontend.Value.LogSoftmax),

	"dropout feature_dropout alpha_dropout feature_alpha_dropout": dropout,
	"native_dropout": func(c *call) any {
		return []any{readTensor(dropout(c)), frontend.Full(c.typeAt(1), true, c.self().Shape())}
	},
}

func gelu(c *call) any {
	return option(c, "approximate", "none", map[string]unaryFunc{"none": frontend.Value.Gelu, "tanh": frontend.Value.GeluTanh})(c.working(0))
}

func hardSigmoid(x frontend.Value) frontend.Value { return x.Add(3).Clamp(0, 6).Div(6) }

func softShrink(c *call) any {
	x, margin := c.working(0), c.number("lambd", 0.5)
	return x.Sub(x.Clamp(margin.Neg(), margin))
}

func softplus(c *call) any {
	x, beta := c.working(0), c.number("beta", 1)
	return frontend.Where(x.Mul(beta).Greater(c.number("threshold", 20)), x, x.Mul(beta).Softplus().Div(beta))
}

func gatedLinear(c *call) any {
	x, axis := c.working(0), c.axis(-1)
	halves := x.Split(axis, x.Size(axis).Div(2), x.Size(axis).Div(2))
	return halves[0].Mul(halves[1].Sigmoid())
}

func normalizing(f func(frontend.Value, int) frontend.Value) operator {
	return func(c *call) any { return f(atLeastVector(c.promoted(0)), c.integer("dim")).Reshape(c.self().Shape()) }
}

// safeSoftmax gives zeros for a row that is all minus infinity.
func safeSoftmax(x frontend.Value, axis int) frontend.Value {
	return frontend.Where(x.MaxOf(axis).Unsqueeze(axis).Equal(math.Inf(-1)), 0, x.Softmax(axis))
}

func randomizedReLU(c *call) any {
	c.mustNotTrain(c.flag("training", false))
	x := c.working(0)
	return frontend.Where(x.Less(0), x.Mul((c.floatOr("lower", 1.0/8)+c.floatOr("upper", 1.0/3))/2), x)
}

func dropout(c *call) any {
	c.ignore("p")
	c.mustNotTrain(c.flag("train", true) && c.floatOr("p", 0) != 0)
	return c.target()
}

func (c *call) mustNotTrain(training bool) {
	if training {
		frontend.Failf("the model was exported in training mode: call model.eval() first")
	}
}
