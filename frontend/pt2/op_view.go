package pt2

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var viewOperators = map[string]operator{
	"alias detach lift_fresh resolve_conj resolve_neg positive": func(c *call) any { return c.target() },
	"contiguous":    contiguous,
	"to type_as":    convert,
	"requires_grad": func(c *call) any { c.ignore("requires_grad"); return c.target() },

	"view reshape _unsafe_view": reshape,
	"view_as reshape_as":        func(c *call) any { return c.reshaped(c.tensor("other").Shape()) },
	"flatten ravel":             flattenAxes,
	"unflatten":                 unflatten,
	"squeeze":                   squeeze,
	"unsqueeze":                 func(c *call) any { return c.reshaped(c.self().Unsqueeze(c.integer("dim")).Shape()) },
	"atleast_1d":                withAxesAdded(atLeastVector),
	"atleast_2d":                withAxesAdded(atLeastMatrix),
	"atleast_3d":                withAxesAdded(atLeastVolume),

	"permute":                     func(c *call) any { return c.permuted(c.integers("dims")) },
	"transpose swapaxes swapdims": func(c *call) any { return c.swapped(asInt(c.at(1)), asInt(c.at(2))) },
	"t":                           func(c *call) any { return c.swapped(0, -1) },
	"mT mH":                       func(c *call) any { return c.swapped(-2, -1) },
	"numpy_T matrix_H":            reverseAxes,
	"movedim moveaxis":            moveAxes,

	"expand broadcast_to": func(c *call) any { return c.expanded(c.sizes("size")) },
	"expand_as":           func(c *call) any { return c.expanded(c.tensor("other").Shape()) },
	"broadcast_tensors":   func(c *call) any { return frontend.Broadcast(c.tensors("tensors")...) },

	"slice":    slice,
	"select":   selectOne,
	"narrow":   narrow,
	"diagonal": diagonal,
	"unbind":   unbind,
	"split split_with_sizes unsafe_split unsafe_split_with_sizes": split,
	"chunk unsafe_chunk": func(c *call) any { return c.splitEvery(c.self().Size(c.axis(0)).CeilDiv(c.size("chunks"))) },
	"tensor_split":       splitAt,
	"unfold":             unfold,
	"as_strided":         asStrided,

	"slice_scatter":      writtenTo(slice),
	"select_scatter":     writtenTo(selectOne),
	"diagonal_scatter":   writtenTo(diagonal),
	"as_strided_scatter": writtenTo(asStrided),
}

// writtenTo makes the operator that returns a copy of self, with src in place of a view.
func writtenTo(op operator) operator {
	return func(c *call) any { return op(c).(view).replaced(c.tensor("src")) }
}

// withAxesAdded makes an operator that takes a tensor, or a list of them.
func withAxesAdded(add unaryFunc) operator {
	return func(c *call) any {
		if c.has("tensors") {
			return mapSlice(c.tensors("tensors"), add)
		}
		return c.reshaped(add(c.self()).Shape())
	}
}

func atLeastVector(x frontend.Value) frontend.Value {
	if x.Rank() == 0 {
		return x.Unsqueeze(0)
	}
	return x
}

// keepsLayout tells a result that is its operand from a copy in another memory format.
func (c *call) keepsLayout() bool {
	return slices.EqualFunc(c.selfMeta().Strides, c.resultMeta().Strides, func(a, b symInt) bool {
		x, _ := a.example()
		y, _ := b.example()
		return x == y
	})
}

func contiguous(c *call) any {
	if c.keepsLayout() {
		return c.target()
	}
	return c.self()
}

func convert(c *call) any {
	c.ignore("other")
	if c.flag("copy", false) || c.self().DType() != c.resultType() {
		return c.self()
	}
	return contiguous(c)
}

// reshaped gives a view where PyTorch did. A view keeps the order of the elements in memory, so a
// copy is what turns a tensor that is not contiguous into one that is.
func (c *call) reshaped(shape []frontend.Dim) any {
	if !c.selfMeta().contiguous() && c.resultMeta().contiguous() {
		return c.self().Reshape(shape)
	}
	return view{
		base:   c.target(),
		derive: func(x frontend.Value) frontend.Value { return x.Reshape(shape) },
		merge:  func(base, part frontend.Value) frontend.Value { return part.Reshape(base.Shape()) },
	}
}

func reshape(c *call) any {
	if c.has("dtype") {
		return c.self().Bitcast(c.resultType())
	}
	return c.reshaped(c.sizes("size", "shape"))
}

func flattenAxes(c *call) any {
	return c.reshaped(c.self().Flatten(c.integerOr("start_dim", 0), c.integerOr("end_dim", -1)).Shape())
}

func unflatten(c *call) any {
	axis := c.axis(0)
	return c.reshaped(slices.Replace(c.self().Shape(), axis, axis+1, c.sizes("sizes")...))
}

