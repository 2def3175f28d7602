package main

import (
	"math"
)

func infinity() value { return constant(float32(math.Inf(1))) }

// logParts returns the logarithm of a positive, finite x as a sum of two terms, which is good to
// about 28 bits. It is 2 atanh(s) + e ln 2, where x = m 2^e, m is near 1, and s = (m - 1) / (m + 1).
func logParts(x value) (high, low value) {
	const rootOfHalf, leastNormal = 0x3f3504f3, 0x1p-126
	e := choose(x, less, constant(leastNormal), constant(-23), zeros(1))
	x = choose(x, less, constant(leastNormal), mul(x, constant(1<<23)), x)
	whole := shiftRight(subInt(x, bits(rootOfHalf)), 23)
	m := subInt(x, shiftLeft(whole, 23))
	e = add(e, toFloat(whole))

	above, below := add(m, constant(1)), sub(m, constant(1))
	inverse := div(constant(1), above)
	s := mul(below, inverse)
	// What s lacks: the remainder of the division, less the share of what m + 1 lost in rounding.
	lack := mul(fma(s, sub(sub(above, constant(1)), m), fma(neg(s), above, below)), inverse)
	square := mul(s, s)
	low = mul(mul(s, square), polynomial(square, 2.0/3, 2.0/5, 2.0/7, 2.0/9, 2.0/11))
	low = fma(fma(lack, square, lack), constant(2), fma(e, constant(math.Ln2-ln2High), low))
	s, e = add(s, s), mul(e, constant(ln2High))
	high = add(e, s)
	return high, add(add(sub(e, high), s), low)
}

// withLogLimits returns y where x is positive and finite, and elsewhere the logarithm of x.
func withLogLimits(x, y value) value {
	y = choose(x, less, infinity(), y, x)
	y = choose(x, equal, zeros(1), neg(infinity()), y)
	return choose(x, less, zeros(1), constant(float32(math.NaN())), y)
}

func logarithm(x value) value { return withLogLimits(x, add(logParts(x))) }

// log1p makes up for the rounding of 1 + x.
func log1p(x value) value {
	sum := add(x, constant(1))
	high, low := logParts(sum)
	y := add(high, add(low, div(sub(x, sub(sum, constant(1))), sum)))
	return choose(x, equal, zeros(1), x, withLogLimits(sum, y))
}

func expm1(x value) value {
	const far = 20 // from here on the 1 is lost in rounding, or all else is
	bounded := smaller(constant(89), larger(constant(-far), x))
	n := octaves(bounded)
	r := fma(n, constant(ln2High-math.Ln2), fma(n, constant(-ln2High), bounded))
	p := fma(mul(r, r), polynomial(r, 1.0/2, 1.0/6, 1.0/24, 1.0/120, 1.0/720, 1.0/5040, 1.0/40320), r)
	power := scale(constant(1), n)
	y := choose(constant(far), less, x, scale(add(p, constant(1)), n), fma(p, power, sub(power, constant(1))))
	return choose(x, equal, zeros(1), x, y)
}

// pow has the special cases of package math.
func pow(x, y value) value {
	const far = 128 // an exponent whose result is out of range
	a := abs(x)
	high, low := logParts(a)
	sum := add(high, low)
	low = sub(low, sub(sum, high))
	sum = withLogLimits(a, sum)
	t := mul(y, sum)
	rest := choose(abs(t), less, constant(far), fma(y, low, fma(y, sum, neg(t))), zeros(1))
	t = smaller(constant(far), larger(constant(-far), t))
	n := octaves(t)
	result := scale(expReduced(add(fma(n, constant(ln2High-math.Ln2), fma(n, constant(-ln2High), t)), rest)), n)

	nearest, half := rounding(0), mul(y, constant(0.5))
	result = choose(a, equal, constant(1), choose(y, unordered, y, y, constant(1)), result)
	signed := choose(half, equal, nearest(half), result, withSignOf(x, result))
	fractional := choose(x, less, zeros(1), choose(a, equal, infinity(), result, constant(float32(math.NaN()))), result)
	result = choose(y, equal, nearest(y), signed, fractional)
	return choose(x, equal, constant(1), x, choose(y, equal, zeros(1), constant(1), result))
}
