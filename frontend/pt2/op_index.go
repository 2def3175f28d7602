package pt2

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var indexOperators = map[string]operator{
	"index _unsafe_index":         index,
	"index_put _unsafe_index_put": indexPut,
	"embedding":                   func(c *call) any { c.ignore("padding_idx"); return c.self().Take(0, c.positions("indices")) },
	"embedding_bag _embedding_bag _embedding_bag_forward_only": embeddingBag,
	"index_select":     func(c *call) any { return c.self().Take(c.axis(0), atLeastVector(c.positions("index"))) },
	"take":             func(c *call) any { return c.self().Flatten(0, -1).Take(0, c.tensor("index")) },
	"gather":           func(c *call) any { return c.self().TakeAlong(c.axis(0), c.positions("index")) },
	"take_along_dim":   takeAlong,
	"index_add":        func(c *call) any { return c.putSlices(frontend.MergeAdd, c.positions("index")) },
	"index_copy":       func(c *call) any { return c.putSlices(frontend.MergeReplace, c.positions("index")) },
	"index_fill":       func(c *call) any { return c.putSlices(frontend.MergeReplace, c.tensor("index")) },
	"scatter":          scatter,
	"scatter_add":      func(c *call) any { return c.scattered(c.self(), frontend.MergeAdd, c.promoted(3)) },
	"scatter_reduce":   func(c *call) any { return c.reducedInto(c.scattered) },
	"index_reduce":     indexReduce,
	"masked_select":    maskedSelect,
	"masked_scatter":   maskedScatter,
	"nonzero argwhere": func(c *call) any { return frontend.Stack(1, c.self().NonZero()...) },
	"nonzero_static":   fixedNonZero,
	"nonzero_numpy":    func(c *call) any { return c.self().NonZero() },
}

// positions returns indices that may not be negative. PyTorch counts from the end only in x[indices],
// take, take_along_dim with a dim, and index_fill.
func (c *call) positions(name string) frontend.Value { return compose.FromStart(c.tensor(name)) }

// An advancedIndex is a list of index tensors and Nones, resolved as NumPy does.
type advancedIndex struct {
	coordinates []frontend.Value
	order       []int // of the tensor's axes, with the indexed ones first
	position    int   // of the indices' axes in the result: 0 unless the indexed axes are adjacent
	rank        int   // of the indices, once they are broadcast
}

func (c *call) advancedIndex() advancedIndex {
	var a advancedIndex
	x, axis := c.self(), 0
	for _, operand := range c.list("indices") {
		if operand == nil {
			axis++
			continue
		}
		coordinates := []frontend.Value{readTensor(operand)}
		if mask := coordinates[0]; mask.DType() == tensor.Bool || mask.DType() == tensor.Uint8 {
			for i, size := range mask.Shape() {
				mask = mask.RequireEqual(size, x.Size(axis+i), "the mask to have the sizes of the axes that it selects from")
			}
			coordinates = mask.NonZero()
		}
		for _, coordinate := range coordinates {
			a.coordinates, a.order, a.rank = append(a.coordinates, coordinate), append(a.order, axis), max(a.rank, coordinate.Rank())
			axis++
		}
	}
	count := len(a.order)
	if count == 0 || axis > x.Rank() {
		frontend.Failf("%d index tensors over %d axes do not suit %v", count, axis, x)
	}
	if a.order[count-1]-a.order[0] == count-1 {
		a.position = a.order[0]
	}
	a.order = append(a.order, slices.DeleteFunc(x.Axes(), func(axis int) bool { return slices.Contains(a.order, axis) })...)
	return a
}

// resultOrder returns the permutation that takes the indices' axes from the front to their position.
func (a advancedIndex) resultOrder(picked frontend.Value) []int {
	axes := picked.Axes()
	return slices.Concat(axes[a.rank:a.rank+a.position], axes[:a.rank], axes[a.rank+a.position:])
}

func index(c *call) any {
	a := c.advancedIndex()
	if len(a.coordinates) == 1 {
		return c.self().Take(a.position, a.coordinates[0])
	}
	picked := c.self().Permute(a.order...).TakeAt(a.coordinates...)
	return picked.Permute(a.resultOrder(picked)...)
}

