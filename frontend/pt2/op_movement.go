package pt2

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var movementOperators = map[string]operator{
	"clone _to_copy":         func(c *call) any { return c.self() },
	"copy":                   func(c *call) any { return c.promoted(1).Expand(c.self().Shape()) },
	"cat concat concatenate": concatenate,
	"stack":                  func(c *call) any { return frontend.Stack(c.integerOr("dim", 0), c.parts()...) },
	"hstack": func(c *call) any {
		return frontend.Cat(min(c.parts()[0].Rank()/2, 1), mapSlice(c.parts(), atLeastVector)...)
	},
	"vstack":            func(c *call) any { return frontend.Cat(0, mapSlice(c.parts(), atLeastMatrix)...) },
	"dstack":            func(c *call) any { return frontend.Cat(2, mapSlice(c.parts(), atLeastVolume)...) },
	"column_stack":      func(c *call) any { return frontend.Cat(1, mapSlice(c.parts(), asColumns)...) },
	"block_diag":        blockDiagonal,
	"repeat tile":       repeat,
	"repeat_interleave": repeatInterleave,
	"flip":              flip,
	"flipud":            func(c *call) any { return c.self().Flip(0) },
	"fliplr":            func(c *call) any { return c.self().Flip(1) },
	"rot90":             quarterTurns,
	"cartesian_prod":    cartesianProduct,
	"diagflat":          func(c *call) any { return onDiagonal(c.self().Flatten(0, -1), c.integerOr("offset", 0)) },
	"roll":              roll,
	"meshgrid":          meshGrid,
	"diag":              matrixOrDiagonal,
	"diag_embed":        diagEmbed,
	"diff":              difference,
	"channel_shuffle":   shuffleChannels,
	"tril":              func(c *call) any { return compose.Triangle(c.self(), c.sizeOr("diagonal", 0), false) },
	"triu":              func(c *call) any { return compose.Triangle(c.self(), c.sizeOr("diagonal", 0), true) },

	"constant_pad_nd pad":                                   func(c *call) any { return c.padded(option(c, "mode", "constant", borders)) },
	"reflection_pad1d reflection_pad2d reflection_pad3d":    func(c *call) any { return c.padded(compose.Reflect) },
	"replication_pad1d replication_pad2d replication_pad3d": func(c *call) any { return c.padded(compose.Edge) },
}

// parts returns the operand tensors, in the result's type.
func (c *call) parts() []frontend.Value {
	if len(c.list("tensors")) == 0 {
		frontend.Failf("there is nothing to join")
	}
	return mapSlice(c.tensors("tensors"), func(x frontend.Value) frontend.Value { return x.Cast(c.resultType()) })
}

func atLeastMatrix(x frontend.Value) frontend.Value { return withRank(x, 2) }

func atLeastVolume(x frontend.Value) frontend.Value {
	if x.Rank() < 3 {
		return atLeastMatrix(x).Unsqueeze(2)
	}
	return x
}

func asColumns(x frontend.Value) frontend.Value {
	if x.Rank() < 2 {
		return x.Reshape(x.Len(), 1)
	}
	return x
}

// withRank adds leading axes until x has at least the given rank.
func withRank(x frontend.Value, rank int) frontend.Value {
	for x.Rank() < rank {
		x = x.Unsqueeze(0)
	}
	return x
}

func concatenate(c *call) any {
	c.ignore("dim")
	// An empty vector joins tensors of any shape.
	parts := slices.DeleteFunc(c.parts(), func(x frontend.Value) bool { return x.Rank() == 1 && x.Size(0) == frontend.DimOf(0) })
	if len(parts) == 0 {
		return c.parts()[0]
	}
	return frontend.Cat(c.integerOr("dim", 0), parts...)
}

func blockDiagonal(c *call) any {
	blocks := mapSlice(c.parts(), atLeastMatrix)
	whole := blocks[0]
	for _, block := range blocks[1:] {
		whole = frontend.Cat(0, whole.Pad(1, 0, block.Size(1), 0), block.Pad(1, whole.Size(1), 0, 0))
	}
	return whole
}

func repeat(c *call) any {
	counts := c.sizes("repeats", "dims")
	x := withRank(c.self(), len(counts))
	return x.Tile(slices.Repeat([]int{1}, x.Rank()-len(counts)), counts)
}

func repeatInterleave(c *call) any {
	c.ignore("output_size")
	if !c.has("self") {
		return c.interleaved(c.tensor("repeats"))
	}
	x, axis := c.flatUnlessDim()
	if counts, each := c.arg("repeats").(*variable); each {
		return x.Take(axis, c.interleaved(counts.read().Expand(x.Size(axis))))
	}
	shape := slices.Insert(x.Shape(), axis+1, c.size("repeats"))
	return x.Unsqueeze(axis+1).Expand(shape).Flatten(axis, axis+1)
}

// interleaved returns each position of a vector as many times as its element says.
func (c *call) interleaved(counts frontend.Value) frontend.Value {
	counts = counts.Cast(tensor.Int64)
	total := counts.Sum(0).Measure(0, math.MaxInt32)
	if c.has("output_size") {
		total = c.size("output_size")
	}
	counts = frontend.Range(0, total.Add(1), 1).Take(0, compose.FromStart(counts)) // a negative one fails the run
	// A mark where each run ends, summed, counts the runs that are over.
	ends := frontend.Full(tensor.Int64, 0, total.Add(1)).PutAt(frontend.MergeAdd, frontend.Full(tensor.Int64, 1), counts.CumSum(0))
	return ends.CumSum(0).Narrow(0, 0, total)
}