// squeeze goes by each call's sizes, as PyTorch does, though the file records the example's ranks.
func squeeze(c *call) any {
	x := c.self()
	axes := x.Axes()
	if c.has("dim") && x.Rank() > 0 {
		axes = mapSlice(c.integers("dim"), func(axis int) int { return compose.Position(axis, x.Rank()) })
	}
	x, axes = c.cases.UnitAxes(x, axes, c.origin())
	if recorded := c.resultMeta().Sizes; recorded != nil && len(recorded) != x.Rank()-len(axes) {
		c.misrecorded = true
	}
	if x != c.self() { // it carries a demand
		c.target().value = x
	}
	return c.reshaped(x.Squeeze(axes...).Shape())
}

func inverse(order []int) []int {
	undo := make([]int, len(order))
	for to, from := range order {
		undo[compose.Position(from, len(order))] = to
	}
	return undo
}

func (c *call) permuted(order []int) view {
	return view{
		base:   c.target(),
		derive: func(x frontend.Value) frontend.Value { return x.Permute(order...) },
		merge:  func(_, part frontend.Value) frontend.Value { return part.Permute(inverse(order)...) },
	}
}

func (c *call) swapped(a, b int) view {
	order := c.self().Axes()
	if rank := len(order); rank > 0 {
		a, b = compose.Position(a, rank), compose.Position(b, rank)
		order[a], order[b] = b, a
	}
	return c.permuted(order)
}

func reverseAxes(c *call) any {
	order := c.self().Axes()
	slices.Reverse(order)
	return c.permuted(order)
}

func moveAxes(c *call) any {
	rank, sources, destinations := c.self().Rank(), c.integers("source"), c.integers("destination")
	if len(sources) != len(destinations) {
		frontend.Failf("the axes %v cannot move to %v", sources, destinations)
	}
	moved, rest := map[int]int{}, c.self().Axes()
	for i, source := range sources {
		moved[compose.Position(destinations[i], rank)] = compose.Position(source, rank)
		rest = slices.DeleteFunc(rest, func(axis int) bool { return axis == compose.Position(source, rank) })
	}
	for position := range rank {
		if source, isMoved := moved[position]; isMoved && position <= len(rest) {
			rest = slices.Insert(rest, position, source)
		}
	}
	return c.permuted(rest)
}

func (c *call) expanded(shape []frontend.Dim) view {
	return view{base: c.target(), derive: func(x frontend.Value) frontend.Value { return x.Expand(shape) }}
}

// spliced returns base with part in place of a run along an axis, whose start is as in a slice.
func spliced(base, part frontend.Value, axis int, start frontend.Dim) frontend.Value {
	head := base.Slice(axis, 0, start, 1)
	end := head.Size(axis).Add(part.Size(axis))
	return frontend.Cat(axis, head, part, base.Narrow(axis, end, base.Size(axis).Sub(end)))
}

func (c *call) narrowed(axis int, start, length frontend.Dim) view {
	return view{
		base:   c.target(),
		derive: func(x frontend.Value) frontend.Value { return x.Narrow(axis, start, length) },
		merge:  func(base, part frontend.Value) frontend.Value { return spliced(base, part, axis, start) },
	}
}

func narrow(c *call) any { return c.narrowed(c.axis(0), c.size("start"), c.size("length")) }

func slice(c *call) any {
	axis, start, end, step := c.axis(0), c.sizeOr("start", 0), c.sizeOr("end", math.MaxInt64), c.sizeOr("step", 1)
	v := view{base: c.target(), derive: func(x frontend.Value) frontend.Value { return x.Slice(axis, start, end, step) }}
	if step == frontend.DimOf(1) {
		v.merge = func(base, part frontend.Value) frontend.Value { return spliced(base, part, axis, start) }
	}
	return v
}

func (c *call) selected(axis int, position frontend.Dim) view {
	return view{
		base:   c.target(),
		derive: func(x frontend.Value) frontend.Value { return x.Index(axis, position) },
		merge: func(base, part frontend.Value) frontend.Value {
			return spliced(base, part.Unsqueeze(axis), axis, position)
		},
	}
}

func selectOne(c *call) any { return c.selected(c.axis(0), c.size("index")) }

func unbind(c *call) any {
	parts := make([]any, len(c.outputs))
	for i := range parts {
		parts[i] = c.selected(c.axis(0), frontend.DimOf(i))
	}
	c.require(c.origin(), condition{a: c.self().Size(c.axis(0)), b: frontend.DimOf(len(parts)), equal: true}, "as many parts as when it was exported")
	return parts
}

// cut returns the views between successive positions along the axis dim, from 0 to its end.
func (c *call) cut(positions []frontend.Dim) []any {
	axis, start := c.axis(0), frontend.DimOf(0)
	return mapSlice(append(positions, c.self().Size(axis)), func(end frontend.Dim) any {
		part := c.narrowed(axis, start, end.Sub(start))
		start = end
		return part
	})
}