func indexPut(c *call) any {
	x, updates, merge := c.self(), c.promoted(2), frontend.MergeReplace
	if c.flag("accumulate", false) {
		merge = frontend.MergeAdd
	}
	// x[mask] = scalar needs no size that depends on data.
	if indices := c.list("indices"); len(indices) == 1 && typeOf(indices[0]) == tensor.Bool && updates.Rank() == 0 && merge == frontend.MergeReplace {
		mask := readTensor(indices[0])
		for mask.Rank() < x.Rank() {
			mask = mask.Unsqueeze(-1)
		}
		return frontend.Where(mask.Expand(x.Shape()), updates, x)
	}
	a := c.advancedIndex()
	rank := a.rank + x.Rank() - len(a.coordinates)
	for updates = withRank(updates, rank); updates.Rank() > rank; {
		updates = updates.Squeeze(0)
	}
	if len(a.coordinates) == 1 && a.rank == 1 {
		return putAlongAxis(x, a.position, merge, updates, a.coordinates[0])
	}
	updates = updates.Permute(inverse(a.resultOrder(updates))...)
	return x.Permute(a.order...).PutAt(merge, updates, a.coordinates...).Permute(inverse(a.order)...)
}

func takeAlong(c *call) any {
	x, axis := c.flatUnlessDim()
	indices := c.tensor("indices")
	if !c.has("dim") {
		indices = compose.FromStart(indices).Flatten(0, -1)
	}
	shape := frontend.Broadcast(x.Narrow(axis, 0, 1), indices)[0].Shape()
	return x.Expand(slices.Replace(slices.Clone(shape), axis, axis+1, x.Size(axis))).TakeAlong(axis, indices.Expand(shape))
}

func (c *call) putSlices(merge frontend.Merge, positions frontend.Value) frontend.Value {
	x := c.self()
	return putAlongAxis(x, c.axis(0), merge, withRank(c.scaled(c.promoted(3), "alpha"), x.Rank()), atLeastVector(positions))
}

// putAlongAxis merges slices into x at a vector of positions. Sums along the last axis are worth two transposes, which make them sums of rows.
func putAlongAxis(x frontend.Value, axis int, merge frontend.Merge, updates, positions frontend.Value) frontend.Value {
	if axis = compose.Position(axis, x.Rank()); axis == 0 || axis == x.Rank()-1 && merge != frontend.MergeReplace {
		return x.MoveAxis(axis, 0).PutAt(merge, updates.MoveAxis(axis, 0), positions).MoveAxis(0, axis)
	}
	shape := slices.Replace(x.Shape(), axis, axis+1, positions.Size(0))
	return x.PutAlong(axis, merge, withRank(positions, x.Rank()).Transpose(axis, -1).Expand(shape), updates.Expand(shape))
}

// scattered merges updates, a tensor or a scalar, into x at the operands dim and index.
func (c *call) scattered(x frontend.Value, merge frontend.Merge, updates frontend.Value) frontend.Value {
	positions := c.positions("index")
	if updates.Rank() == 0 {
		updates = updates.Expand(positions.Shape())
	}
	return x.PutAlong(c.axis(0), merge, positions, updates)
}

var merges = map[string]frontend.Merge{
	"": frontend.MergeReplace, "add": frontend.MergeAdd, "sum": frontend.MergeAdd, "mean": frontend.MergeAdd,
	"multiply": frontend.MergeMul, "prod": frontend.MergeMul, "amax": frontend.MergeMax, "amin": frontend.MergeMin,
}

func scatter(c *call) any {
	return c.scattered(c.self(), option(c, "reduce", "", merges), c.promoted(3))
}

func indexReduce(c *call) any {
	return c.reducedInto(func(x frontend.Value, merge frontend.Merge, updates frontend.Value) frontend.Value {
		return putAlongAxis(x, c.axis(0), merge, withRank(updates, x.Rank()), atLeastVector(c.positions("index")))
	})
}

