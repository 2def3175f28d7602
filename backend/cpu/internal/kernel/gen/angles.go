package main

import "math"

// sine returns sin(x + quarters * pi/2). An x too large for three terms of pi/2 to reduce comes back
// as it is, for package kernel to find. The polynomials here are Taylor's.
func sine(quarters uint32) func(value) value {
	const (
		far    = 1e5
		first  = float32(math.Pi / 2)
		second = float32(math.Pi/2 - 0x1.921fb6p0)
		third  = -1.7151245e-15
	)
	return func(x value) value {
		n := rounding(0)(mul(x, constant(2/math.Pi)))
		r := fma(n, constant(-third), fma(n, constant(-second), fma(n, constant(-first), x)))
		square, quadrant := mul(r, r), addInt(toInt(n), bits(quarters))
		odd := fma(mul(r, square), polynomial(square, -1.0/6, 1.0/120, -1.0/5040, 1.0/362880), r)
		even := polynomial(square, 1, -1.0/2, 1.0/24, -1.0/720, 1.0/40320, -1.0/3628800)
		y := choose(toFloat(and(quadrant, bits(1))), equal, zeros(1), odd, even)
		y = choose(abs(x), less, constant(far), xor(y, and(shiftLeft(quadrant, 30), bits(signBit))), x)
		if quarters == 0 {
			return choose(x, equal, zeros(1), x, y)
		}
		return y
	}
}

// atan2 works on the ratio of the smaller magnitude to the larger, turned by pi/4 if it is beyond tan(pi/8).
func atan2(y, x value) value {
	a, b := abs(y), abs(x)
	t := div(smaller(a, b), larger(a, b))
	t = choose(a, equal, b, choose(a, equal, zeros(1), a, constant(1)), t)
	base := choose(t, less, constant(math.Sqrt2-1), zeros(1), constant(math.Pi/4))
	t = choose(t, less, constant(math.Sqrt2-1), t, div(sub(t, constant(1)), add(t, constant(1))))
	square := mul(t, t)
	angle := add(base, fma(mul(t, square), polynomial(square, -1.0/3, 1.0/5, -1.0/7, 1.0/9, -1.0/11, 1.0/13, -1.0/15, 1.0/17), t))
	angle = choose(b, less, a, sub(constant(math.Pi/2), angle), angle)
	angle = choose(withSignOf(x, constant(1)), less, zeros(1), sub(constant(math.Pi), angle), angle)
	return choose(x, unordered, y, add(x, y), withSignOf(y, angle))
}

func atan(x value) value { return atan2(x, constant(1)) }
