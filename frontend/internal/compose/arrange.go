package compose

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Triangle zeroes what is below (for upper) or above one diagonal of the last two axes. The
// diagonal is a number or an int64 scalar: 0 is the main one, and higher ones are above it.
func Triangle(x frontend.Value, diagonal frontend.Operand, upper bool) frontend.Value {
	offset := Positions(x, -1).Sub(Positions(x, -2))
	if upper {
		return frontend.Where(offset.GreaterEqual(diagonal), x, 0)
	}
	return frontend.Where(offset.LessEqual(diagonal), x, 0)
}

// OneHot returns bools with a new axis of depth elements, true at the position that indices gives.
func OneHot(indices frontend.Value, depth frontend.Dim, axis int) frontend.Value {
	indices = indices.Unsqueeze(axis)
	return indices.Equal(Along(count(depth), axis, indices).Cast(indices.DType()))
}

// DepthToSpace moves blocks from the channels of [..., channels, height, width] into space. With
// channelsFirst, as in PyTorch's pixel_shuffle, the elements of a block are neighbouring channels.
func DepthToSpace(x frontend.Value, block int, channelsFirst bool) frontend.Value {
	channels, height, width := x.Size(-3).Div(block*block), x.Size(-2), x.Size(-1)
	batch := x.Shape()[:x.Rank()-3]
	y := x.Reshape(Product(batch), channels, block, block, height, width)
	if !channelsFirst {
		y = x.Reshape(Product(batch), block, block, channels, height, width).MoveAxis(3, 1)
	}
	return y.Permute(0, 1, 4, 2, 5, 3).Reshape(batch, channels, height.Mul(block), width.Mul(block))
}

// SpaceToDepth is the inverse of [DepthToSpace].
func SpaceToDepth(x frontend.Value, block int, channelsFirst bool) frontend.Value {
	channels, height, width := x.Size(-3), x.Size(-2).Div(block), x.Size(-1).Div(block)
	batch := x.Shape()[:x.Rank()-3]
	y := x.Reshape(Product(batch), channels, height, block, width, block).Permute(0, 1, 3, 5, 2, 4)
	if !channelsFirst {
		y = y.MoveAxis(1, 3)
	}
	return y.Reshape(batch, channels.Mul(block*block), height, width)
}

// Col2Im adds up columns [batch, channels*kernel, windows] into [batch, channels, space...], each
// element where its window took it from. It is PyTorch's fold. Each pixel reads the windows that can cover it.
func Col2Im(columns frontend.Value, space []frontend.Dim, kernel []int, window frontend.Window) frontend.Value {
	rank := len(space)
	patches := frontend.Full(tensor.Bool, 0, 1, 1, space).Patches(kernel, window, 0).Shape()
	windows, taps := patches[2:2+rank], patches[2+rank:]
	along := func(values []int, axis, otherwise int) int {
		if len(values) == 0 {
			return otherwise
		}
		return values[axis%len(values)]
	}
	// These are [candidates..., space...].
	covered := frontend.Full(tensor.Bool, true, ones(2*rank))
	tap, place := frontend.Full(tensor.Int64, 0), frontend.Full(tensor.Int64, 0)
	for axis, size := range space {
		stride, dilation := along(window.Strides, axis, 1), along(window.Dilations, axis, 1)
		pixel := Along(count(size), rank+axis, covered).Add(along(window.Pads, axis, 0))
		t := Along(count(taps[axis]), axis, covered)
		if dilation == 1 { // only every stride-th tap can reach a pixel
			t = Along(count(taps[axis].CeilDiv(stride)), axis, covered).Mul(stride).Add(pixel.Rem(stride))
		}
		start := pixel.Sub(t.Mul(dilation))
		covered = covered.And(t.Less(taps[axis]).And(start.Rem(stride).Equal(0)).And(within(start, 0, windows[axis].Sub(1).Mul(stride))))
		tap, place = tap.Mul(taps[axis]).Add(t), place.Mul(windows[axis]).Add(start.Div(stride))
	}
	batch, channels := columns.Size(0), columns.Size(1).Div(Product(taps))
	flat := Widen(columns).Reshape(batch, channels, Product(taps), Product(windows)).Flatten(2, 3)
	terms := flat.Take(2, frontend.Where(covered, tap.Mul(Product(windows)).Add(place), 0))
	return frontend.Where(covered, terms, 0).Sum(terms.Axes()[2 : 2+rank]...).Cast(columns.DType())
}

// Unique is the result of [UniqueAlong] and [RunsAlong].
type Unique struct {
	Values  frontend.Value
	First   frontend.Value // where each of the Values first occurs
	Inverse frontend.Value // which of the Values each position holds
	Counts  frontend.Value
}

// UniqueAlong finds the distinct slices along an axis, in ascending order, or else in the order in
// which they first occur. Their number depends on the data.
func UniqueAlong(x frontend.Value, axis int, sorted bool) Unique {
	rows := slicesAsRows(x, axis)
	order := lexicographicOrder(rows)
	u := runsOf(rows.Take(0, order))
	u.First, u.Inverse = order.Take(0, u.First), u.Inverse.PutAt(frontend.MergeReplace, u.Inverse, order)
	if !sorted {
		arrival := u.First.ArgSort(0, false)
		u = Unique{First: u.First.Take(0, arrival), Inverse: arrival.ArgSort(0, false).Take(0, u.Inverse), Counts: u.Counts.Take(0, arrival)}
	}
	u.Values = x.Take(axis, u.First)
	return u
}

// RunsAlong is like [UniqueAlong], but joins only equal slices that are neighbours.
func RunsAlong(x frontend.Value, axis int) Unique {
	u := runsOf(slicesAsRows(x, axis))
	u.Values = x.Take(axis, u.First)
	return u
}

func slicesAsRows(x value, axis int) value { return x.MoveAxis(axis, 0).Unsqueeze(-1).Flatten(1, -1) }

// runsOf describes the runs of equal rows, without their Values.
func runsOf(rows value) Unique {
	length := rows.Size(0)
	starts := rows.NotEqual(rows.Pad(0, 1, -1, 0)).MaxOf(1).Or(count(length).Equal(0))
	first := starts.NonZero()[0]
	return Unique{First: first, Inverse: starts.Cast(first.DType()).CumSum(0).Sub(1), Counts: first.Pad(0, -1, 1, length).Sub(first)}
}

// lexicographicOrder sorts by each column in turn, the last first. The sort is stable.
func lexicographicOrder(rows value) value {
	if rows.Size(1) == frontend.DimOf(1) {
		return rows.Squeeze(1).ArgSort(0, false)
	}
	final, _ := frontend.Loop(rows.Size(1), value{}, []value{count(rows.Size(0))}, func(i value, order []value) frontend.Step {
		keys := rows.Flip(1).Take(1, i).Take(0, order[0])
		return frontend.Step{State: []value{order[0].Take(0, keys.ArgSort(0, false))}}
	})
	return final[0]
}
