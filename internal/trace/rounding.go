package trace

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// apply evaluates an elementwise op, whose unused operands repeat the used ones.
func apply(op ir.Op, result tensor.DType, x, y, z fraction) (fraction, bool) {
	if ir.IsNarrow(result) {
		return fraction{}, false
	}
	if !x.rounded && !y.rounded && !z.rounded {
		if f, ok := applyExactly(op, result, x, y, z); ok && f.fits(result) {
			if f.num = abbreviated(f.num); f.rounded {
				f.real = roundedTo(result, x.asReal().Div(y.asReal())).real
			}
			return f, true
		}
	}
	f, ok := applyRounding(op, result, x, y, z)
	f.num = abbreviated(f.num)
	return f, ok && f.real.Weight() <= sym.MaxWeight/16
}

// fits reports whether a type holds f's numerator exactly, over the whole range.
func (f fraction) fits(dtype tensor.DType) bool {
	limit := map[tensor.DType]int64{tensor.Float32: 1 << 24, tensor.Float64: 1 << 53}[dtype]
	lo, hi := f.num.Bounds()
	return limit == 0 || -limit <= lo && hi <= limit
}

func (f fraction) asReal() sym.Real {
	switch {
	case f.rounded:
		return f.real
	case f.den == 1:
		return f.num.Real()
	}
	return f.num.Real().Div(sym.RealOf(float64(f.den)))
}

func roundedTo(dtype tensor.DType, x sym.Real) fraction {
	if dtype == tensor.Float32 {
		x = x.Single()
	}
	return fraction{rounded: true, real: x}
}

// applyRounding evaluates an elementwise op on floats as the device would.
func applyRounding(op ir.Op, result tensor.DType, x, y, z fraction) (fraction, bool) {
	a, b := x.asReal(), y.asReal()
	less := func(a, b sym.Real) sym.Expr { return a.Add(b.Neg()).Floor().Less(sym.Zero) }
	floor, ceil := a.Floor(), a.Neg().Floor().Neg()
	if x.den != 0 {
		floor, ceil = x.floor(), x.ceil()
	}
	exponent, constant := b.Const()
	switch {
	case op == ir.Equal:
		return whole(sym.One.Sub(less(a, b)).Sub(less(b, a))), true
	case op == ir.Less:
		return whole(less(a, b)), true
	case op == ir.LessEqual:
		return whole(sym.One.Sub(less(b, a))), true
	case op == ir.Cast && (result == tensor.Int64 || result == tensor.Int32):
		return whole(floor.Max(sym.Zero).Add(ceil.Min(sym.Zero))), true
	case !result.IsFloat():
		return fraction{}, false
	case op == ir.Floor:
		return whole(floor), true
	case op == ir.Ceil:
		return whole(ceil), true
	case op == ir.Select && x.num.IsConst():
		return [...]fraction{z, y}[x.num.Typical()], true
	case op == ir.Pow && constant && exponent == 2:
		return roundedTo(result, a.Mul(a)), true
	case op == ir.Pow && constant && exponent == 0.5:
		return roundedTo(result, a.Sqrt()), true
	}
	if form := realForms[op]; form != nil {
		return roundedTo(result, form(a, b)), true
	}
	return fraction{}, false
}

var realForms = map[ir.Op]func(a, b sym.Real) sym.Real{
	ir.Add:   sym.Real.Add,
	ir.Mul:   sym.Real.Mul,
	ir.Div:   sym.Real.Div,
	ir.Max:   sym.Real.Max,
	ir.Sub:   func(a, b sym.Real) sym.Real { return a.Add(b.Neg()) },
	ir.Min:   func(a, b sym.Real) sym.Real { return a.Neg().Max(b.Neg()).Neg() },
	ir.Neg:   func(a, _ sym.Real) sym.Real { return a.Neg() },
	ir.Abs:   func(a, _ sym.Real) sym.Real { return a.Max(a.Neg()) },
	ir.Sqrt:  func(a, _ sym.Real) sym.Real { return a.Sqrt() },
	ir.Round: func(a, _ sym.Real) sym.Real { return a.Round() },
	ir.Cast:  func(a, _ sym.Real) sym.Real { return a },
}
