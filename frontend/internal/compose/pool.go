package compose

import (
	"github.com/trident-compiler/trident/frontend"
)

// AdaptiveAvgPool averages the last len(sizes) axes down to those sizes, in PyTorch's windows.
func AdaptiveAvgPool(x frontend.Value, sizes []frontend.Dim) frontend.Value {
	y, first := Widen(x), x.Rank()-len(sizes)
	if Product(sizes) == frontend.DimOf(1) {
		axes := x.Axes()[Position(first, x.Rank()):]
		return x.Mean(axes...).Unsqueeze(axes...)
	}
	for i, size := range sizes {
		axis := first + i
		windows, inside := adaptiveWindows(y, axis, size)
		if inside.IsZero() {
			y = windows.Mean(axis + 1)
		} else {
			y = frontend.Where(Along(inside, axis, windows), windows, 0).Sum(axis + 1).Div(Along(inside.Cast(y.DType()).Sum(1), axis, y))
		}
	}
	return y.Cast(x.DType())
}

// AdaptiveMaxPool is like [AdaptiveAvgPool], for the largest element.
func AdaptiveMaxPool(x frontend.Value, sizes []frontend.Dim) frontend.Value {
	for i, size := range sizes {
		axis := x.Rank() - len(sizes) + i
		windows, _ := adaptiveWindows(x, axis, size)
		x = windows.MaxOf(axis + 1)
	}
	return x
}

// adaptiveWindows splits an axis into two: the windows, and their elements. Where windows differ in
// length the short ones repeat their last element, and inside says which elements are their own.
func adaptiveWindows(x value, axis int, windows dim) (_, inside value) {
	axis = Position(axis, x.Rank())
	shape, size := x.Shape(), x.Size(axis)
	if length := size.Div(windows); length.Mul(windows) == size {
		return x.Reshape(shape[:axis], windows, length, shape[axis+1:]), value{}
	}
	i := count(windows).Unsqueeze(1)
	last := i.Add(1).Mul(size).Sub(1).Div(windows)
	index := i.Mul(size).Div(windows).Add(count(size.CeilDiv(windows).Add(1)))
	return x.Take(axis, index.Min(last)), index.LessEqual(last)
}
