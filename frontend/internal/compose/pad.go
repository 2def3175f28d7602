package compose

import "github.com/trident-compiler/trident/frontend"

// A Border says what lies beyond the ends of an axis.
type Border int

// The borders.
const (
	Zeros   Border = iota
	Edge           // the outer element, repeated
	Reflect        // the mirror image
	Wrap           // the other end
)

// Pad extends an axis with a border. Reflect does not repeat the outer element. A negative amount
// removes elements.
func Pad(x frontend.Value, axis int, before, after frontend.Dim, border Border) frontend.Value {
	if border == Zeros {
		return x.Pad(axis, before, after, 0)
	}
	x = x.Pad(axis, before.Min(0), after.Min(0), 0)
	before, after = before.Max(0), after.Max(0)
	if before.Add(after) == frontend.DimOf(0) {
		return x
	}
	size := x.Size(axis)
	// Where the border is one piece of x, it is a view, which costs less than a lookup.
	if spare, _ := size.Sub(before.Max(after)).Bounds(); spare >= 1 && border == Reflect {
		return frontend.Cat(axis, x.Narrow(axis, 1, before).Flip(axis), x, x.Narrow(axis, size.Sub(after).Sub(1), after).Flip(axis))
	}
	index := frontend.Range(before.Mul(-1), size.Add(after), 1)
	switch border {
	case Edge:
		index = index.Clamp(0, size.Sub(1))
	case Wrap:
		index = index.Mod(size)
	default:
		last := size.Sub(1)
		index = index.Abs().Rem(last.Mul(2).Max(1)).Sub(last).Abs().Neg().Add(last)
	}
	return x.Take(axis, index)
}
