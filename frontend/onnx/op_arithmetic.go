package onnx

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var arithmeticOperators = table{
	"Abs":        unary(value.Abs),
	"Acos":       unary(value.Acos),
	"Acosh":      unary(value.Acosh),
	"Asin":       unary(value.Asin),
	"Asinh":      unary(value.Asinh),
	"Atan":       unary(value.Atan),
	"Atanh":      unary(value.Atanh),
	"BitwiseNot": unary(value.Not),
	"Ceil":       unary(value.Ceil),
	"Cos":        unary(value.Cos),
	"Cosh":       unary(value.Cosh),
	"Erf":        unary(value.Erf),
	"Exp":        unary(value.Exp),
	"Floor":      unary(value.Floor),
	"IsNaN":      unary(value.IsNaN),
	"Log":        unary(value.Log),
	"Neg":        unary(value.Neg),
	"Not":        unary(value.Not),
	"Reciprocal": unary(value.Reciprocal),
	"Round":      unary(value.Round),
	"Sign":       unary(value.Sign),
	"Sin":        unary(value.Sin),
	"Sinh":       unary(value.Sinh),
	"Sqrt":       unary(value.Sqrt),
	"Tan":        unary(value.Tan),

	"Add":            binary(value.Add),
	"And":            binary(value.And),
	"BitwiseAnd":     binary(value.And),
	"BitwiseOr":      binary(value.Or),
	"BitwiseXor":     binary(value.Xor),
	"Div":            binary(value.Div),
	"Equal":          binary(value.Equal),
	"Greater":        binary(value.Greater),
	"GreaterOrEqual": binary(value.GreaterEqual),
	"Less":           binary(value.Less),
	"LessOrEqual":    binary(value.LessEqual),
	"Mul":            binary(value.Mul),
	"Or":             binary(value.Or),
	"Sub":            binary(value.Sub),
	"Xor":            binary(value.Xor),

	"Max": variadic(value.Max),
	"Min": variadic(value.Min),
	"Sum": variadic(value.Add),

	"BitShift": one(bitShift),
	"Clip":     one(clip),
	"IsInf":    one(isInf),
	"Mean":     one(mean),
	"Mod":      one(mod),
	"Pow":      one(pow),
	"Where":    one(where),
}

type binaryOp func(value, frontend.Operand) value

func binary(op binaryOp) operator {
	return one(func(n *node) value { return op(n.in(0), n.rightOperand()) })
}

// rightOperand returns the second input. Before opset 7 an attribute lines it up with the first.
func (n *node) rightOperand() value {
	if n.opset < 7 && n.flag("broadcast") && n.has("axis") {
		return compose.Along(n.in(1), n.int("axis", 0), n.in(0))
	}
	return n.in(1)
}

func variadic(op binaryOp) operator {
	return one(func(n *node) value { return n.fold(op) })
}

func (n *node) fold(op binaryOp) value {
	total := n.in(0)
	for _, x := range n.from(1) {
		total = op(total, x)
	}
	return total
}

func mean(n *node) value { return n.fold(value.Add).Div(len(n.inputs)) }

func where(n *node) value { return frontend.Where(n.in(0), n.in(1), n.in(2)) }

func bitShift(n *node) value {
	return choice(n, "direction", "", map[string]binaryOp{"LEFT": value.ShiftLeft, "RIGHT": value.ShiftRight})(n.in(0), n.in(1))
}

func mod(n *node) value {
	if n.flag("fmod") {
		return n.in(0).Rem(n.in(1))
	}
	return n.in(0).Mod(n.in(1))
}

func pow(n *node) value {
	base, exponent := n.in(0), n.rightOperand()
	common := base.DType()
	if !common.IsFloat() && exponent.DType().IsFloat() {
		common = tensor.Float64
	} else if common != exponent.DType() {
		common = compose.Widen(base).DType()
	}
	return base.Cast(common).Pow(exponent.Cast(common)).Cast(base.DType())
}

func clip(n *node) value {
	x := n.in(0)
	limit := func(op binaryOp, attribute string, input int) {
		if n.given(input) {
			x = op(x, n.in(input).Reshape())
		} else if n.has(attribute) {
			x = op(x, frontend.Full(x.DType(), scalar(n.float(attribute, 0))))
		}
	}
	limit(value.Max, "min", 1)
	limit(value.Min, "max", 2)
	return x
}

func isInf(n *node) value {
	x := n.in(0)
	switch positive, negative := n.int("detect_positive", 1) != 0, n.int("detect_negative", 1) != 0; {
	case positive && negative:
		return x.IsInf()
	case positive:
		return x.Equal(math.Inf(1))
	case negative:
		return x.Equal(math.Inf(-1))
	}
	return frontend.Full(tensor.Bool, false, x.Shape())
}
