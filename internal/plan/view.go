package plan

import (
	"slices"

	"github.com/trident-compiler/trident/internal/sym"
)

// A View maps a position to Offset + the sum of index*stride, in elements.
// Its Strides are never changed in place.
type View struct {
	Offset  sym.Expr
	Strides []sym.Expr
}

// Dense returns the row-major view of a shape.
func Dense(shape []sym.Expr) View {
	strides, stride := make([]sym.Expr, len(shape)), sym.One
	for axis, size := range slices.Backward(shape) {
		strides[axis], stride = stride, stride.Mul(size)
	}
	return View{Strides: strides}
}

// Whole returns all of a buffer as a dense operand.
func Whole(b *Buffer, shape []sym.Expr) Operand { return Operand{b, shape, Dense(shape)} }

// IsDense reports whether v visits consecutive elements in row-major order, from any offset.
func (v View) IsDense(shape []sym.Expr) bool {
	stride := sym.One
	for axis, size := range slices.Backward(shape) {
		if size != sym.One && v.Strides[axis] != stride {
			return false
		}
		stride = stride.Mul(size)
	}
	return true
}

// Equal reports whether v and w are the same view.
func (v View) Equal(w View) bool { return v.Offset == w.Offset && slices.Equal(v.Strides, w.Strides) }

// Permute returns the view whose axis i is v's axis order[i].
func (v View) Permute(order []int) View { return View{v.Offset, Permuted(v.Strides, order)} }

// Permuted returns the slice whose element i is items[order[i]].
func Permuted[T any](items []T, order []int) []T {
	out := make([]T, len(order))
	for i, axis := range order {
		out[i] = items[axis]
	}
	return out
}

// Reshape returns the view that visits the same elements in the same order under another shape,
// if strides can express that. The two shapes must have the same element count at run time.
func (v View) Reshape(from, to []sym.Expr) (View, bool) {
	type run struct{ size, stride sym.Expr }
	var runs []run // innermost first; each is one or more axes that are evenly spaced
	for axis, size := range slices.Backward(from) {
		switch last := len(runs) - 1; {
		case size == sym.One:
		case last >= 0 && v.Strides[axis] == runs[last].size.Mul(runs[last].stride):
			runs[last].size = runs[last].size.Mul(size)
		default:
			runs = append(runs, run{size, v.Strides[axis]})
		}
	}
	strides, covered := make([]sym.Expr, len(to)), sym.One
	for axis, size := range slices.Backward(to) {
		if size == sym.One || len(runs) == 0 {
			continue
		}
		strides[axis], covered = runs[0].stride.Mul(covered), covered.Mul(size)
		// The outermost run takes what is left: the counts are equal even where that cannot be proved.
		if len(runs) > 1 && covered == runs[0].size {
			runs, covered = runs[1:], sym.One
		}
	}
	return View{v.Offset, strides}, len(runs) <= 1
}

// Inverse returns the order that undoes another.
func Inverse(order []int) []int {
	inverse := make([]int, len(order))
	for i, axis := range order {
		inverse[axis] = i
	}
	return inverse
}

// Transposed returns the operand whose axis i is o's axis order[i].
func (o Operand) Transposed(order []int) Operand {
	return Operand{o.Buffer, Permuted(o.Shape, order), o.Permute(order)}
}

// Slice returns the view that starts elsewhere along an axis, and takes every step-th element.
func (v View) Slice(axis int, start, step sym.Expr) View {
	strides := slices.Clone(v.Strides)
	strides[axis] = strides[axis].Mul(step)
	return View{v.Offset.Add(start.Mul(v.Strides[axis])), strides}
}

// Expand returns the view that repeats the axes of size 1, also those that are so only at run time.
func (v View) Expand(from, to []sym.Expr) View {
	strides := slices.Clone(v.Strides)
	for axis, size := range from {
		if size != to[axis] {
			strides[axis] = strides[axis].Mul(sym.One.Less(size))
		}
	}
	return View{v.Offset, strides}
}
