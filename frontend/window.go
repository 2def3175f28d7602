package frontend

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
)

// A Window says how a kernel moves over the spatial axes of [batch, channels, space...].
// Each list has one entry for each spatial axis, or one for all of them, or none for the default.
type Window struct {
	Strides   []int // 1 by default
	Dilations []int // 1 by default
	Pads      []int // before each axis; 0 by default
	PadsAfter []int // like Pads by default
	// Ceil makes pooling keep a last window that reaches beyond the padding.
	Ceil bool
}

func (w Window) geometry(x Value, groups int) *ir.Geometry {
	count := x.Rank() - 2
	if count < 1 {
		Failf("%v has no spatial axis after its batch and channels", x)
	}
	if len(w.PadsAfter) == 0 {
		w.PadsAfter = w.Pads
	}
	return &ir.Geometry{
		Strides: perAxis("strides", w.Strides, count, 1), Dilations: perAxis("dilations", w.Dilations, count, 1),
		Before: perAxis("pads", w.Pads, count, 0), After: perAxis("pads", w.PadsAfter, count, 0), Groups: groups,
	}
}

// perAxis returns one value for each axis. The default is also the least that is allowed.
func perAxis(what string, values []int, count, least int) []int {
	switch {
	case len(values) == 0:
		return slices.Repeat([]int{least}, count)
	case slices.Min(values) < least || slices.Max(values) > 1<<24:
		Failf("%s %v must be between %d and %d", what, values, least, 1<<24)
	case len(values) == 1:
		return slices.Repeat(values, count)
	case len(values) != count:
		Failf("%s %v do not suit %d spatial axes", what, values, count)
	}
	return slices.Clone(values)
}

func kernelShape(x, weight Value, groups int) []int {
	shape, static := sym.Static(operand(weight, x.DType()).Shape)
	if !static || len(shape) != x.Rank() || groups < 1 || shape[0]%groups != 0 || slices.Contains(shape, 0) {
		Failf("weights %v in %d groups do not suit %v: they need its rank and a fixed shape", weight, groups, x)
	}
	return shape
}

// Conv correlates x with weights of shape [out channels, in channels / groups, kernel...].
func (x Value) Conv(weight Value, groups int, window Window) Value {
	x.mustSuit(ir.Conv)
	if _, static := sym.Static(weight.node().Shape); !static && weight.Rank() == x.Rank() && groups > 0 {
		return x.inFloat32(func(x Value) Value { return x.correlate(weight.Cast(x.DType()), window.geometry(x, groups)) })
	}
	g, kernel := window.geometry(x, groups), kernelShape(x, weight, groups)
	var demands trace.Demands
	n := conform(&demands, x.node(), ir.WithSize(x.node().Shape, 1, sym.Int(kernel[1]*groups)),
		"%v to have the %d channels that the weights %v take", x, kernel[1]*groups, weight)
	for i, length := range n.Shape[2:] {
		extent := (kernel[2+i]-1)*g.Dilations[i] + 1
		demands.Add(length.Add(sym.Int(g.Before[i]+g.After[i])), ir.AtLeast, sym.Int(extent),
			"a kernel of %d to fit in axis %d of %v", extent, 2+i, x)
	}
	return finish(ir.NewConv(n.DType, n, weight.node(), g), demands...)
}

// correlate is Conv for weights whose shape changes from call to call, such as a template to look for.
func (x Value) correlate(weight Value, g *ir.Geometry) Value {
	spatial, filters := len(g.Strides), weight.Size(0)
	for i, stride := range g.Strides {
		x = x.Pad(2+i, g.Before[i], g.After[i], 0).Windows(2+i, weight.Size(2+i), stride, g.Dilations[i])
	}
	x = x.Reshape(x.Size(0), g.Groups, 1, weight.Size(1), x.Shape()[2:])
	products := x.Mul(weight.Reshape(g.Groups, filters.Div(g.Groups), weight.Size(1), dims(ones(spatial)), weight.Shape()[2:]))
	y := products.Sum(append(products.Axes()[4+spatial:], 3)...)
	return y.Reshape(y.Size(0), filters, y.Shape()[3:])
}

// Patches returns the windows of a pooling as [batch, channels, space..., kernel...], with filler
// wherever a window reaches beyond x. Nothing is copied, so reducing the result is a pooling.
func (x Value) Patches(kernel []int, window Window, filler Operand) Value {
	g := window.geometry(x, 1)
	for i, size := range perAxis("kernel sizes", kernel, len(g.Strides), 1) {
		after := DimOf(g.After[i])
		if window.Ceil {
			length, extent := x.Size(2+i).Add(g.Before[i]), (size-1)*g.Dilations[i]+1
			// The last window must start inside the input or the padding before it.
			last := length.Add(after).Sub(extent).CeilDiv(g.Strides[i]).Min(length.Sub(1).Div(g.Strides[i]))
			after = after.Max(last.Mul(g.Strides[i]).Add(extent).Sub(length))
			x = x.Pad(2+i, g.Before[i], after, filler).Windows(2+i, size, g.Strides[i], g.Dilations[i]).Narrow(2+i, 0, last.Add(1))
			continue
		}
		x = x.Pad(2+i, g.Before[i], after, filler).Windows(2+i, size, g.Strides[i], g.Dilations[i])
	}
	return x
}

// MaxPool returns the largest element of each window.
func (x Value) MaxPool(kernel []int, window Window) Value {
	return x.pool(ir.Max, kernel, window)
}

// AvgPool returns the mean of each window. countPads says whether padding counts as zeros.
func (x Value) AvgPool(kernel []int, window Window, countPads bool) Value {
	return x.inFloat32(func(x Value) Value {
		g, patches := window.geometry(x, 1), x.Patches(kernel, window, 0)
		counts := Full(x.DType(), 1)
		for i, size := range perAxis("kernel sizes", kernel, len(g.Strides), 1) {
			first, end := DimOf(g.Before[i]), x.Size(2+i).Add(g.Before[i])
			if countPads {
				first, end = DimOf(0), end.Add(g.After[i])
			}
			if !window.Ceil && (countPads || g.Before[i]+g.After[i] == 0) {
				counts = counts.Mul(size)
				continue
			}
			start := Range(0, patches.Size(2+i), 1).Mul(g.Strides[i]).Reshape(patches.Size(2+i), dims(ones(x.Rank()-3-i)))
			tapsBefore := func(limit Dim) Value {
				return start.Neg().Add(limit.Add(g.Dilations[i]-1)).Div(g.Dilations[i]).Clamp(0, size)
			}
			counts = counts.Mul(tapsBefore(end).Sub(tapsBefore(first)).Cast(x.DType()))
		}
		return x.pool(ir.Add, kernel, window).Div(counts)
	})
}
