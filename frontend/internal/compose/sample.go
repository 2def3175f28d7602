package compose

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// maxSampledAxes keeps the number of taps, which is exponential in it, small.
const maxSampledAxes = 4

// Sample reads x, which is [batch, channels, space...], between its elements. There is one float
// tensor of positions for each spatial axis, all of one shape [batch, points...], and the result is
// [batch, channels, points...]. alignCorners says whether Reflect mirrors about the outer elements
// or about the edges beyond them.
func Sample(x frontend.Value, positions []frontend.Value, filter Filter, border Border, alignCorners bool) frontend.Value {
	if len(positions) != x.Rank()-2 || len(positions) == 0 || len(positions) > maxSampledAxes {
		frontend.Failf("%d coordinates cannot sample %v", len(positions), x)
	}
	dtype, points := workingType(x), positions[0].Shape()[1:]
	type corner struct{ offset, weight, inside value }
	corners := []corner{{frontend.Full(tensor.Int64, 0), frontend.Full(dtype, 1), frontend.Full(tensor.Bool, true)}}
	for i, position := range positions {
		size := x.Size(2 + i)
		position = position.Cast(dtype).Reshape(position.Size(0), 1, Product(points))
		if border == Reflect {
			position = mirrored(position, size, alignCorners)
		}
		var next []corner
		for _, t := range filter.taps(position, DefaultCubic) {
			if border == Reflect && filter == Cubic {
				t.position = mirrored(t.position, size, alignCorners)
			}
			for _, c := range corners {
				next = append(next, corner{c.offset.Mul(size).Add(t.index(size)), c.weight.Mul(t.weight), c.inside.And(t.inside(size))})
			}
		}
		corners = next
	}
	var y value
	flat := x.Cast(dtype).Flatten(2, -1)
	for _, c := range corners {
		term := flat.TakeAlong(2, c.offset.Expand(x.Shape()[:2], -1)).Mul(c.weight)
		if border == Zeros { // a weight of 0 would let a NaN on the edge through
			term = frontend.Where(c.inside, term, 0)
		}
		y = accumulate(y, term)
	}
	return y.Reshape(x.Shape()[:2], points).Cast(x.DType())
}

func mirrored(position value, size dim, alignCorners bool) value {
	low, span := -0.5, frontend.Full(position.DType(), size)
	if alignCorners {
		low, span = 0, span.Sub(1).Max(1)
	}
	return span.Sub(position.Sub(low).Mod(span.Mul(2)).Sub(span).Abs()).Add(low)
}

// GridSample is [Sample] with a grid [batch, points..., axes] of coordinates from -1 to 1, last
// spatial axis first.
func GridSample(x, grid frontend.Value, filter Filter, border Border, alignCorners bool) frontend.Value {
	grid = grid.Cast(workingType(x)).RequireEqual(grid.Size(-1), x.Rank()-2, "the grid to have a coordinate for each spatial axis")
	var positions []value
	for axis := 2; axis < x.Rank(); axis++ {
		unit, size := grid.Index(-1, x.Rank()-1-axis).Add(1), x.Size(axis)
		if alignCorners {
			positions = append(positions, unit.Mul(0.5).Mul(size.Sub(1)))
		} else {
			positions = append(positions, unit.Mul(size).Sub(1).Mul(0.5))
		}
	}
	return Sample(x, positions, filter, border, alignCorners)
}

// AffineGrid returns the grid for [GridSample] that matrices [batch, axes, axes+1] make of a space.
func AffineGrid(theta frontend.Value, space []frontend.Dim, alignCorners bool) frontend.Value {
	dtype := workingType(theta)
	one := frontend.Full(dtype, 1, space)
	var coordinates []value
	for axis, size := range slices.Backward(space) {
		doubled := Positions(one, axis).Cast(dtype).Mul(2)
		if alignCorners {
			doubled = doubled.Div(size.Sub(1).Max(1))
		} else {
			doubled = doubled.Add(1).Div(size)
		}
		coordinates = append(coordinates, doubled.Sub(1).Expand(space))
	}
	points := frontend.Stack(-1, append(coordinates, one)...).Reshape(Product(space), len(space)+1)
	return points.MatMul(theta.Cast(dtype).Transpose(1, 2)).Reshape(theta.Size(0), space, len(space)).Cast(theta.DType())
}

// DeformConv samples what each tap of the kernel sees, moved by the offsets and scaled by the
// optional mask, and then multiplies by the weights. The window has an entry for each spatial axis.
func DeformConv(x, weight, offsets, mask frontend.Value, window frontend.Window, groups, offsetGroups int) frontend.Value {
	batch, space, kernel := x.Size(0), offsets.Shape()[2:], weight.Shape()[2:]
	rank := len(kernel)
	offsets = Widen(offsets).Reshape(batch.Mul(offsetGroups), kernel, rank, space)
	positions := make([]value, rank)
	for i := range positions {
		p := offsets.Index(1+rank, i)
		regular := Positions(p, 1+i).Mul(window.Dilations[i]).Add(Positions(p, 1+rank+i).Mul(window.Strides[i])).Sub(window.Pads[i])
		positions[i] = p.Add(regular.Cast(p.DType()))
	}
	seen := Sample(x.Reshape(batch.Mul(offsetGroups), x.Size(1).Div(offsetGroups), x.Shape()[2:]), positions, Linear, Zeros, false)
	if !mask.IsZero() {
		seen = seen.Mul(mask.Reshape(seen.Size(0), 1, kernel, space))
	}
	filters := weight.Reshape(groups, weight.Size(0).Div(groups), -1)
	return filters.MatMul(seen.Reshape(batch, groups, filters.Size(2), Product(space))).Reshape(batch, weight.Size(0), space)
}
