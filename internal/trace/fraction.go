package trace

import (
	"math"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A fraction is an element in terms of sizes. Exporters compute shapes in floats too, as in
// floor(height * 0.5), so there is a denominator. It is positive, and 1 for an integer or bool.
type fraction struct {
	num sym.Expr
	den int64
}

const maxDenominator = 1 << 12

func whole(e sym.Expr) fraction { return fraction{e, 1} }

// fractionsOf returns the elements of t, or nil if one of them is no simple fraction.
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
		for den := 1.0; out[i].den == 0; den++ {
			if den > maxDenominator || !(math.Abs(x) < 1<<31) {
				return nil
			}
			if num := math.Round(x * den); num/den == x || t.DType() == tensor.Float32 && float32(num/den) == float32(x) {
				out[i] = fraction{sym.Int(int64(num)), int64(den)}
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

// apply evaluates an elementwise op, whose unused operands repeat the used ones.
func apply(op ir.Op, result tensor.DType, x, y, z fraction) (fraction, bool) {
	den := x.den * y.den
	if den > maxDenominator*maxDenominator || sym.TooComplex(x.num, y.num) || sym.TooComplex(x.num, z.num) {
		return fraction{}, false
	}
	a, b := x.num.Mul(sym.Int(y.den)), y.num.Mul(sym.Int(x.den)) // over the common denominator
	constant, isConstant := y.num.Const()
	switch logical, float := result == tensor.Bool, result.IsFloat(); {
	case op == ir.Add:
		return fraction{a.Add(b), den}, true
	case op == ir.Sub:
		return fraction{a.Sub(b), den}, true
	case op == ir.Mul, op == ir.And && logical:
		return fraction{x.num.Mul(y.num), den}, true
	case op == ir.Max, op == ir.Or && logical:
		return fraction{a.Max(b), den}, true
	case op == ir.Min:
		return fraction{a.Min(b), den}, true
	case op == ir.Neg:
		return fraction{x.num.Neg(), x.den}, true
	case op == ir.Abs:
		return fraction{x.num.Max(x.num.Neg()), x.den}, true
	case op == ir.Div && !float:
		return whole(truncDiv(a, b)), true
	case op == ir.Div && isConstant && constant > 0 && constant <= 1<<24:
		return fraction{a, constant * x.den}, true
	case op == ir.Rem && a.AtLeast(sym.Zero) && b.AtLeast(sym.Zero):
		return fraction{a.Mod(b), den}, true
	case op == ir.Rem:
		return fraction{a.Sub(b.Mul(truncDiv(a, b))), den}, true
	case op == ir.Pow && constant == 2 && isConstant && y.den == 1:
		return apply(ir.Mul, result, x, x, x)
	case op == ir.Floor:
		return whole(x.floor()), true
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
		return fraction{sym.Select(x.num, y.num.Mul(sym.Int(z.den)), z.num.Mul(sym.Int(y.den))), y.den * z.den}, true
	case op == ir.Cast && logical:
		return whole(sym.One.Sub(x.num.Equals(sym.Zero))), true
	case op == ir.Cast && float:
		return x, !ir.IsNarrow(result)
	case op == ir.Cast && x.den == 1:
		return x, result == tensor.Int64 || result == tensor.Int32
	case op == ir.Cast:
		return whole(truncDiv(x.num, sym.Int(x.den))), result == tensor.Int64 || result == tensor.Int32
	}
	return fraction{}, false
}
