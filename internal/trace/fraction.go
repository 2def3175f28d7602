package trace

import (
	"math"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A fraction is an element in terms of sizes. Exporters compute shapes in floats too, as in
// floor(height * 0.5), so there is a denominator. It is a power of two, and 1 for an integer or bool.
//
// A fraction stands for a float only while the float's type holds it exactly. From the first step
// that may round, real follows the float's own arithmetic.
type fraction struct {
	num sym.Expr
	// den is 0 once rounded, except in a quotient of two integers, which is rounded too little to
	// cross an integer: num/den still has its floor and its ceiling.
	den     int64
	rounded bool
	real    sym.Real
}

const maxDenominator = 1 << 12

func whole(e sym.Expr) fraction { return fraction{num: e, den: 1} }

// fractionsOf returns the elements of t, or nil if one of them is not finite.
func fractionsOf(t *tensor.Tensor) []fraction {
	out := make([]fraction, t.Len())
	if !t.DType().IsFloat() {
		wide, _ := t.Convert(tensor.Int64)
		values, _ := tensor.Data[int64](wide)
		for i, n := range values {
			out[i] = whole(sym.Int(n))
		}
		return out
	}
	wide, _ := t.Convert(tensor.Float64)
	values, _ := tensor.Data[float64](wide)
	for i, x := range values {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return nil
		}
		out[i] = fraction{rounded: true, real: sym.RealOf(x)}
		for den := 1.0; den <= maxDenominator && out[i].rounded && math.Abs(x) < 1<<31; den *= 2 {
			if num := x * den; num == math.Floor(num) {
				out[i] = fraction{num: sym.Int(int64(num)), den: int64(den)}
			}
		}
	}
	return out
}

func (f fraction) floor() sym.Expr { return f.num.Div(sym.Int(f.den)) }
func (f fraction) ceil() sym.Expr  { return f.num.CeilDiv(sym.Int(f.den)) }

// truncDiv divides toward zero.
func truncDiv(a, b sym.Expr) sym.Expr {
	sign := func(e sym.Expr) sym.Expr { return sym.One.Sub(e.Less(sym.Zero).Mul(sym.Int(2))) }
	return a.Max(a.Neg()).Div(b.Max(b.Neg())).Mul(sign(a)).Mul(sign(b))
}

// applyExactly evaluates an elementwise op as if nothing rounded.
func applyExactly(op ir.Op, result tensor.DType, x, y, z fraction) (fraction, bool) {
	den := x.den * y.den
	if den > maxDenominator*maxDenominator || sym.TooComplex(x.num, y.num) || sym.TooComplex(x.num, z.num) {
		return fraction{}, false
	}
	a, b := x.num.Mul(sym.Int(y.den)), y.num.Mul(sym.Int(x.den)) // over the common denominator
	constant, isConstant := y.num.Const()
	switch logical, float := result == tensor.Bool, result.IsFloat(); {
	case op == ir.Add:
		return fraction{num: a.Add(b), den: den}, true
	case op == ir.Sub:
		return fraction{num: a.Sub(b), den: den}, true
	case op == ir.Mul, op == ir.And && logical:
		return fraction{num: x.num.Mul(y.num), den: den}, true
	case op == ir.Max, op == ir.Or && logical:
		return fraction{num: a.Max(b), den: den}, true
	case op == ir.Min:
		return fraction{num: a.Min(b), den: den}, true
	case op == ir.Neg:
		return fraction{num: x.num.Neg(), den: x.den}, true
	case op == ir.Abs:
		return fraction{num: x.num.Max(x.num.Neg()), den: x.den}, true
	case op == ir.Div && !float:
		return whole(truncDiv(a, b)), true
	case op == ir.Div && isConstant && constant > 0 && constant <= 1<<24:
		return fraction{num: a, den: constant * x.den, rounded: constant&(constant-1) != 0}, true
	case op == ir.Div && b.AtLeast(sym.One):
		quotient, exact := a.DivExact(b)
		return whole(quotient), exact
	case op == ir.Rem && a.AtLeast(sym.Zero) && b.AtLeast(sym.Zero):
		return fraction{num: a.Mod(b), den: den}, true
	case op == ir.Rem:
		return fraction{num: a.Sub(b.Mul(truncDiv(a, b))), den: den}, true
	case op == ir.Pow && constant == 2 && isConstant && y.den == 1:
		return applyExactly(ir.Mul, result, x, x, x)
	case op == ir.Floor:
		return whole(x.floor()), true
	case op == ir.Round && x.den == 1:
		return x, true
	case op == ir.Ceil:
		return whole(x.ceil()), true
	case op == ir.Equal:
		return whole(a.Equals(b)), true
	case op == ir.Less:
		return whole(a.Less(b)), true
	case op == ir.LessEqual:
		return whole(sym.One.Sub(b.Less(a))), true
	case op == ir.Not && logical:
		return whole(sym.One.Sub(a)), true
	case op == ir.Xor && logical:
		return whole(sym.One.Sub(a.Equals(b))), true
	case op == ir.Select:
		return fraction{num: sym.Select(x.num, y.num.Mul(sym.Int(z.den)), z.num.Mul(sym.Int(y.den))), den: y.den * z.den}, true
	case op == ir.Cast && logical:
		return whole(sym.One.Sub(x.num.Equals(sym.Zero))), true
	case op == ir.Cast && float:
		return x, true
	case op == ir.Cast && x.den == 1:
		return x, result == tensor.Int64 || result == tensor.Int32
	case op == ir.Cast:
		return whole(truncDiv(x.num, sym.Int(x.den))), result == tensor.Int64 || result == tensor.Int32
	}
	return fraction{}, false
}
