package pt2

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

type reduceFunc = func(x frontend.Value, axes ...int) frontend.Value

var reductionOperators = map[string]operator{
	"sum":    reduction(frontend.Value.Sum),
	"nansum": reduction(nanSum),
	"prod":   reduction(frontend.Value.Prod),
	"mean":   reduction(frontend.Value.Mean),
	"nanmean": reduction(func(x frontend.Value, axes ...int) frontend.Value {
		return nanSum(x, axes...).Div(x.IsNaN().Not().Cast(x.DType()).Sum(axes...))
	}),
	"amax": reduction(frontend.Value.MaxOf),
	"amin": reduction(frontend.Value.MinOf),
	"aminmax": func(c *call) any {
		return []any{c.reduced(c.self(), frontend.Value.MinOf), c.reduced(c.self(), frontend.Value.MaxOf)}
	},
	"any":                     func(c *call) any { return c.reduced(c.self().Cast(tensor.Bool), frontend.Value.MaxOf) },
	"all":                     func(c *call) any { return c.reduced(c.self().Cast(tensor.Bool), frontend.Value.MinOf) },
	"count_nonzero":           func(c *call) any { return c.reduced(c.self().Cast(tensor.Bool).Cast(tensor.Int64), frontend.Value.Sum) },
	"logsumexp":               reduction(compose.LogSumExp),
	"var":                     func(c *call) any { return c.variance() },
	"std":                     func(c *call) any { return c.variance().Sqrt() },
	"var_mean":                func(c *call) any { return []any{c.variance(), c.reduced(c.working(0), frontend.Value.Mean)} },
	"std_mean":                func(c *call) any { return []any{c.variance().Sqrt(), c.reduced(c.working(0), frontend.Value.Mean)} },
	"linalg_vector_norm norm": func(c *call) any { return c.reduced(c.working(0), vectorNorm(c.floatOr("ord", c.floatOr("p", 2)))) },
	"trapezoid trapz":         func(c *call) any { return c.trapezoids().Sum(c.axis(-1)) },
	"cumulative_trapezoid":    func(c *call) any { return c.trapezoids().CumSum(c.axis(-1)) },
	"linalg_matrix_norm":      matrixNorm,
	"linalg_norm":             norm,
	"dist": func(c *call) any {
		return vectorNorm(c.floatOr("p", 2))(c.working(0).Sub(c.working(1)).Flatten(0, -1), 0)
	},
	"renorm":               limitNorms,
	"cosine_similarity":    cosineSimilarity,
	"pairwise_distance":    pairwiseDistance,
	"cdist _cdist_forward": distances,

	"max":    extremum(frontend.Value.Max, frontend.Value.MaxOf, frontend.Value.ArgMax),
	"min":    extremum(frontend.Value.Min, frontend.Value.MinOf, frontend.Value.ArgMin),
	"argmax": func(c *call) any { return c.reduced(c.self(), flatPosition(frontend.Value.ArgMax)) },
	"argmin": func(c *call) any { return c.reduced(c.self(), flatPosition(frontend.Value.ArgMin)) },

	"cummax":                     runningExtreme(frontend.Value.CumMax),
	"cummin":                     runningExtreme(frontend.Value.CumMin),
	"logcumsumexp _logcumsumexp": normalizing(func(x frontend.Value, axis int) frontend.Value { return compose.LogCumSumExp(compose.Widen(x), axis) }),
	"cumsum":                     normalizing(frontend.Value.CumSum),
	"cumprod":                    normalizing(frontend.Value.CumProd),
}

func reduction(f reduceFunc) operator {
	return func(c *call) any { return c.reduced(c.working(0), f) }
}

// reducedAxes returns the operand dim, or all axes if it names none.
func (c *call) reducedAxes() []int {
	if axes := c.integers("dim"); len(axes) > 0 && c.self().Rank() > 0 {
		return axes
	}
	return c.self().Axes()
}

func (c *call) reduced(x frontend.Value, f reduceFunc) frontend.Value {
	axes := c.reducedAxes()
	if x = f(x, axes...); c.flag("keepdim", false) {
		return x.Unsqueeze(axes...)
	}
	return x
}

func nanSum(x frontend.Value, axes ...int) frontend.Value {
	return frontend.Where(x.IsNaN(), 0, x).Sum(axes...)
}

func (c *call) variance() frontend.Value {
	correction := c.floatOr("correction", c.floatOr("unbiased", 1))
	return c.reduced(c.working(0), func(x frontend.Value, axes ...int) frontend.Value {
		count := compose.Product(mapSlice(axes, x.Size))
		freedom := frontend.Full(x.DType(), count).Sub(correction).Relu()
		return square(x.Sub(x.Mean(axes...).Unsqueeze(axes...))).Sum(axes...).Div(freedom)
	})
}

func vectorNorm(order float64) reduceFunc {
	return func(x frontend.Value, axes ...int) frontend.Value {
		switch order {
		case 0:
			return x.NotEqual(0).Cast(x.DType()).Sum(axes...)
		case 1:
			return x.Abs().Sum(axes...)
		case 2:
			return square(x).Sum(axes...).Sqrt()
		case math.Inf(1):
			return x.Abs().MaxOf(axes...)
		case math.Inf(-1):
			return x.Abs().MinOf(axes...)
		}
		return x.Abs().Pow(order).Sum(axes...).Pow(1 / order)
	}
}