// reducedInto merges the fourth operand into self, at the places that put knows.
func (c *call) reducedInto(put func(x frontend.Value, merge frontend.Merge, updates frontend.Value) frontend.Value) frontend.Value {
	merge := option(c, "reduce", "", merges)
	reduce := func(x, updates frontend.Value) frontend.Value {
		if !c.flag("include_self", true) { // start each reduction from something that it cannot notice
			start := updates
			if neutral, exists := map[frontend.Merge]int{frontend.MergeAdd: 0, frontend.MergeMul: 1}[merge]; exists {
				start = frontend.Full(x.DType(), neutral)
			}
			x = put(x, frontend.MergeReplace, start)
		}
		return put(x, merge, updates)
	}
	x := reduce(c.self(), c.promoted(3))
	if c.text("reduce", "") != "mean" {
		return x
	}
	counts := reduce(frontend.Full(x.DType(), 1, x.Shape()), frontend.Full(x.DType(), 1))
	if x.DType().IsFloat() {
		return x.Div(counts)
	}
	return x.FloorDiv(counts)
}

// fixedNonZero gives as many coordinates as it is told to, so no size is read from the data.
func fixedNonZero(c *call) any {
	x := c.self()
	flat := x.Cast(tensor.Bool).Flatten(0, -1).Cast(tensor.Int64).CumSum(0).SearchSorted(frontend.Range(0, c.size("size"), 1), true)
	coordinates := mapSlice(x.Axes(), func(axis int) frontend.Value {
		return frontend.Where(flat.Less(x.Len()), flat.Div(compose.Product(x.Shape()[axis+1:])).Rem(x.Size(axis)), c.sizeOr("fill_value", -1))
	})
	return frontend.Stack(1, coordinates...)
}

func maskedSelect(c *call) any {
	both := frontend.Broadcast(c.self(), c.tensor("mask"))
	return both[0].Flatten(0, -1).Take(0, both[1].Flatten(0, -1).NonZero()[0])
}

func maskedScatter(c *call) any {
	both := frontend.Broadcast(c.self(), c.tensor("mask"))
	x, mask := both[0], both[1]
	// Counting from 1 leaves slot 0 to the elements before the first marked one.
	ranks := mask.Flatten(0, -1).Cast(tensor.Int64).CumSum(0).Reshape(x.Shape())
	return frontend.Where(mask, c.tensor("source").Flatten(0, -1).Pad(0, 1, 0, 0).Take(0, ranks), x)
}

// embeddingBag reduces the vectors of each run of indices. The operand offsets holds where the runs start.
func embeddingBag(c *call) any {
	ids, dtype, mode := c.tensor("indices"), c.resultType(), numbered(c, "mode", "sum", "mean", "amax")
	vectors, neutral := c.self().Take(0, compose.FromStart(ids)), frontend.Full(dtype, 0)
	if c.has("per_sample_weights") {
		vectors = vectors.Mul(c.tensor("per_sample_weights").Unsqueeze(1))
	}
	if mode == "amax" {
		neutral = frontend.Full(dtype, math.Inf(-1))
	}
	// Bags are numbered from 1, and bag 0 has what lies before the first. Taking the offsets from a range checks them.
	length := ids.Size(0)
	starts := frontend.Range(0, length.Add(1), 1).Take(0, c.positions("offsets"))
	bags, slots := starts.SearchSorted(frontend.Range(0, length, 1), true), starts.Size(0).Add(1)
	counts := starts.Pad(0, 0, 1, length).Sub(starts.Pad(0, 1, 0, 0))
	if padding := c.integerOr("padding_idx", -1); padding >= 0 {
		vectors = frontend.Where(ids.Equal(padding).Unsqueeze(1), neutral, vectors)
		counts = frontend.Full(tensor.Int64, 0, slots).PutAt(frontend.MergeAdd, ids.NotEqual(padding).Cast(tensor.Int64), bags)
	}
	reduced := neutral.Expand(slots, vectors.Size(1)).PutAt(merges[mode], vectors, bags)
	switch counts = counts.Unsqueeze(1); mode {
	case "mean":
		reduced = reduced.Div(counts.Max(1).Cast(dtype))
	case "amax":
		reduced = frontend.Where(counts.Equal(0), 0, reduced)
	}
	return reduced.Narrow(0, 1, starts.Size(0).Sub(c.integerOr("include_last_offset", 0)))
}
