package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var shapeOperators = table{
	"CenterCropPad":   one(centerCropPad),
	"Concat":          one(concat),
	"DepthToSpace":    one(depthToSpace),
	"Expand":          one(expand),
	"Flatten":         one(flatten),
	"Pad":             one(pad),
	"Reshape":         one(reshape),
	"ReverseSequence": one(reverseSequence),
	"Shape":           one(shape),
	"Size":            one(size),
	"Slice":           one(slice),
	"SpaceToDepth":    one(spaceToDepth),
	"Split":           many(split),
	"Squeeze":         one(squeeze).noting("without `axes`, a dynamic axis may be 1 in some calls only if the ranks of the model's outputs do not depend on that"),
	"Tile":            one(tile),
	"Transpose":       one(transpose),
	"Trilu":           one(trilu),
	"Unsqueeze":       one(unsqueeze),
}

var dimZero, dimOne = frontend.DimOf(0), frontend.DimOf(1)

func size(n *node) value { return n.in(0).Len().Value() }

func shape(n *node) value {
	sizes := n.in(0).Shape()
	clamp := func(axis int) int {
		if axis < 0 {
			axis += len(sizes)
		}
		return min(max(axis, 0), len(sizes))
	}
	start := clamp(n.int("start", 0))
	return vectorOfSizes(sizes[start:max(start, clamp(n.int("end", len(sizes))))])
}

func vectorOfSizes(sizes []dim) value {
	if len(sizes) == 0 {
		return vector([]int64{})
	}
	parts := make([]value, len(sizes))
	for i, size := range sizes {
		parts[i] = size.Value()
	}
	return frontend.Stack(0, parts...)
}

func reshape(n *node) value {
	x, sizes := n.in(0), n.sizes("shape", 1)
	if n.flag("allowzero") {
		return x.Reshape(sizes)
	}
	asked := slices.Clone(sizes)
	for axis, size := range asked[:min(len(sizes), x.Rank())] {
		if mayBeZero(size) && !zeroIsMeant(x, asked, axis) { // a 0 copies the input's size
			sizes[axis] = size.Add(size.Equal(0).Mul(x.Size(axis)))
		}
	}
	return x.Reshape(sizes)
}

func mayBeZero(size dim) bool {
	least, most := size.Bounds()
	return least <= 0 && 0 <= most
}

// zeroIsMeant reports whether a size can be taken as it is, which keeps it simple: either the
// input's size is 0 with it, or a copy would give an empty input a shape that is not empty.
func zeroIsMeant(x value, sizes []dim, axis int) bool {
	size := sizes[axis]
	if size == dimZero {
		return false
	}
	vanishesToo := func(other dim) bool { return other.Div(size).Mul(size) == other }
	mayAbsorb := func(other dim) bool {
		least, _ := other.Bounds()
		return least < 1
	}
	return vanishesToo(x.Size(axis)) || vanishesToo(x.Len()) && !slices.ContainsFunc(slices.Delete(slices.Clone(sizes), axis, axis+1), mayAbsorb)
}

func flatten(n *node) value {
	x, axis := n.in(0), n.int("axis", 1)
	if axis != x.Rank() {
		axis = compose.Position(axis, x.Rank())
	}
	return x.Reshape(compose.Product(x.Shape()[:axis]), compose.Product(x.Shape()[axis:]))
}

func squeeze(n *node) value {
	x, axes := n.in(0), n.structure("axes", 1)
	if len(axes) > 0 {
		return x.Squeeze(axes...)
	}
	x, axes = n.scope.cases.UnitAxes(x, x.Axes(), describe(n.Node))
	return x.Squeeze(axes...)
}

func unsqueeze(n *node) value { return n.in(0).Unsqueeze(n.structure("axes", 1)...) }

func transpose(n *node) value {
	order := n.ints("perm")
	if len(order) == 0 {
		order = n.in(0).Axes()
		slices.Reverse(order)
	}
	return n.in(0).Permute(order...)
}

func expand(n *node) value {
	return frontend.Broadcast(n.in(0), frontend.Full(tensor.Bool, false, n.in(1).Dims()))[0]
}

func tile(n *node) value { return n.in(0).Tile(n.in(1).Dims()) }

func concat(n *node) value {
	// PyTorch lets an empty vector join a tensor of any rank, and its exporter keeps those.
	parts := slices.DeleteFunc(n.from(0), func(x value) bool { return x.Rank() == 1 && x.Len() == dimZero })
	axis := n.int("axis", 1)
	if len(parts) == 0 {
		return n.in(0)
	}
	return n.scope.cat(axis, parts...)
}

