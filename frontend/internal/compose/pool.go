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
		windows, inside := adaptiveWindows(y, axis, size, false)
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
		windows, _ := adaptiveWindows(x, axis, size, true)
		x = windows.MaxOf(axis + 1)
	}
	return x
}

// adaptiveWindows splits an axis into two: the windows, and their elements. Where windows differ in
// length the short ones repeat their last element, or else take in a neighbour, so that each is one run
// of x. Then inside says which elements are their own.
func adaptiveWindows(x value, axis int, windows dim, repeat bool) (_, inside value) {
	axis = Position(axis, x.Rank())
	shape, size := x.Shape(), x.Size(axis)
	if length := size.Div(windows); length.Mul(windows) == size {
		return x.Reshape(shape[:axis], windows, length, shape[axis+1:]), value{}
	}
	i := count(windows).Unsqueeze(1)
	first, last := i.Mul(size).Div(windows), i.Add(1).Mul(size).Sub(1).Div(windows)
	length := size.CeilDiv(windows).Add(1).Min(size)
	if repeat {
		return x.Take(axis, first.Add(count(length)).Min(last)), value{}
	}
	index := first.Min(size.Sub(length)).Add(count(length))
	return x.Take(axis, index), within(index, first, last)
}
