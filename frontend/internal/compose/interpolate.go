package compose

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A Filter says how a value is read between elements.
type Filter int

// The filters.
const (
	Nearest Filter = iota
	Linear
	Cubic
)

// DefaultCubic is the coefficient of the cubic filter that PyTorch and ONNX use unless told otherwise.
const DefaultCubic = -0.75

// reach is how many elements the filter reads on each side.
func (f Filter) reach() int { return int(f) }

// weight is the filter's kernel at a distance of at most its reach.
func (f Filter) weight(distance value, a float64) value {
	if f == Linear {
		return distance.Neg().Add(1)
	}
	near := distance.Mul(a + 2).Sub(a + 3).Mul(distance).Mul(distance).Add(1)
	far := distance.Sub(5).Mul(distance).Add(8).Mul(distance).Sub(4).Mul(a)
	return frontend.Where(distance.LessEqual(1), near, far)
}

// A tap is one of the elements that a filter reads. Its position is a whole number in a float
// type, and may be outside the axis.
type tap struct{ position, weight value }

func (f Filter) taps(position value, a float64) []tap {
	if f == Nearest {
		return []tap{{position.Round(), frontend.Full(position.DType(), 1)}}
	}
	var taps []tap
	for offset := 1 - f.reach(); offset <= f.reach(); offset++ {
		whole := position.Floor().Add(offset)
		taps = append(taps, tap{whole, f.weight(whole.Sub(position).Abs(), a)})
	}
	return taps
}

// index returns the nearest position that is inside an axis.
func (t tap) index(size dim) value { return t.position.Cast(tensor.Int64).Clamp(0, size.Sub(1)) }

// inside returns the bools that say where t is inside an axis.
func (t tap) inside(size dim) value { return within(t.position, 0, size.Sub(1)) }

func within(x value, least, most frontend.Operand) value {
	return x.GreaterEqual(least).And(x.LessEqual(most))
}

// accumulate returns total + term, where the zero Value is an empty sum.
func accumulate(total, term value) value {
	if total.IsZero() {
		return term
	}
	return total.Add(term)
}
