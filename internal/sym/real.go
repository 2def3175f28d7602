package sym

import "math"

// A Real is a float64 that is computed from sizes. Models do that, as in int(length * 0.7), and
// the size that comes of it depends on how each step rounds, so no polynomial can stand for it.
// The zero Real is 0.
type Real struct{ bits Expr } // a constant, or one atom whose value is the bits of the float

// RealOf returns a constant.
func RealOf(x float64) Real { return Real{Int(int64(math.Float64bits(x)))} }

// Real converts a size.
func (e Expr) Real() Real { return Real{realAtom(kindReal, e, Zero)} }

// Const returns x's value if it is a constant.
func (x Real) Const() (float64, bool) { return asFloat(x.bits.constant), x.bits.IsConst() }

// Weight is the number of operations that evaluating x takes.
func (x Real) Weight() int { return x.bits.Weight() }

// Add returns x + y.
func (x Real) Add(y Real) Real { return Real{realAtom(kindSum, x.bits, y.bits)} }

// Mul returns x * y.
func (x Real) Mul(y Real) Real { return Real{realAtom(kindProduct, x.bits, y.bits)} }

// Div returns x / y.
func (x Real) Div(y Real) Real { return Real{realAtom(kindQuotient, x.bits, y.bits)} }

// Max returns the larger of x and y.
func (x Real) Max(y Real) Real { return Real{realAtom(kindLarger, x.bits, y.bits)} }

// Neg returns -x.
func (x Real) Neg() Real { return x.Mul(RealOf(-1)) }

// Sqrt returns the square root.
func (x Real) Sqrt() Real { return Real{realAtom(kindRoot, x.bits, Zero)} }

// Single rounds to float32. After any one operation here, that gives what float32 arithmetic does.
func (x Real) Single() Real { return Real{realAtom(kindSingle, x.bits, Zero)} }

// Round rounds to the nearest integer, and ties to even.
func (x Real) Round() Real { return Real{realAtom(kindRound, x.bits, Zero)} }

// Floor rounds down to a size, which stays within Unbounded. NaN gives 0.
func (x Real) Floor() Expr { return realAtom(kindFloor, x.bits, Zero) }

// realForms holds the operations from floats to a float. Each is monotonic in each operand,
// wherever it is finite.
var realForms = [...]func(x, y float64) float64{
	kindSum:      func(x, y float64) float64 { return x + y },
	kindProduct:  func(x, y float64) float64 { return x * y },
	kindQuotient: func(x, y float64) float64 { return x / y },
	kindLarger:   func(x, y float64) float64 { return max(x, y) },
	kindRoot:     func(x, _ float64) float64 { return math.Sqrt(x) },
	kindSingle:   func(x, _ float64) float64 { return float64(float32(x)) },
	kindRound:    func(x, _ float64) float64 { return math.RoundToEven(x) },
}

func (k kind) isUnary() bool { return k == kindReal || k >= kindRoot }

func asFloat(bits int64) float64 { return math.Float64frombits(uint64(bits)) }

func floorToSize(x float64) int64 {
	if math.IsNaN(x) {
		return 0
	}
	return int64(max(-Unbounded, min(math.Floor(x), Unbounded)))
}

func evalReal(k kind, x, y int64) int64 {
	switch k {
	case kindReal:
		return RealOf(float64(x)).bits.constant
	case kindFloor:
		return floorToSize(asFloat(x))
	}
	return RealOf(realForms[k](asFloat(x), asFloat(y))).bits.constant
}

// A span bounds a float. Only one whose ends are finite rules out NaN.
type span struct{ lo, hi float64 }

var anySpan = span{math.Inf(-1), math.Inf(1)}

func (s span) finite() bool { return s.hi-s.lo < math.Inf(1) }

func spanOf(bits Expr) span {
	if bits.IsConst() {
		return span{asFloat(bits.constant), asFloat(bits.constant)}
	}
	if a, coef := bits.loneAtom(); coef == 1 && bits.constant == 0 && a.kind >= kindReal && a.kind != kindFloor {
		return a.span
	}
	return anySpan
}

func realAtom(k kind, a, b Expr) Expr {
	if a.IsConst() && b.IsConst() {
		return Int(evalReal(k, a.constant, b.constant))
	}
	made := &atom{kind: k, a: a, b: b, hash: hashAtom(k, a, b), bounds: interval{-infinity, infinity}, span: anySpan}
	switch x, y, size := spanOf(a), spanOf(b), a.interval(); {
	case k == kindReal:
		if size.lo > -infinity && size.hi < infinity {
			made.span = span{float64(size.lo), float64(size.hi)}
		}
	case k == kindFloor && x.finite():
		made.bounds = interval{floorToSize(x.lo), floorToSize(x.hi)}
	case k == kindFloor:
		made.bounds = interval{-Unbounded, Unbounded}
	case x.finite() && y.finite() && (k != kindQuotient || y.lo > 0 || y.hi < 0):
		f := realForms[k]
		p, q, r, s := f(x.lo, y.lo), f(x.lo, y.hi), f(x.hi, y.lo), f(x.hi, y.hi)
		made.span = span{min(p, q, r, s), max(p, q, r, s)}
	}
	return fromAtom(made)
}
