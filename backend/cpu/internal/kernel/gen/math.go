package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// Each polynomial here is the minimax fit, in float32 coefficients, to the function and on the
// interval that its comment gives. Every function passes NaN through.

const signBit = 1 << 31

func abs(x value) value { return and(x, bits(signBit-1)) }
func neg(x value) value { return xor(x, bits(signBit)) }

func withSignOf(x, magnitude value) value { return or(magnitude, and(x, bits(signBit))) }

// rounding takes the mode: 0 for nearest even, 1 for down and 2 for up.
var rounding = func(mode operand.U8) func(value) value {
	return func(x value) value {
		out := newValue(len(x))
		for i, r := range out {
			if isa == avx512 {
				build.VRNDSCALEPS(mode, x[i], r)
			} else {
				build.VROUNDPS(mode, x[i], r)
			}
		}
		return out
	}
}

// maximum and minimum order the zeros by sign, and let NaN win, as Go's max and min do.
func maximum(a, b value) value {
	return choose(a, unordered, b, add(a, b), and(larger(a, b), larger(b, a)))
}
func minimum(a, b value) value {
	return choose(a, unordered, b, add(a, b), or(smaller(a, b), smaller(b, a)))
}

// ln2High has so few bits that its product with an exponent is exact.
const ln2High = 0.693359375

// octaves returns the integer nearest to x / ln 2.
func octaves(x value) value {
	const rounder = 3 << 22
	return sub(fma(x, constant(math.Log2E), constant(rounder)), constant(rounder))
}

// expReduced is exp(r) for |r| <= ln 2 / 2.
func expReduced(r value) value {
	return polynomial(r, 1, 1, 0.49999994, 0.16666521, 0.04166828, 0.0083686905, 0.0013819512)
}

// scale returns x * 2^n, which may overflow or be subnormal.
func scale(x, n value) value {
	if isa == avx512 {
		return instruction(build.VSCALEFPS).of(x, n)
	}
	// 2^n itself may be out of range, but its halves are not.
	whole := toInt(n)
	half := shiftRight(whole, 1)
	power := func(exponent value) value { return shiftLeft(addInt(exponent, bits(127)), 23) }
	return mul(mul(x, power(half)), power(subInt(whole, half)))
}

// expBounded is exp for an x within the bounds that exp applies.
func expBounded(x value) value {
	n := octaves(x)
	r := fma(n, constant(ln2High-math.Ln2), fma(n, constant(-ln2High), x))
	return scale(expReduced(r), n)
}

func exp(x value) value { return expBounded(smaller(constant(89), larger(constant(-105), x))) }

func sigmoid(x value) value {
	e := expBounded(larger(constant(-105), or(x, bits(signBit))))
	return div(choose(x, less, zeros(1), e, constant(1)), add(e, constant(1)))
}

func tanh(x value) value {
	a := smaller(constant(10), abs(x))
	far := sub(constant(1), div(constant(2), add(expBounded(add(a, a)), constant(1))))
	// (tanh(a)/a - 1) / s, where s = a² and a <= 0.625
	s := mul(a, a)
	near := fma(mul(polynomial(s, -0.33333284, 0.13331486, -0.053743172, 0.020649709, -0.005716203), s), a, a)
	return withSignOf(x, choose(a, less, constant(0.625), near, far))
}

func erf(x value) value {
	a := smaller(constant(4), abs(x))
	// log erfc(a), in powers of a - 1, for 1 <= a <= 4
	logTail := polynomial(sub(larger(constant(1), a), constant(1)),
		-1.8496056, -2.638963, -0.8431687, -0.041279294, 0.0094845295, -0.0015061275, 9.6969874e-05)
	far := sub(constant(1), expBounded(logTail))
	// erf(a)/a - 1, in powers of a², for a <= 1
	near := polynomial(mul(a, a), 0.12837917, -0.3761263, 0.11283618, -0.026855126, 0.005190734, -0.00080307614, 7.920368e-05)
	return withSignOf(x, choose(a, less, constant(1), fma(near, a, a), far))
}

// gelu works from the tail of the normal distribution, since 1 + erf cancels for negative x.
func gelu(x value) value {
	a := smaller(constant(14.5), abs(x))
	// tail(a) exp(a²/2) / t, in powers of t - 1/2, where t = 3 / (3 + a) and a <= 14.5
	t := div(constant(3), add(a, constant(3)))
	ratio := mul(t, polynomial(sub(t, constant(0.5)),
		0.2430279, 0.33955485, 0.30669206, 0.12601566, -0.055885956, -0.0738346, 0.022893783, 0.03840094, -0.022472579))
	// The exponent -a²/2 is large, so it is never rounded before it has been reduced.
	half := mul(a, constant(-0.5))
	n := octaves(mul(half, a))
	r := fma(n, constant(ln2High-math.Ln2), fma(half, a, mul(n, constant(-ln2High))))
	shortfall := scale(mul(expReduced(r), mul(ratio, a)), n)
	return sub(mul(x, choose(x, less, zeros(1), zeros(1), constant(1))), shortfall)
}

// softmaxWeight is exp for an x that is not positive. Weights too small to change a sum that holds a 1
// become 0, since subnormals are slow.
func softmaxWeight(x value) value {
	const negligible = -87
	return choose(x, less, constant(negligible), zeros(1), expBounded(larger(constant(negligible), x)))
}
