package pt2

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// These are what the densities and quantiles of torch.distributions are made of.
var specialOperators = map[string]operator{
	"lgamma special_gammaln":              inFloat64(logGamma),
	"digamma special_digamma special_psi": inFloat64(digamma),
	"erfinv special_erfinv":               inFloat64(inverseErf),
	"special_ndtr":                        inFloat64(func(x frontend.Value) frontend.Value { return x.Div(math.Sqrt2).Erf().Add(1).Div(2) }),
	"special_ndtri":                       inFloat64(func(p frontend.Value) frontend.Value { return inverseErf(p.Mul(2).Sub(1)).Mul(math.Sqrt2) }),
	"special_xlog1py":                     func(c *call) any { return timesLogarithm(c.working(0), c.working(1), frontend.Value.Log1p) },
	"special_entr": unary(func(x frontend.Value) frontend.Value {
		return frontend.Where(x.Less(0), math.Inf(-1), timesLogarithm(x, x, frontend.Value.Log).Neg())
	}),
}

func inFloat64(f unaryFunc) operator { return func(c *call) any { return f(asFloat(c.at(0))) } }

// timesLogarithm takes 0 times the logarithm of any number to be 0.
func timesLogarithm(x, y frontend.Value, log unaryFunc) frontend.Value {
	return frontend.Where(x.Equal(0).And(y.Equal(y)), 0, x.Mul(log(y)))
}

// polynomial takes the coefficients from the constant one up.
func polynomial(x frontend.Value, coefficients ...float64) frontend.Value {
	sum := frontend.Full(x.DType(), coefficients[len(coefficients)-1])
	for _, c := range slices.Backward(coefficients[:len(coefficients)-1]) {
		sum = sum.Mul(x).Add(c)
	}
	return sum
}

// stirlingShift is how far an argument is moved up, to where five terms of Stirling's series give 13 digits.
const stirlingShift = 10

// reflected returns 1 - x in the place of each negative x, and the angle of the reflection formula.
func reflected(x frontend.Value) (positive, angle frontend.Value) {
	return frontend.Where(x.Less(0), x.Neg().Add(1), x), x.Sub(x.Round()).Mul(math.Pi)
}

func logGamma(x frontend.Value) frontend.Value {
	z, angle := reflected(x)
	shifted, ratio := z.Add(stirlingShift), frontend.Full(tensor.Float64, 1)
	for i := range stirlingShift { // each factor is divided by shifted, so that the product cannot overflow
		ratio = ratio.Mul(z.Add(i).Div(shifted))
	}
	series := polynomial(square(shifted).Reciprocal(), 1.0/12, -1.0/360, 1.0/1260, -1.0/1680, 1.0/1188).Div(shifted)
	y := z.Sub(0.5).Mul(shifted.Log()).Sub(shifted).Add(math.Log(2*math.Pi) / 2).Add(series).Sub(ratio.Abs().Log())
	y = frontend.Where(x.Less(0), angle.Sin().Abs().Div(math.Pi).Log().Add(y).Neg(), y)
	return frontend.Where(x.IsInf(), math.Inf(1), frontend.Where(x.Equal(1).Or(x.Equal(2)), 0, y))
}

func digamma(x frontend.Value) frontend.Value {
	z, angle := reflected(x)
	shifted := z.Add(stirlingShift)
	y := shifted.Log().Sub(shifted.Mul(2).Reciprocal()).Sub(polynomial(square(shifted).Reciprocal(), 0, 1.0/12, -1.0/120, 1.0/252, -1.0/240, 1.0/132))
	for i := range stirlingShift {
		y = y.Sub(z.Add(i).Reciprocal())
	}
	mirrored := frontend.Where(angle.Equal(0), math.NaN(), y.Sub(angle.Tan().Div(math.Pi).Reciprocal()))
	return frontend.Where(x.Less(0), mirrored, y)
}

// inverseErf starts from Winitzki's approximation, which has three digits. Each of Halley's steps triples them.
func inverseErf(p frontend.Value) frontend.Value {
	const a = 0.147
	logarithm := square(p).Neg().Log1p()
	middle := logarithm.Div(2).Add(2 / (math.Pi * a))
	x := square(middle).Sub(logarithm.Div(a)).Sqrt().Sub(middle).Relu().Sqrt().Mul(p.Sign())
	for range 2 {
		newton := x.Erf().Sub(p).Mul(square(x).Exp()).Mul(math.SqrtPi / 2)
		x = x.Sub(newton.Div(newton.Mul(x).Add(1)))
	}
	return frontend.Where(p.Abs().Equal(1), p.Mul(math.Inf(1)), x)
}