// axesOr returns axes, or the first count axes if there are none.
func axesOr(axes []int, count int) []int {
	if len(axes) == 0 {
		for axis := range count {
			axes = append(axes, axis)
		}
	}
	return axes
}

func needLength[T any](list []T, length int, what string) {
	if len(list) != length {
		frontend.Failf("%s has %d entries, but it needs %d", what, len(list), length)
	}
}

func slice(n *node) value {
	x, starts, ends, steps := n.in(0), n.sizes("starts", 1), n.sizes("ends", 2), n.sizes("", 4)
	axes := axesOr(n.structure("axes", 3), len(starts))
	if len(steps) == 0 {
		steps = slices.Repeat([]dim{dimOne}, len(axes))
	}
	needLength(starts, len(axes), "starts")
	needLength(ends, len(axes), "ends")
	needLength(steps, len(axes), "steps")
	for i, axis := range axes {
		if _, most := steps[i].Bounds(); most < 0 { // unlike Python, a start before the axis still takes its first element
			starts[i] = starts[i].Max(x.Size(axis).Mul(-1))
		}
		x = x.Slice(axis, starts[i], ends[i], steps[i])
	}
	return x
}

func split(n *node) []value {
	x, axis, sizes := n.in(0), n.int("axis", 0), n.sizes("split", 1)
	if parts := n.int("num_outputs", len(n.Outputs)); parts != len(n.Outputs) {
		frontend.Failf("num_outputs is %d, but there are %d outputs", parts, len(n.Outputs))
	}
	if len(sizes) == 0 {
		rest := x.Size(axis)
		part := rest.CeilDiv(len(n.Outputs))
		for range len(n.Outputs) - 1 {
			sizes = append(sizes, part.Min(rest))
			rest = rest.Sub(part.Min(rest))
		}
		sizes = append(sizes, rest)
	}
	needLength(sizes, len(n.Outputs), "split")
	return x.Split(axis, sizes)
}

func centerCropPad(n *node) value {
	x, sizes := n.in(0), n.in(1).Dims()
	axes := axesOr(n.ints("axes"), x.Rank())
	needLength(sizes, len(axes), "shape")
	for i, axis := range axes {
		growth := sizes[i].Sub(x.Size(axis))
		before := growth.Max(0).Div(2).Sub(growth.Mul(-1).Max(0).Div(2))
		x = x.Pad(axis, before, growth.Sub(before), 0)
	}
	return x
}

func reverseSequence(n *node) value {
	x, time := n.in(0), n.int("time_axis", 0)
	steps := compose.Positions(x, time)
	lengths := compose.Along(n.in(1).Cast(tensor.Int64), n.int("batch_axis", 1), x)
	return x.TakeAlong(time, frontend.Where(steps.Less(lengths), lengths.Sub(steps).Sub(1), steps).Expand(x.Shape()))
}

func pad(n *node) value {
	x, pads := n.in(0), n.sizes("pads", 1)
	axes := axesOr(n.structure("", 3), x.Rank())
	needLength(pads, 2*len(axes), "pads")
	border := choice(n, "mode", "constant", map[string]compose.Border{
		"constant": compose.Zeros, "edge": compose.Edge, "reflect": compose.Reflect, "wrap": compose.Wrap,
	})
	filler := frontend.Full(x.DType(), scalar(n.float("value", 0)))
	if n.given(2) && n.in(2).Len() != dimZero {
		filler = n.in(2)
	}
	for i, axis := range axes {
		if before, after := pads[i], pads[len(axes)+i]; border == compose.Zeros {
			x = x.Pad(axis, before, after, filler)
		} else {
			x = compose.Pad(x, axis, before, after, border)
		}
	}
	return x
}

func (n *node) channelsFirst() bool {
	return choice(n, "mode", "DCR", map[string]bool{"DCR": false, "CRD": true})
}

func depthToSpace(n *node) value {
	return compose.DepthToSpace(n.in(0), n.positive("blocksize"), n.channelsFirst())
}

func spaceToDepth(n *node) value {
	return compose.SpaceToDepth(n.in(0), n.positive("blocksize"), n.channelsFirst())
}

func trilu(n *node) value {
	return compose.Triangle(n.in(0), n.inputOr(1, scalar[int64](0)).Reshape(), n.int("upper", 1) != 0)
}
