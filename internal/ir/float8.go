package ir

import (
	"math"

	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// No tensor has the type float8. A uint8 holds its bits, which views move as they do any others.

// ToFloat8 rounds a float32 to float8.
func (n *Node) ToFloat8() *Node { return New(ToFloat8, Type{tensor.Uint8, n.Shape}, Attr{}, n) }

// FromFloat8 widens float8 to float32.
func (n *Node) FromFloat8() *Node { return New(FromFloat8, Type{tensor.Float32, n.Shape}, Attr{}, n) }

// InFloat8 reports whether n is a product of float8: one that sums its uint8 operands in float32.
// Only passes make one.
func (n *Node) InFloat8() bool {
	return (n.Op == MatMul || n.Op == Conv) && n.DType == tensor.Float32 && n.Args[0].DType == tensor.Uint8
}

// A Float8Format is one of the kinds of float8 that files hold. Its conversions are spelled out in ops that every device has.
type Float8Format struct {
	Fraction, Bias int // the bits after the point, and what is added to an exponent
	Greatest       int // the bits of the greatest number; the next stand for an infinity or NaN, and any others for NaN
	HasInfinity    bool
}

// E4M3 is the format of ToFloat8, FromFloat8 and products.
var E4M3 = Float8Format{Fraction: 3, Bias: 7, Greatest: 0x7e}

const float8Sign = 0x80

// hasOneZero reports whether NaN has taken the bits of -0.
func (f Float8Format) hasOneZero() bool { return f.Greatest+1 == float8Sign }

func (f Float8Format) least() float64 { return math.Ldexp(1, 1-f.Bias-f.Fraction) }

// rebias is what float32's exponent has more, in the place of the format's.
func (f Float8Format) rebias() int { return (127 - f.Bias) << f.Fraction }

// Encode rounds a float32 to the nearest float8, ties to even.
func (f Float8Format) Encode(x *Node, saturate bool) *Node {
	dropped, size := 23-f.Fraction, Apply(Abs, x)
	bits := size.Bitcast(tensor.Uint32)
	nearest := Apply(Add, by(Add, bits, 1<<(dropped-1)-1), by(And, by(Shr, bits, dropped), 1))
	normal := by(Min, by(Sub, by(Shr, nearest, dropped), f.rebias()), f.Greatest+int(number.Truth(!saturate)))
	steps := by(Mul, size, 1/f.least())
	rounded := Apply(Select, by(Less, steps, 1<<f.Fraction), Apply(Round, steps).Cast(tensor.Uint32), normal)
	signed, nan := Apply(Or, rounded, by(And, by(Shr, x.Bitcast(tensor.Uint32), 24), float8Sign)), number.Float8NaN
	if f.hasOneZero() {
		signed, nan = Apply(Select, by(Equal, rounded, 0), rounded, signed), float8Sign
	}
	return Apply(Select, Apply(Equal, x, x), signed, signed.Like(float64(nan))).Cast(tensor.Uint8)
}

// Decode widens a float8 to float32.
func (f Float8Format) Decode(x *Node) *Node {
	x = x.Cast(tensor.Uint32)
	size := by(And, x, float8Sign-1)
	normal := by(Shl, by(Add, size, f.rebias()), 23-f.Fraction).Bitcast(tensor.Float32)
	y := Apply(Select, by(Less, size, 1<<f.Fraction), by(Mul, size.Cast(tensor.Float32), f.least()), normal)
	isNumber := by(LessEqual, size, f.Greatest+int(number.Truth(f.HasInfinity)))
	switch {
	case f.HasInfinity:
		y = Apply(Select, by(LessEqual, size, f.Greatest), y, y.Like(math.Inf(1)))
	case f.hasOneZero():
		isNumber = Apply(Not, by(Equal, x, float8Sign))
	}
	return Apply(Select, isNumber, Apply(Select, by(Less, x, float8Sign), y, Apply(Neg, y)), y.Like(math.NaN()))
}

// by applies an op to x and a number.
func by[T int | float64](op Op, x *Node, y T) *Node { return Apply(op, x, x.Like(float64(y))) }
