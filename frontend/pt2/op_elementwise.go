package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

type (
	unaryFunc  = func(frontend.Value) frontend.Value
	binaryFunc = func(frontend.Value, frontend.Operand) frontend.Value
)

var elementwiseOperators = map[string]operator{
	"abs absolute":           unary(frontend.Value.Abs),
	"acos arccos":            unary(frontend.Value.Acos),
	"acosh arccosh":          unary(frontend.Value.Acosh),
	"asin arcsin":            unary(frontend.Value.Asin),
	"asinh arcsinh":          unary(frontend.Value.Asinh),
	"atan arctan":            unary(frontend.Value.Atan),
	"atanh arctanh":          unary(frontend.Value.Atanh),
	"ceil":                   unary(frontend.Value.Ceil),
	"cos":                    unary(frontend.Value.Cos),
	"cosh":                   unary(frontend.Value.Cosh),
	"deg2rad":                unary(func(x frontend.Value) frontend.Value { return x.Mul(math.Pi / 180) }),
	"erf special_erf":        unary(frontend.Value.Erf),
	"erfc":                   unary(func(x frontend.Value) frontend.Value { return x.Cast(tensor.Float64).Erf().Neg().Add(1) }),
	"exp":                    unary(frontend.Value.Exp),
	"exp2":                   unary(exp2),
	"expm1":                  unary(frontend.Value.Expm1),
	"floor":                  unary(frontend.Value.Floor),
	"frac":                   unary(func(x frontend.Value) frontend.Value { return x.Sub(x.Trunc()) }),
	"log":                    unary(frontend.Value.Log),
	"log10":                  unary(func(x frontend.Value) frontend.Value { return logarithm(x, math.Ln10) }),
	"log1p":                  unary(frontend.Value.Log1p),
	"log2":                   unary(func(x frontend.Value) frontend.Value { return logarithm(x, math.Ln2) }),
	"neg negative _neg_view": unary(frontend.Value.Neg),
	"rad2deg":                unary(func(x frontend.Value) frontend.Value { return x.Mul(180 / math.Pi) }),
	"reciprocal":             unary(frontend.Value.Reciprocal),
	"round":                  round,
	"rsqrt":                  unary(frontend.Value.Rsqrt),
	"sign sgn":               unary(func(x frontend.Value) frontend.Value { return frontend.Where(x.IsNaN(), 0, x.Sign()) }),
	"sin":                    unary(frontend.Value.Sin),
	"sinc special_sinc":      unary(sinc),
	"sinh":                   unary(frontend.Value.Sinh),
	"sqrt":                   unary(frontend.Value.Sqrt),
	"square":                 unary(square),
	"tan":                    unary(frontend.Value.Tan),
	"trunc fix":              unary(frontend.Value.Trunc),
	"logit":                  logit,
	"nan_to_num":             nanToNum,

	"add":                    add,
	"sub subtract":           func(c *call) any { return c.working(0).Sub(c.scaled(c.working(1), "alpha")) },
	"rsub":                   func(c *call) any { return c.working(1).Sub(c.scaled(c.working(0), "alpha")) },
	"mul multiply":           multiply,
	"div divide true_divide": divide,
	"floor_divide":           binary(frontend.Value.FloorDiv),
	"fmod":                   binary(frontend.Value.Rem),
	"remainder":              binary(frontend.Value.Mod),
	"pow float_power":        raise,
	"atan2 arctan2":          binary(frontend.Value.Atan2),
	"maximum":                binary(frontend.Value.Max),
	"minimum":                binary(frontend.Value.Min),
	"fmax":                   skippingNaN(frontend.Value.Max),
	"fmin":                   skippingNaN(frontend.Value.Min),
	"hypot":                  hypot,
	"copysign": func(c *call) any {
		return frontend.Where(signBit(c.working(1)), c.working(0).Abs().Neg(), c.working(0).Abs())
	},
	"heaviside": func(c *call) any {
		return frontend.Where(c.working(0).Equal(0), c.working(1), c.working(0).Greater(0).Cast(c.workingType()))
	},
	"ldexp":                          func(c *call) any { return c.working(0).Mul(exp2(c.working(1))) },
	"logaddexp":                      func(c *call) any { return compose.LogAddExp(c.working(0), c.working(1)) },
	"xlogy":                          func(c *call) any { return timesLogarithm(c.working(0), c.working(1), frontend.Value.Log) },
	"addcmul":                        func(c *call) any { return c.working(0).Add(c.scaled(c.working(1), "value").Mul(c.working(2))) },
	"addcdiv":                        func(c *call) any { return c.working(0).Add(c.scaled(c.working(1), "value").Div(c.working(2))) },
	"lerp":                           func(c *call) any { return c.working(1).Sub(c.working(0)).Mul(c.working(2)).Add(c.working(0)) },
	"clamp clip clamp_min clamp_max": clamp,

	"bitwise_and __and__":            binary(frontend.Value.And),
	"bitwise_or __or__":              binary(frontend.Value.Or),
	"bitwise_xor __xor__":            binary(frontend.Value.Xor),
	"bitwise_not":                    unary(frontend.Value.Not),
	"bitwise_left_shift __lshift__":  binary(frontend.Value.ShiftLeft),
	"bitwise_right_shift __rshift__": binary(frontend.Value.ShiftRight),
	"logical_and":                    logical(frontend.Value.And),
	"logical_or":                     logical(frontend.Value.Or),
	"logical_xor":                    logical(frontend.Value.Xor),
	"logical_not":                    func(c *call) any { return c.self().Cast(tensor.Bool).Not() },

	"eq":               comparison(frontend.Value.Equal),
	"ne not_equal":     comparison(frontend.Value.NotEqual),
	"lt less":          comparison(frontend.Value.Less),
	"le less_equal":    comparison(frontend.Value.LessEqual),
	"gt greater":       comparison(frontend.Value.Greater),
	"ge greater_equal": comparison(frontend.Value.GreaterEqual),
	"isnan":            func(c *call) any { return c.self().IsNaN() },
	"isinf":            func(c *call) any { return c.self().IsInf() },
	"isfinite":         func(c *call) any { return c.self().IsInf().Or(c.self().IsNaN()).Not() },
	"isposinf":         func(c *call) any { return c.self().IsInf().And(c.self().Greater(0)) },
	"isneginf":         func(c *call) any { return c.self().IsInf().And(c.self().Less(0)) },
	"signbit":          func(c *call) any { return signBit(c.self()) },
	"isclose":          isClose,
	"isin":             isIn,
	"where":            where,
	"masked_fill":      func(c *call) any { return frontend.Where(c.tensor("mask").Cast(tensor.Bool), c.promoted(2), c.self()) },
}

