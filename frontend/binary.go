package frontend

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// An Operand is a [Value], or a scalar: an int, int64, float32, float64, bool or [Dim].
// A scalar takes the type of the other operand. Two Values must have the same type.
type Operand any

func operand(x Operand, dtype tensor.DType) *ir.Node {
	switch x := x.(type) {
	case Value:
		if x.DType() != dtype {
			trace.FailWithFix("the operands are "+dtype.String()+" and "+x.String(), "Cast one of them, so that they have one type")
		}
		return x.node()
	case int, int64, Dim:
		return ir.NewSize(exprOf(x)).Cast(dtype)
	case bool:
		return ir.NewScalar(dtype, number.Truth(x))
	case float32:
		return operand(float64(x), dtype)
	case float64:
		if !dtype.IsFloat() && x != math.Trunc(x) {
			Failf("%v is not a value of %v", x, dtype)
		}
		return ir.NewScalar(dtype, x)
	}
	Failf("an operand must be a Value, a number, a bool or a Dim, not %T", x)
	return nil
}

// stretch broadcasts n to a shape of at least its rank.
func stretch(demands *trace.Demands, n *ir.Node, shape []sym.Expr) *ir.Node {
	for i, size := range n.Shape {
		demands.Add(size, ir.Stretches, shape[len(shape)-n.Rank()+i], "%v to broadcast to %v", n.Type, shapeText(shape))
	}
	return n.Broadcast(shape)
}

// shapeText puts off writing a shape until a message needs it.
type shapeText []sym.Expr

func (s shapeText) String() string { return sym.ShapeString(s) }

func commonShape(shapes ...[]sym.Expr) []sym.Expr {
	common := slices.Clone(slices.MaxFunc(shapes, func(a, b []sym.Expr) int { return cmp.Compare(len(a), len(b)) }))
	for _, shape := range shapes {
		for i, size := range shape {
			axis := len(common) - len(shape) + i
			common[axis] = size.Broadcast(common[axis])
		}
	}
	return common
}

func elementwise(op ir.Op, args ...*ir.Node) Value {
	shapes := make([][]sym.Expr, len(args))
	for i, n := range args {
		shapes[i] = n.Shape
	}
	var demands trace.Demands
	shape := commonShape(shapes...)
	for i, n := range args {
		args[i] = stretch(&demands, n, shape)
	}
	return finish(ir.Apply(op, args...), demands...)
}

func (x Value) binary(op ir.Op, y Operand) Value {
	x.mustSuit(op)
	return elementwise(op, x.node(), operand(y, x.DType()))
}

// Broadcast expands the values to their common shape.
func Broadcast(values ...Value) []Value {
	shapes := [][]sym.Expr{nil}
	for _, v := range values {
		shapes = append(shapes, v.node().Shape)
	}
	shape, out := dims(commonShape(shapes...)), make([]Value, len(values))
	for i, v := range values {
		out[i] = v.Expand(shape)
	}
	return out
}

// Where returns yes where the bool condition holds, and no elsewhere. One of the two must be a Value.
func Where(condition Value, yes, no Operand) Value {
	typed, ok := yes.(Value)
	if !ok {
		if typed, ok = no.(Value); !ok {
			Failf("one of the two choices must be a Value, to give the type")
		}
	}
	return elementwise(ir.Select, operand(condition, tensor.Bool), operand(yes, typed.DType()), operand(no, typed.DType()))
}

// Add returns x + y.
func (x Value) Add(y Operand) Value { return x.binary(ir.Add, y) }

// Sub returns x - y.
func (x Value) Sub(y Operand) Value { return x.binary(ir.Sub, y) }

// Mul returns x * y.
func (x Value) Mul(y Operand) Value { return x.binary(ir.Mul, y) }

// Div returns x / y. Integers round toward zero, and give 0 where y is 0.
func (x Value) Div(y Operand) Value { return x.binary(ir.Div, y) }

// Rem returns the remainder that has the sign of x.
func (x Value) Rem(y Operand) Value { return x.binary(ir.Rem, y) }

// Pow returns x to the power y.
func (x Value) Pow(y Operand) Value { return x.binary(ir.Pow, y) }

// Atan2 returns the angle whose tangent is x / y.
func (x Value) Atan2(y Operand) Value { return x.binary(ir.Atan2, y) }

// Max returns the larger of x and y, or NaN if either is.
func (x Value) Max(y Operand) Value { return x.binary(ir.Max, y) }

// Min returns the smaller of x and y, or NaN if either is.
func (x Value) Min(y Operand) Value { return x.binary(ir.Min, y) }

// And is logical for bools, and bitwise for integers.
func (x Value) And(y Operand) Value { return x.binary(ir.And, y) }

// Or is logical for bools, and bitwise for integers.
func (x Value) Or(y Operand) Value { return x.binary(ir.Or, y) }

// Xor is logical for bools, and bitwise for integers.
func (x Value) Xor(y Operand) Value { return x.binary(ir.Xor, y) }

// ShiftLeft returns x << y.
func (x Value) ShiftLeft(y Operand) Value { return x.binary(ir.Shl, y) }

// ShiftRight returns x >> y.
func (x Value) ShiftRight(y Operand) Value { return x.binary(ir.Shr, y) }

// Equal returns the bools x == y.
func (x Value) Equal(y Operand) Value { return x.binary(ir.Equal, y) }

// Less returns the bools x < y.
func (x Value) Less(y Operand) Value { return x.binary(ir.Less, y) }

// LessEqual returns the bools x <= y.
func (x Value) LessEqual(y Operand) Value { return x.binary(ir.LessEqual, y) }

// NotEqual returns the bools x != y.
func (x Value) NotEqual(y Operand) Value { return x.Equal(y).Not() }

// Greater returns the bools x > y.
func (x Value) Greater(y Operand) Value { return finish(operand(y, x.DType())).Less(x) }

// GreaterEqual returns the bools x >= y.
func (x Value) GreaterEqual(y Operand) Value { return finish(operand(y, x.DType())).LessEqual(x) }

// Clamp returns Min(Max(x, least), most).
func (x Value) Clamp(least, most Operand) Value { return x.Max(least).Min(most) }

// Mod returns the remainder that has the sign of y.
func (x Value) Mod(y Operand) Value {
	rest := x.Rem(y)
	return Where(rest.opposes(y), rest.Add(y), rest)
}

// FloorDiv returns x / y, rounded down.
func (x Value) FloorDiv(y Operand) Value {
	if x.DType().IsFloat() {
		return x.Sub(x.Mod(y)).Div(y).Round()
	}
	return x.Div(y).Sub(x.Rem(y).opposes(y).Cast(x.DType()))
}

// opposes returns the bools that say where x is not 0 and has the other sign than y.
func (x Value) opposes(y Operand) Value {
	negative := finish(operand(y, x.DType())).Less(0)
	return Where(negative, x.Greater(0), x.Less(0))
}
