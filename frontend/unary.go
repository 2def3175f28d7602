package frontend

import (
	"math"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func (x Value) unary(op ir.Op) Value {
	x.mustSuit(op)
	return finish(ir.Apply(op, x.node()))
}

func (x Value) mustSuit(op ir.Op) {
	if !op.Accepts(x.DType()) {
		Failf("%v does not take %v", op, x)
	}
}

func (x Value) rounded(op ir.Op) Value {
	if x.DType().IsInteger() {
		return x
	}
	return x.unary(op)
}

// inFloat32 runs a composition of ops on a 16-bit float in float32, so that it rounds only once.
func (x Value) inFloat32(compose func(Value) Value) Value {
	if ir.IsNarrow(x.DType()) {
		return compose(x.Cast(tensor.Float32)).Cast(x.DType())
	}
	return compose(x)
}

// Cast converts the elements, as [tensor.Tensor.Convert] does.
func (x Value) Cast(dtype tensor.DType) Value {
	if dtype.Size() == 0 {
		Failf("%v is not an element type", dtype)
	}
	return finish(x.node().Cast(dtype))
}

// Bitcast reads the elements' bits as another type of the same size.
func (x Value) Bitcast(dtype tensor.DType) Value {
	if dtype.Size() != x.DType().Size() {
		Failf("cannot read the bits of %v as %v: the sizes differ", x, dtype)
	}
	if dtype == tensor.Bool {
		return x.Cast(dtype)
	}
	return finish(ir.New(ir.Bitcast, ir.Type{DType: dtype, Shape: x.node().Shape}, ir.Attr{}, x.node()))
}

// Floor rounds down.
func (x Value) Floor() Value { return x.rounded(ir.Floor) }

// Ceil rounds up.
func (x Value) Ceil() Value { return x.rounded(ir.Ceil) }

// Round rounds to the nearest integer, and ties to even.
func (x Value) Round() Value { return x.rounded(ir.Round) }

// Sqrt returns the square root.
func (x Value) Sqrt() Value { return x.unary(ir.Sqrt) }

// Exp returns e to the power x.
func (x Value) Exp() Value { return x.unary(ir.Exp) }

// Expm1 returns Exp(x) - 1, accurately near 0.
func (x Value) Expm1() Value { return x.unary(ir.Expm1) }

// Log returns the natural logarithm.
func (x Value) Log() Value { return x.unary(ir.Log) }

// Log1p returns Log(1 + x), accurately near 0.
func (x Value) Log1p() Value { return x.unary(ir.Log1p) }

// Sin returns the sine.
func (x Value) Sin() Value { return x.unary(ir.Sin) }

// Cos returns the cosine.
func (x Value) Cos() Value { return x.unary(ir.Cos) }

// Tan returns the tangent.
func (x Value) Tan() Value { return x.unary(ir.Tan) }

// Asin returns the inverse sine.
func (x Value) Asin() Value { return x.unary(ir.Asin) }

// Acos returns the inverse cosine.
func (x Value) Acos() Value { return x.unary(ir.Acos) }

// Atan returns the inverse tangent.
func (x Value) Atan() Value { return x.unary(ir.Atan) }

// Sinh returns the hyperbolic sine.
func (x Value) Sinh() Value { return x.unary(ir.Sinh) }

// Cosh returns the hyperbolic cosine.
func (x Value) Cosh() Value { return x.unary(ir.Cosh) }

// Tanh returns the hyperbolic tangent.
func (x Value) Tanh() Value { return x.unary(ir.Tanh) }

// Asinh returns the inverse hyperbolic sine.
func (x Value) Asinh() Value { return x.unary(ir.Asinh) }

// Acosh returns the inverse hyperbolic cosine.
func (x Value) Acosh() Value { return x.unary(ir.Acosh) }

// Atanh returns the inverse hyperbolic tangent.
func (x Value) Atanh() Value { return x.unary(ir.Atanh) }

// Erf returns the error function.
func (x Value) Erf() Value { return x.unary(ir.Erf) }

// Sigmoid returns 1 / (1 + Exp(-x)).
func (x Value) Sigmoid() Value { return x.unary(ir.Sigmoid) }

// Gelu returns the exact Gaussian error linear unit.
func (x Value) Gelu() Value { return x.unary(ir.Gelu) }

// Neg returns -x.
func (x Value) Neg() Value { return x.unary(ir.Neg) }

// Abs returns the absolute value.
func (x Value) Abs() Value { return x.unary(ir.Abs) }

// Not negates bools, and flips the bits of integers.
func (x Value) Not() Value { return x.unary(ir.Not) }

// Trunc rounds toward zero.
func (x Value) Trunc() Value { return Where(x.Less(0), x.Ceil(), x.Floor()) }

// Sign returns -1, 0 or 1, and keeps NaN.
func (x Value) Sign() Value { return Where(x.Greater(0), 1, Where(x.Less(0), -1, x)) }

// Reciprocal returns 1 / x.
func (x Value) Reciprocal() Value { return Full(x.DType(), 1).Div(x) }

// Rsqrt returns 1 / Sqrt(x).
func (x Value) Rsqrt() Value {
	return x.inFloat32(func(x Value) Value { return x.Sqrt().Reciprocal() })
}

// IsNaN returns bools that say which elements are NaN.
func (x Value) IsNaN() Value { return x.NotEqual(x) }

// IsInf returns bools that say which elements are infinite.
func (x Value) IsInf() Value {
	if !x.DType().IsFloat() {
		return Full(tensor.Bool, false, x.Shape())
	}
	return x.Abs().Equal(math.Inf(1))
}

// Relu returns Max(x, 0).
func (x Value) Relu() Value { return x.Max(0) }

// LeakyRelu multiplies the negative elements by slope.
func (x Value) LeakyRelu(slope Operand) Value { return Where(x.Less(0), x.Mul(slope), x) }

// Silu returns x * Sigmoid(x).
func (x Value) Silu() Value { return x.inFloat32(func(x Value) Value { return x.Mul(x.Sigmoid()) }) }

// Softplus returns Log(1 + Exp(x)), without overflow.
func (x Value) Softplus() Value {
	return x.inFloat32(func(x Value) Value { return x.Relu().Add(x.Abs().Neg().Exp().Log1p()) })
}

// GeluTanh returns the approximation of Gelu that uses Tanh.
func (x Value) GeluTanh() Value {
	return x.inFloat32(func(x Value) Value {
		inner := x.Mul(x).Mul(x).Mul(0.044715).Add(x).Mul(math.Sqrt(2 / math.Pi))
		return x.Mul(0.5).Mul(inner.Tanh().Add(1))
	})
}