func unary(f unaryFunc) operator { return func(c *call) any { return f(c.working(0)) } }

func binary(f binaryFunc) operator {
	return func(c *call) any { return f(c.working(0), c.working(1)) }
}

func logical(f binaryFunc) operator {
	return func(c *call) any { return f(asTensor(c.at(0), tensor.Bool), asTensor(c.at(1), tensor.Bool)) }
}

func comparison(f binaryFunc) operator {
	return func(c *call) any {
		x, y := inCommonType(c.at(0), c.at(1))
		return f(x, y)
	}
}

func skippingNaN(f binaryFunc) operator {
	return func(c *call) any {
		x, y := c.working(0), c.working(1)
		return frontend.Where(x.IsNaN(), y, frontend.Where(y.IsNaN(), x, f(x, y)))
	}
}

// scaled multiplies x by a scalar operand whose default is 1.
func (c *call) scaled(x frontend.Value, name string) frontend.Value {
	if factor := c.arg(name); factor != nil && factor != int64(1) && factor != 1.0 {
		return x.Mul(asTensor(factor, x.DType()))
	}
	return x
}

func square(x frontend.Value) frontend.Value { return x.Mul(x) }

func exp2(x frontend.Value) frontend.Value { return frontend.Full(x.DType(), 2).Pow(x) }

// logarithm works in float64, so that a power of the base gives a whole number, which models round.
func logarithm(x frontend.Value, logOfBase float64) frontend.Value {
	return x.Cast(tensor.Float64).Log().Div(logOfBase)
}