func norm(c *call) any {
	if !c.has("ord") || c.arg("ord") == "fro" {
		return c.reduced(c.working(0), vectorNorm(2))
	}
	if len(c.reducedAxes()) != 1 {
		return matrixNorm(c)
	}
	return c.reduced(c.working(0), vectorNorm(c.floatOr("ord", 2)))
}

func matrixNorm(c *call) any {
	x, axes := c.working(0), []int{-2, -1}
	if c.has("dim") {
		axes = c.integers("dim")
	}
	mustCount(axes, 2)
	if order := c.argOr("ord", "fro"); order == "fro" {
		x = vectorNorm(2)(x, axes...)
	} else if order == "nuc" || math.Abs(asFixedFloat(order)) == 2 {
		frontend.Failf("norms of singular values are not supported")
	} else {
		summed, extreme := axes[0], frontend.Value.MaxOf
		if math.IsInf(asFixedFloat(order), 0) {
			summed = axes[1]
		}
		if asFixedFloat(order) < 0 {
			extreme = frontend.Value.MinOf
		}
		x = extreme(x.Abs().Sum(summed).Unsqueeze(summed), axes...)
	}
	if c.flag("keepdim", false) {
		return x.Unsqueeze(axes...)
	}
	return x
}

// trapezoids returns the area between each two neighbours along the axis dim.
func (c *call) trapezoids() frontend.Value {
	y, axis, widths := c.working(0), c.axis(-1), c.number("dx", 1)
	neighbours := func(x frontend.Value, join binaryFunc) frontend.Value {
		return join(x.Slice(axis, 1, math.MaxInt, 1), x.Slice(axis, 0, -1, 1))
	}
	if c.has("x") {
		x := c.number("x", 0)
		if x.Rank() == 1 {
			x = compose.Along(x, axis, y)
		}
		widths = neighbours(withRank(x, y.Rank()), frontend.Value.Sub)
	}
	return neighbours(y, frontend.Value.Add).Mul(widths).Div(2)
}

func limitNorms(c *call) any {
	x, axis, most := c.working(0), c.axis(0), c.number("maxnorm", 0)
	norms := compose.Along(vectorNorm(c.floatOr("p", 2))(x, slices.Delete(x.Axes(), axis, axis+1)...), axis, x)
	return x.Mul(frontend.Where(norms.Greater(most), most.Div(norms.Add(1e-7)), 1))
}

func cosineSimilarity(c *call) any {
	axis := c.integerOr("dim", 1)
	unit := mapSlice(frontend.Broadcast(c.working(0), c.working(1)), func(x frontend.Value) frontend.Value {
		return x.Div(vectorNorm(2)(x, axis).Unsqueeze(axis).Max(c.number("eps", 1e-8)))
	})
	return unit[0].Mul(unit[1]).Sum(axis)
}

func pairwiseDistance(c *call) any {
	distance := vectorNorm(c.floatOr("p", 2))(c.working(0).Sub(c.working(1)).Add(c.number("eps", 1e-6)), -1)
	if c.flag("keepdim", false) {
		return distance.Unsqueeze(-1)
	}
	return distance
}

func distances(c *call) any {
	const always, never, mostExactRows = 1, 2, 25
	x, y, order, mode := c.working(0), c.working(1), c.floatOr("p", 2), c.integerOr("compute_mode", 0)
	exactly := func() []frontend.Value {
		return []frontend.Value{vectorNorm(order)(x.Unsqueeze(-2).Sub(y.Unsqueeze(-3)), -1)}
	}
	byProduct := func() []frontend.Value {
		lengths := square(x).Sum(-1).Unsqueeze(-1).Add(square(y).Sum(-1).Unsqueeze(-2))
		return []frontend.Value{lengths.Sub(x.MatMul(y.Transpose(-1, -2)).Mul(2)).Max(0).Sqrt()}
	}
	switch {
	case order != 2 || mode == never:
		return exactly()[0]
	case mode == always:
		return byProduct()[0]
	}
	// PyTorch's rule: among many rows, speed is worth the digits that close points lose.
	return frontend.If(x.Size(-2).Max(y.Size(-2)).Value().Greater(mostExactRows), byProduct, exactly)[0]
}

// flatPosition extends a search along one axis to all of them.
func flatPosition(find func(frontend.Value, int) frontend.Value) reduceFunc {
	return func(x frontend.Value, axes ...int) frontend.Value {
		if len(axes) == 1 {
			return find(x, axes[0])
		}
		return find(x.Flatten(0, -1), 0)
	}
}

// extremum serves the three forms of max and min: of two tensors, along an axis, and of all elements.
func extremum(pairwise binaryFunc, reduce reduceFunc, find func(frontend.Value, int) frontend.Value) operator {
	return func(c *call) any {
		switch {
		case c.has("other"):
			return binary(pairwise)(c)
		case c.has("dim"):
			return []any{c.reduced(c.self(), reduce), c.reduced(c.self(), flatPosition(find))}
		}
		return c.reduced(c.self(), reduce)
	}
}

// runningExtreme also gives the last position at which each extreme was met.
func runningExtreme(scan func(frontend.Value, int) frontend.Value) operator {
	return func(c *call) any {
		x, axis := atLeastVector(c.self()), c.integer("dim")
		if x.DType() == tensor.Bool {
			x = x.Cast(tensor.Uint8)
		}
		extremes := scan(x, axis)
		positions := frontend.Where(x.Equal(extremes).Or(x.IsNaN()), compose.Positions(x, axis), 0).CumMax(axis)
		return []any{extremes.Reshape(c.self().Shape()), positions.Reshape(c.self().Shape())}
	}
}
