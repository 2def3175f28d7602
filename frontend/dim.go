package frontend

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
)

// A Dim is a size that may differ from call to call. It is not an int, so that model code cannot
// freeze a shape by accident. Two Dims are == when they are the same expression. The zero Dim is 0.
type Dim trace.Dim

// A Size is an int, an int64 or a [Dim]. In a list of sizes, a slice of them stands for its elements.
type Size any

// DimOf returns a size as a Dim.
func DimOf(size Size) Dim { return dim(exprOf(size)) }

func dim(e sym.Expr) Dim     { return Dim(trace.DimOf(e)) }
func (d Dim) size() sym.Expr { return trace.Dim(d).Expr() }

func exprOf(size Size) sym.Expr {
	switch s := size.(type) {
	case int:
		return sym.Int(s)
	case int64:
		return sym.Int(s)
	case Dim:
		return s.size()
	}
	Failf("a size must be an int, an int64 or a Dim, not %T", size)
	return sym.Zero
}

func exprsOf(sizes []Size) []sym.Expr {
	exprs := []sym.Expr{}
	for _, size := range sizes {
		switch s := size.(type) {
		case []int:
			exprs = append(exprs, sym.Ints(s...)...)
		case []int64:
			exprs = append(exprs, sym.Ints(s...)...)
		case []Size:
			exprs = append(exprs, exprsOf(s)...)
		case []Dim:
			for _, d := range s {
				exprs = append(exprs, d.size())
			}
		default:
			exprs = append(exprs, exprOf(size))
		}
	}
	return exprs
}

func dims(exprs []sym.Expr) []Dim {
	out := make([]Dim, len(exprs))
	for i, e := range exprs {
		out[i] = dim(e)
	}
	return out
}

func (d Dim) with(op func(a, b sym.Expr) sym.Expr, other Size) Dim {
	a, b := d.size(), exprOf(other)
	if sym.TooComplex(a, b) {
		Failf("%v", sym.ErrTooComplex)
	}
	return dim(op(a, b))
}

// Add returns d + other.
func (d Dim) Add(other Size) Dim { return d.with(sym.Expr.Add, other) }

// Sub returns d - other.
func (d Dim) Sub(other Size) Dim { return d.with(sym.Expr.Sub, other) }

// Mul returns d * other.
func (d Dim) Mul(other Size) Dim { return d.with(sym.Expr.Mul, other) }

// Div returns d / other, rounded down.
func (d Dim) Div(other Size) Dim { return d.with(sym.Expr.Div, divisor(other)) }

// CeilDiv returns d / other, rounded up, for a positive other.
func (d Dim) CeilDiv(other Size) Dim { return d.with(sym.Expr.CeilDiv, divisor(other)) }

// Mod returns the remainder that Div leaves.
func (d Dim) Mod(other Size) Dim { return d.with(sym.Expr.Mod, divisor(other)) }

func divisor(size Size) Size {
	if exprOf(size) == sym.Zero {
		Failf("a size is divided by 0")
	}
	return size
}

// Min returns the smaller of d and other.
func (d Dim) Min(other Size) Dim { return d.with(sym.Expr.Min, other) }

// Max returns the larger of d and other.
func (d Dim) Max(other Size) Dim { return d.with(sym.Expr.Max, other) }

// Less returns the size that is 1 where d < other, and 0 elsewhere.
func (d Dim) Less(other Size) Dim { return d.with(sym.Expr.Less, other) }

// Equal returns the size that is 1 where d equals other, and 0 elsewhere.
func (d Dim) Equal(other Size) Dim { return d.with(sym.Expr.Equals, other) }

// Static returns d's value if it is the same in every call.
func (d Dim) Static() (n int, ok bool) {
	value, ok := d.size().Const()
	return int(value), ok
}

// Bounds returns limits that d stays within. They need not be tight.
func (d Dim) Bounds() (least, most int) {
	lo, hi := d.size().Bounds()
	return int(lo), int(hi)
}

// Value returns d as an int64 scalar.
func (d Dim) Value() Value { return finish(ir.NewSize(d.size())) }

// String returns d in terms of the inputs' dims, such as "197*batch".
func (d Dim) String() string { return d.size().String() }