func sinc(x frontend.Value) frontend.Value {
	angle := x.Mul(math.Pi)
	return frontend.Where(x.Equal(0), 1, angle.Sin().Div(angle))
}

// signBit tells -0 from 0.
func signBit(x frontend.Value) frontend.Value {
	return x.Cast(tensor.Float64).Bitcast(tensor.Int64).Less(0)
}

func add(c *call) any {
	if c.resultType() == tensor.Bool {
		return c.working(0).Or(c.working(1))
	}
	return c.working(0).Add(c.scaled(c.working(1), "alpha"))
}

func multiply(c *call) any {
	if c.resultType() == tensor.Bool {
		return c.working(0).And(c.working(1))
	}
	return c.working(0).Mul(c.working(1))
}

func divide(c *call) any {
	x, y := c.working(0), c.working(1)
	switch mode := c.text("rounding_mode", ""); {
	case mode == "floor":
		return x.FloorDiv(y)
	case mode == "trunc" && x.DType().IsFloat():
		return x.Div(y).Trunc()
	}
	return x.Div(y)
}

// raise takes PyTorch's own short cuts, which are faster than a general power.
func raise(c *call) any {
	x := c.working(0)
	switch c.at(1) {
	case int64(2), 2.0:
		return square(x)
	case int64(3), 3.0:
		return square(x).Mul(x)
	case 0.5:
		return x.Sqrt()
	case -0.5:
		return x.Rsqrt()
	}
	return x.Pow(c.working(1))
}

func round(c *call) any {
	if decimals := c.integerOr("decimals", 0); decimals != 0 {
		return c.working(0).Mul(math.Pow10(decimals)).Round().Div(math.Pow10(decimals))
	}
	return c.working(0).Round()
}

func clamp(c *call) any {
	x := c.working(0)
	if c.has("min") {
		x = x.Max(c.number("min", 0))
	}
	if c.has("max") {
		x = x.Min(c.number("max", 0))
	}
	return x
}

func logit(c *call) any {
	x := c.working(0)
	if c.has("eps") {
		x = x.Clamp(c.floatOr("eps", 0), 1-c.floatOr("eps", 0))
	}
	return x.Div(x.Neg().Add(1)).Log()
}

var largestFloat = map[tensor.DType]float64{
	tensor.Float16: 65504, tensor.BFloat16: 0x1.fep127, tensor.Float32: math.MaxFloat32, tensor.Float64: math.MaxFloat64,
}

func nanToNum(c *call) any {
	x, largest := c.working(0), largestFloat[c.resultType()]
	infinite := frontend.Where(x.Less(0), c.number("neginf", -largest), c.number("posinf", largest))
	return frontend.Where(x.IsNaN(), c.number("nan", 0), frontend.Where(x.IsInf(), infinite, x))
}

func hypot(c *call) any {
	return square(asFloat(c.at(0))).Add(square(asFloat(c.at(1)))).Sqrt()
}

func isClose(c *call) any {
	x, y := asFloat(c.at(0)), asFloat(c.at(1))
	near := x.Sub(y).Abs().LessEqual(y.Abs().Mul(c.floatOr("rtol", 1e-5)).Add(c.floatOr("atol", 1e-8)))
	return near.And(y.IsInf().Not()).Or(x.Equal(y)).Or(x.IsNaN().And(y.IsNaN()).And(c.flag("equal_nan", false)))
}

func isIn(c *call) any {
	c.ignore("assume_unique")
	x, candidates := inCommonType(c.at(0), c.at(1))
	candidates = candidates.Flatten(0, -1)
	if count, fixed := candidates.Len().Static(); fixed && count <= 32 {
		return x.Unsqueeze(-1).Equal(candidates).MaxOf(-1).Xor(c.flag("invert", false))
	}
	sorted := candidates.Take(0, candidates.ArgSort(0, false))
	at := sorted.SearchSorted(x, false)
	return at.Less(sorted.Len()).And(sorted.Pad(0, 0, 1, 0).Take(0, at).Equal(x)).Xor(c.flag("invert", false))
}

func where(c *call) any {
	if len(c.node.Inputs) == 1 {
		return c.self().NonZero()
	}
	return frontend.Where(c.self().Cast(tensor.Bool), c.promoted(1), c.promoted(2))
}
