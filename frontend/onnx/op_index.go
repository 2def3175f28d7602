package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var indexOperators = table{
	"Compress":        one(compress),
	"Gather":          one(gather),
	"GatherElements":  one(gatherElements),
	"GatherND":        one(gatherND),
	"NonZero":         one(nonZero),
	"OneHot":          one(oneHot),
	"Scatter":         one(scatterElements),
	"ScatterElements": one(scatterElements),
	"ScatterND":       one(scatterND),
	"TensorScatter":   one(tensorScatter),
	"TopK":            many(topK),
	"Unique":          many(unique),
}

func gather(n *node) value { return n.in(0).Take(n.int("axis", 0), n.in(1)) }

func gatherElements(n *node) value { return n.in(0).TakeAlong(n.int("axis", 0), n.in(1)) }

func gatherND(n *node) value {
	x, coordinates := n.in(0), unstack(n.in(1), -1)
	var batch []value
	for axis := range n.int("batch_dims", 0) {
		batch = append(batch, compose.Along(frontend.Range(0, x.Size(axis), 1), axis, firstOr(coordinates, x)))
	}
	return x.TakeAt(slices.Concat(batch, coordinates)...)
}

func (n *node) merge() frontend.Merge {
	return choice(n, "reduction", "none", map[string]frontend.Merge{
		"none": frontend.MergeReplace, "add": frontend.MergeAdd, "mul": frontend.MergeMul, "max": frontend.MergeMax, "min": frontend.MergeMin,
	})
}

func scatterElements(n *node) value {
	return n.in(0).PutAlong(n.int("axis", 0), n.merge(), n.in(1), n.in(2))
}

func scatterND(n *node) value { return n.in(0).PutAt(n.merge(), n.in(2), unstack(n.in(1), -1)...) }

func tensorScatter(n *node) value {
	cache, update, axis := n.in(0), n.in(1), n.int("axis", -2)
	slots := compose.Positions(update, axis)
	if n.given(2) {
		slots = slots.Add(compose.Along(n.in(2), 0, update))
	}
	if choice(n, "mode", "linear", map[string]bool{"linear": false, "circular": true}) {
		slots = slots.Mod(cache.Size(axis))
	}
	return cache.PutAlong(axis, frontend.MergeReplace, slots.Expand(update.Shape()), update)
}

func nonZero(n *node) value {
	x := n.in(0)
	return frontend.Stack(0, x.NonZero()...).Narrow(0, 0, x.Rank())
}

func compress(n *node) value {
	x := n.in(0)
	if !n.has("axis") {
		x = x.Flatten(0, -1)
	}
	return x.Take(n.int("axis", 0), n.in(1).NonZero()[0])
}

func topK(n *node) []value {
	x, axis := n.in(0), n.int("axis", -1)
	k := frontend.DimOf(n.int("k", 0))
	if n.given(1) {
		k = n.size(1)
	}
	if _, most := k.Bounds(); most > 1<<32 { // it is read from data, so give it the axis's bound
		x = x.RequireAtLeast(x.Size(axis), k, "k to be at most the size of the axis").RequireAtLeast(k, 0, "k not to be negative")
		k = k.Max(0).Min(x.Size(axis))
	}
	values, indices := x.TopK(axis, k, n.int("largest", 1) != 0)
	return []value{values, indices}
}

func oneHot(n *node) value {
	indices, depth := n.in(0).Cast(tensor.Int64), n.in(1).Cast(tensor.Int64).Reshape().Dims()[0]
	if n.opset >= 11 {
		indices = frontend.Where(indices.Less(0), indices.Add(depth), indices)
	}
	return frontend.Where(compose.OneHot(indices, depth, n.int("axis", -1)), n.in(2).Index(0, 1), n.in(2).Index(0, 0))
}

func unique(n *node) []value {
	x := n.in(0)
	if !n.has("axis") {
		x = x.Flatten(0, -1)
	}
	u := compose.UniqueAlong(x, n.int("axis", 0), n.int("sorted", 1) != 0)
	return []value{u.Values, u.First, u.Inverse, u.Counts}
}
