package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var orderOperators = map[string]operator{
	"sort":                sort,
	"argsort":             func(c *call) any { return c.sortOrder() },
	"topk":                topK,
	"bucketize":           func(c *call) any { return c.insertionPoints(c.at(1), c.at(0)) },
	"searchsorted":        func(c *call) any { return c.insertionPoints(c.at(0), c.at(1)) },
	"_unique2 unique_dim": unique(func(x frontend.Value, axis int) compose.Unique { return compose.UniqueAlong(x, axis, true) }),
	"histc":               histogram,
	"kthvalue":            kthValue,
	"median":              median,
	"quantile":            quantile,
	"msort":               func(c *call) any { return c.self().TakeAlong(0, c.self().ArgSort(0, false)) },
	"unique_consecutive":  unique(compose.RunsAlong),
	"bincount":            binCount,
}

func (c *call) sortOrder() frontend.Value {
	return c.self().ArgSort(c.axis(-1), c.flag("descending", false))
}

func sort(c *call) any {
	order := c.sortOrder()
	return []any{c.self().TakeAlong(c.axis(-1), order), order}
}

func topK(c *call) any {
	values, indices := c.self().TopK(c.axis(-1), c.size("k"), c.flag("largest", true))
	return []any{values, indices}
}

// picked returns the elements at one position along an axis of x for each row, and those positions.
func (c *call) picked(x frontend.Value, axis int, positions frontend.Value) []frontend.Value {
	values := x.TakeAlong(axis, positions)
	if c.flag("keepdim", false) && c.self().Rank() > 0 {
		return []frontend.Value{values, positions}
	}
	return []frontend.Value{values.Squeeze(axis), positions.Squeeze(axis)}
}

func kthValue(c *call) any {
	x, axis := atLeastVector(c.self()), c.integerOr("dim", -1)
	return c.picked(x, axis, x.ArgSort(axis, false).Narrow(axis, c.size("k").Sub(1), 1))
}

// median takes the lower of two middle elements, or a NaN if there is one.
func median(c *call) any {
	c.ignore("dim")
	x, axis := c.flatUnlessDim()
	nan, middle := x.IsNaN(), x.ArgSort(axis, false).Narrow(axis, x.Size(axis).Sub(1).Div(2), 1)
	firstNaN := nan.Cast(tensor.Uint8).ArgMax(axis).Unsqueeze(axis)
	return c.picked(x, axis, frontend.Where(nan.MaxOf(axis).Unsqueeze(axis), firstNaN, middle))[:len(c.outputs)]
}

// quantile gives NaN where there is one, which sorts last.
func quantile(c *call) any {
	c.ignore("dim")
	x, axis := c.flatUnlessDim()
	x = x.MoveAxis(axis, -1)
	sorted, last := x.TakeAlong(-1, x.ArgSort(-1, false)), x.Size(-1).Sub(1)
	ranks := c.promoted(1).Mul(last)
	at := func(ranks frontend.Value) frontend.Value {
		return sorted.Take(-1, compose.FromStart(ranks.Cast(tensor.Int64).Flatten(0, -1)))
	}
	lower, higher := at(ranks.Floor()), at(ranks.Ceil())
	y := option(c, "interpolation", "linear", map[string]frontend.Value{
		"lower": lower, "higher": higher, "nearest": at(ranks.Round()),
		"midpoint": higher.Sub(lower).Mul(0.5).Add(lower), "linear": higher.Sub(lower).Mul(ranks.Sub(ranks.Floor())).Add(lower),
	})
	y = frontend.Where(sorted.Narrow(-1, last, 1).IsNaN(), math.NaN(), y).MoveAxis(-1, 0)
	kept := y.Shape()[1:]
	if c.flag("keepdim", false) {
		kept = c.self().Shape()
		for _, reduced := range c.reducedAxes() {
			kept[compose.Position(reduced, len(kept))] = frontend.DimOf(1)
		}
	}
	return y.Reshape(ranks.Shape(), kept)
}

// insertionPoints counts the elements of sorted vectors that go before each value.
func (c *call) insertionPoints(vectors, values any) frontend.Value {
	sorted, x := inCommonType(vectors, values)
	if c.has("sorter") {
		sorted = sorted.TakeAlong(-1, c.positions("sorter"))
	}
	right, side := c.flag("right", false), c.text("side", "left")
	return sorted.SearchSorted(x, right || side == "right")
}

func histogram(c *call) any {
	x, bins := asFloat(c.at(0)).Flatten(0, -1), c.sizeOr("bins", 100)
	least, most := asFloat(c.argOr("min", 0.0)), asFloat(c.argOr("max", 0.0))
	unset := least.Equal(most)
	least, most = frontend.Where(unset, x.MinOf(0), least), frontend.Where(unset, x.MaxOf(0), most)
	margin := least.Equal(most).Cast(tensor.Float64)
	least, most = least.Sub(margin), most.Add(margin)
	bin := x.Sub(least).Mul(bins).Div(most.Sub(least)).Cast(tensor.Int64).Clamp(0, bins.Sub(1))
	inside := x.GreaterEqual(least).And(x.LessEqual(most)).Cast(tensor.Int64)
	return frontend.Full(tensor.Int64, 0, bins).PutAt(frontend.MergeAdd, inside, bin)
}

func unique(find func(x frontend.Value, axis int) compose.Unique) operator {
	return func(c *call) any {
		c.ignore("return_inverse", "return_counts")
		u := find(c.flatUnlessDim())
		if !c.has("dim") {
			u.Inverse = u.Inverse.Reshape(c.self().Shape())
		}
		// The file records the input's type for all three, so the integers must escape the cast to it.
		return []any{u.Values, &variable{value: u.Inverse}, &variable{value: u.Counts}}
	}
}

func binCount(c *call) any {
	x, weights := c.self().Cast(tensor.Int64), frontend.Full(tensor.Int64, 1)
	if c.has("weights") {
		if weights = c.tensor("weights"); weights.DType() != tensor.Float32 {
			weights = weights.Cast(tensor.Float64)
		}
	}
	bins := x.Pad(0, 1, 0, -1).MaxOf(0).Add(1).Measure(0, math.MaxInt32).Max(c.sizeOr("minlength", 0))
	counts := frontend.Full(weights.DType(), 0, bins).PutAt(frontend.MergeAdd, weights, compose.FromStart(x))
	return &variable{value: counts} // the file records int64 whatever the weights are
}
