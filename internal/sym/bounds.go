package sym

import "math/bits"

// infinity is where bounds saturate: a bound of this magnitude says nothing.
const infinity = 1 << 61

type interval struct{ lo, hi int64 }

// Bounds returns limits that hold for e wherever its symbols are in range. They need not be tight.
func (e Expr) Bounds() (lo, hi int64) {
	b := e.interval()
	return b.lo, b.hi
}

// UpperBound returns the second of e's Bounds.
func (e Expr) UpperBound() int64 { return e.interval().hi }

func (e Expr) interval() interval {
	if e.poly == nil {
		return interval{e.constant, e.constant}
	}
	return e.poly.bounds.add(interval{saturate(e.constant), saturate(e.constant)})
}

func saturate(n int64) int64 { return max(-infinity, min(infinity, n)) }

func (i interval) add(j interval) interval {
	sum := interval{saturate(i.lo + j.lo), saturate(i.hi + j.hi)}
	if min(i.lo, j.lo) <= -infinity {
		sum.lo = -infinity
	}
	if max(i.hi, j.hi) >= infinity {
		sum.hi = infinity
	}
	return sum
}

func (i interval) mul(j interval) interval {
	a, b, c, d := times(i.lo, j.lo), times(i.lo, j.hi), times(i.hi, j.lo), times(i.hi, j.hi)
	return interval{min(a, b, c, d), max(a, b, c, d)}
}

func times(a, b int64) int64 {
	a, b = saturate(a), saturate(b)
	hi, lo := bits.Mul64(uint64(abs(a)), uint64(abs(b)))
	switch {
	case hi == 0 && lo < infinity:
		return a * b
	case (a < 0) != (b < 0):
		return -infinity
	}
	return infinity
}

func abs(n int64) int64 { return max(n, -n) }

func termBounds(terms []term) interval {
	var sum interval
	for _, t := range terms {
		product := interval{t.coef, t.coef}
		for _, a := range t.atoms {
			product = product.mul(a.bounds)
		}
		sum = sum.add(product)
	}
	return sum
}

func atomBounds(k kind, x, y Expr) interval {
	a, b := x.interval(), y.interval()
	switch {
	case k == kindMin:
		return interval{min(a.lo, b.lo), min(a.hi, b.hi)}
	case k == kindBroadcast && min(a.lo, b.lo) < 1:
		return interval{min(a.lo, b.lo), max(a.hi, b.hi)}
	case k == kindMax || k == kindBroadcast:
		return interval{max(a.lo, b.lo), max(a.hi, b.hi)}
	case b.lo < 0:
		return interval{-infinity, infinity}
	case k == kindMod && a.lo >= 0:
		return interval{0, max(0, min(a.hi, belowFinite(b.hi)))}
	case k == kindMod:
		return interval{0, max(0, belowFinite(b.hi))}
	}
	least, most := max(b.lo, 1), max(b.hi, 1)
	q := interval{min(floorDiv(a.lo, least), floorDiv(a.lo, most)), max(floorDiv(a.hi, least), floorDiv(a.hi, most))}
	if a.lo <= -infinity {
		q.lo = -infinity
	}
	if a.hi >= infinity {
		q.hi = infinity
	}
	if b.hi >= infinity {
		q = interval{min(q.lo, 0), max(q.hi, -1)}
	}
	return q
}

func belowFinite(n int64) int64 {
	if n >= infinity {
		return n
	}
	return n - 1
}

// AtLeast reports whether e >= f can be proved for every value in range.
func (e Expr) AtLeast(f Expr) bool {
	a, b := e.interval(), f.interval()
	if a.lo >= b.hi && a.lo > -infinity && b.hi < infinity || e == f {
		return true
	}
	if abs(saturate(e.constant)) == infinity || abs(saturate(f.constant)) == infinity {
		return a.lo >= b.hi && (e.poly == nil || f.poly == nil) // the difference could overflow
	}
	return nonNegative(e.Sub(f), 4)
}

// nonNegative tries intervals, and then opens one atom: intervals alone cannot see that
// n - min(n, 32) or n - n/2 is never negative.
func nonNegative(e Expr, depth int) bool {
	if b := e.interval(); b.lo >= 0 || b.hi < 0 || depth == 0 {
		return b.lo >= 0
	}
	for _, t := range e.poly.terms {
		a := t.atoms[0]
		if len(t.atoms) != 1 || a.kind == kindSymbol || a.kind == kindMod || a.kind >= kindBroadcast || abs(t.coef) > 1<<20 {
			continue
		}
		coef := Int(t.coef)
		rest := e.Sub(fromAtom(a).Mul(coef))
		if a.kind == kindDiv {
			k, ok := a.b.Const()
			if !ok || k > 1<<20 {
				continue
			}
			worst := a.a
			if t.coef > 0 {
				worst = worst.Sub(Int(k - 1))
			}
			return nonNegative(rest.Mul(a.b).Add(worst.Mul(coef)).Add(Int(k-1)), depth-1)
		}
		first := nonNegative(rest.Add(a.a.Mul(coef)), depth-1)
		if eitherWillDo := (a.kind == kindMax) == (t.coef > 0); first == eitherWillDo {
			return first
		}
		return nonNegative(rest.Add(a.b.Mul(coef)), depth-1)
	}
	return false
}