// flatUnlessDim returns self and the axis dim, or, without one, self as a vector.
func (c *call) flatUnlessDim() (frontend.Value, int) {
	if !c.has("dim") || c.self().Rank() == 0 {
		return c.self().Flatten(0, -1), 0
	}
	return c.self(), c.axis(0)
}

func flip(c *call) any {
	x := c.self()
	for _, axis := range c.integers("dims") {
		x = x.Flip(axis)
	}
	return x
}

func quarterTurns(c *call) any {
	x, axes := c.self(), []int{0, 1}
	if c.has("dims") {
		axes = c.integers("dims")
	}
	mustCount(axes, 2)
	for range c.integerOr("k", 1) & 3 {
		x = x.Flip(axes[1]).Transpose(axes[0], axes[1])
	}
	return x
}

func roll(c *call) any {
	x, shifts, axes := c.self(), c.sizes("shifts"), c.integers("dims")
	if len(axes) == 0 {
		x, axes = x.Flatten(0, -1), []int{0}
	}
	if len(shifts) != len(axes) {
		frontend.Failf("the shifts %v do not suit the axes %v", shifts, axes)
	}
	for i, axis := range axes {
		x = rolled(x, axis, shifts[i])
	}
	return x.Reshape(c.self().Shape())
}

func rolled(x frontend.Value, axis int, shift frontend.Dim) frontend.Value {
	size := x.Size(axis)
	wrapped := shift.Mod(size.Max(1))
	return frontend.Cat(axis, x.Narrow(axis, size.Sub(wrapped), wrapped), x.Narrow(axis, 0, size.Sub(wrapped)))
}

func meshGrid(c *call) any {
	return gridsOf(c.parts(), option(c, "indexing", "ij", map[string]bool{"ij": false, "xy": true}))
}

func cartesianProduct(c *call) any {
	grids := gridsOf(c.parts(), false)
	if len(grids) == 1 {
		return grids[0]
	}
	return frontend.Stack(len(grids), grids...).Flatten(0, -2)
}

// gridsOf gives each vector an axis of its own, and broadcasts them.
func gridsOf(grids []frontend.Value, swapped bool) []frontend.Value {
	for i, x := range grids {
		axis := i
		if swapped && i < 2 && len(grids) > 1 {
			axis = 1 - i
		}
		grids[i] = x.Reshape(x.Len(), slices.Repeat([]int{1}, len(grids)-1-axis))
	}
	return frontend.Broadcast(grids...)
}

func matrixOrDiagonal(c *call) any {
	x, offset := c.self(), c.integerOr("diagonal", 0)
	if x.Rank() == 1 {
		return onDiagonal(x, offset)
	}
	return diagonalOf(x, offset)
}

// onDiagonal turns each vector along the last axis into a square matrix.
func onDiagonal(x frontend.Value, offset int) frontend.Value {
	byColumn := x.Pad(-1, max(offset, 0), max(-offset, 0), 0)
	positions := frontend.Range(0, byColumn.Size(-1), 1)
	return frontend.Where(positions.Unsqueeze(1).Add(offset).Equal(positions), byColumn.Unsqueeze(-2), 0)
}

func diagEmbed(c *call) any {
	matrices := onDiagonal(c.self(), c.integerOr("offset", 0))
	return matrices.Permute(inverse(endingWith(matrices, c.integerOr("dim1", -2), c.integerOr("dim2", -1)))...)
}

func difference(c *call) any {
	dtype, axis := c.resultType(), c.axis(-1)
	parts := []frontend.Value{c.optional("prepend", dtype), c.promoted(0), c.optional("append", dtype)}
	x, subtract := frontend.Cat(axis, slices.DeleteFunc(parts, frontend.Value.IsZero)...), frontend.Value.Sub
	if dtype == tensor.Bool {
		subtract = frontend.Value.Xor
	}
	order := c.integerOr("n", 1)
	if order > maxRank {
		frontend.Failf("a difference of order %d is beyond the limit of %d", order, maxRank)
	}
	for range order {
		x = subtract(x.Slice(axis, 1, math.MaxInt, 1), x.Slice(axis, 0, -1, 1))
	}
	return x
}

func shuffleChannels(c *call) any {
	x, groups := c.self(), c.size("groups")
	return x.Reshape(x.Size(0), groups, x.Size(1).Div(groups), x.Shape()[2:]).Transpose(1, 2).Flatten(1, 2)
}

var borders = map[string]compose.Border{"constant": compose.Zeros, "reflect": compose.Reflect, "replicate": compose.Edge, "circular": compose.Wrap}

// padded takes a pair of amounts for each axis, from the last one.
func (c *call) padded(border compose.Border) frontend.Value {
	x, amounts := c.self(), c.sizes("pad", "padding")
	filler := asTensor(c.argOr("value", int64(0)), x.DType())
	for i := 0; i+1 < len(amounts); i += 2 {
		if axis := -1 - i/2; border == compose.Zeros {
			x = x.Pad(axis, amounts[i], amounts[i+1], filler)
		} else {
			x = compose.Pad(x, axis, amounts[i], amounts[i+1], border)
		}
	}
	return x
}