// cutAt cuts as many parts as the node has results, given where each one after the first starts.
func (c *call) cutAt(start func(part int) frontend.Dim) []any {
	var positions []frontend.Dim
	for i := 1; i < len(c.outputs); i++ {
		positions = append(positions, start(i))
	}
	return c.cut(positions)
}

func (c *call) splitEvery(length frontend.Dim) []any {
	c.require(c.origin(), condition{a: length.Mul(len(c.outputs)), b: c.self().Size(c.axis(0))}, "as many parts as when it was exported")
	return c.cutAt(func(part int) frontend.Dim { return length.Mul(part) })
}

func split(c *call) any {
	if _, listed := c.at(1).([]any); !listed {
		return c.splitEvery(asDim(c.at(1)))
	}
	start := frontend.DimOf(0)
	return mapSlice(c.sizes("split_sizes", "split_size"), func(length frontend.Dim) any {
		part := c.narrowed(c.axis(0), start, length)
		start = start.Add(length)
		return part
	})
}

func splitAt(c *call) any {
	x, axis := c.self(), c.axis(0)
	if c.has("indices") {
		return c.cut(mapSlice(c.sizes("indices"), func(end frontend.Dim) frontend.Dim { return x.Slice(axis, 0, end, 1).Size(axis) }))
	}
	size, count := x.Size(axis), c.size("sections")
	return c.cutAt(func(part int) frontend.Dim { return size.Div(count).Mul(part).Add(size.Mod(count).Min(part)) })
}

// endingWith returns the order of x's axes in which the given ones come last.
func endingWith(x frontend.Value, last ...int) []int {
	last = mapSlice(last, func(axis int) int { return compose.Position(axis, x.Rank()) })
	return append(slices.DeleteFunc(x.Axes(), func(axis int) bool { return slices.Contains(last, axis) }), last...)
}

func diagonal(c *call) any {
	order, offset := endingWith(c.self(), c.integerOr("dim1", 0), c.integerOr("dim2", 1)), c.integerOr("offset", 0)
	return view{base: c.target(), derive: func(x frontend.Value) frontend.Value { return diagonalOf(x.Permute(order...), offset) }}
}

// diagonalOf returns a diagonal of the matrices in the last two axes.
func diagonalOf(x frontend.Value, offset int) frontend.Value {
	x = x.Slice(-2, max(-offset, 0), math.MaxInt, 1).Slice(-1, max(offset, 0), math.MaxInt, 1)
	side := x.Size(-1).Min(x.Size(-2))
	return x.Narrow(-2, 0, side).Narrow(-1, 0, side).Flatten(-2, -1).Slice(-1, 0, math.MaxInt, side.Add(1))
}

func unfold(c *call) any {
	axis, size, step := c.integer("dimension"), c.size("size"), c.size("step")
	return view{base: c.target(), derive: func(x frontend.Value) frontend.Value { return x.Windows(axis, size, step, 1) }}
}

// asStrided addresses self's memory, whose order the recorded strides give. It must have no gaps.
func asStrided(c *call) any {
	meta, shape, strides, offset := c.selfMeta(), c.sizes("size"), c.sizes("stride"), c.sizeOr("storage_offset", 0)
	order := c.self().Axes()
	if len(meta.Strides) != len(order) || len(meta.Sizes) != len(order) || len(strides) != len(shape) {
		frontend.Failf("the sizes and the strides differ in number")
	}
	stride := func(axis int) int {
		n, _ := meta.Strides[axis].example()
		return n
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(stride(b), stride(a)) })
	inMemory := tensorMeta{
		Sizes:   mapSlice(order, func(axis int) symInt { return meta.Sizes[axis] }),
		Strides: mapSlice(order, func(axis int) symInt { return meta.Strides[axis] }),
	}
	if !inMemory.contiguous() || meta.Offset != (symInt{}) {
		frontend.Failf("strides over a part of another tensor are not supported")
	}
	return view{base: c.target(), derive: func(x frontend.Value) frontend.Value {
		memory := x.Permute(order...).Flatten(0, -1)
		if count, dense := denseCount(shape, strides); dense {
			return memory.Narrow(0, offset, count).Reshape(shape)
		}
		positions := offset.Value()
		for axis, size := range shape {
			positions = positions.Unsqueeze(-1).Add(frontend.Range(0, size, 1).Mul(strides[axis]))
		}
		return memory.Take(0, positions)
	}}
}

// denseCount returns the number of elements in a shape, and whether the strides are row-major.
func denseCount(shape, strides []frontend.Dim) (count frontend.Dim, dense bool) {
	count = frontend.DimOf(1)
	for axis, size := range slices.Backward(shape) {
		if size != frontend.DimOf(1) && strides[axis] != count {
			return count, false
		}
		count = count.Mul(size)
	}
	return count, true
}
