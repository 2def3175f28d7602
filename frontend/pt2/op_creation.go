package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var creationOperators = map[string]operator{
	"zeros new_zeros zeros_like zero":                                           filled(int64(0)),
	"empty new_empty empty_like empty_strided new_empty_strided empty_permuted": filled(int64(0)),
	"ones new_ones ones_like":                                                   filled(int64(1)),
	"full new_full full_like fill":                                              func(c *call) any { return filled(c.arg("fill_value", "value"))(c) },
	"scalar_tensor":                                                             func(c *call) any { return c.promoted(0) },
	"arange":                                                                    arange,
	"linspace":                                                                  linspace,
	"one_hot":                                                                   oneHot,
	"tril_indices":                                                              triangleIndices(false),
	"triu_indices":                                                              triangleIndices(true),
	"logspace":                                                                  func(c *call) any { return asFloat(c.argOr("base", 10.0)).Pow(linspace(c).(frontend.Value)) },
	"eye":                                                                       eye,
}

// filled takes the shape from the operand size, or else from the tensor self.
func filled(value any) operator {
	return func(c *call) any {
		c.ignore("self", "stride", "physical_layout")
		if c.has("size") {
			return asTensor(value, c.resultType()).Expand(c.sizes("size"))
		}
		return asTensor(value, c.resultType()).Expand(c.self().Shape())
	}
}

func arange(c *call) any {
	start, end, step := c.argOr("start", int64(0)), c.arg("end"), c.argOr("step", int64(1))
	if !isFloat(start) && !isFloat(end) && !isFloat(step) {
		return frontend.Range(asDim(start), asDim(end), asDim(step))
	}
	return compose.FloatRange(asFloat(start), asFloat(end), asFloat(step))
}

func linspace(c *call) any {
	start, end, count := asFloat(c.arg("start")), asFloat(c.arg("end")), c.size("steps")
	return frontend.Range(0, count, 1).Cast(tensor.Float64).Mul(end.Sub(start)).Div(count.Sub(1).Max(1)).Add(start)
}

func eye(c *call) any {
	return frontend.Range(0, c.size("n"), 1).Unsqueeze(1).Equal(frontend.Range(0, c.size("m", "n"), 1))
}

// triangleIndices counts its results by arithmetic, so that their number does not depend on data.
func triangleIndices(upper bool) operator {
	return func(c *call) any {
		rows, columns, offset := c.size("row"), c.size("col"), c.sizeOr("offset", 0)
		total := lowerTriangleSize(rows, columns, offset)
		if upper {
			total = lowerTriangleSize(columns, rows, frontend.DimOf(0).Sub(offset))
		}
		inside := compose.Triangle(frontend.Full(tensor.Int64, 1, rows, columns), offset, upper)
		flat := inside.Flatten(0, 1).CumSum(0).SearchSorted(frontend.Range(0, total, 1), true)
		return frontend.Stack(0, flat.Div(columns), flat.Rem(columns))
	}
}

// lowerTriangleSize takes what lies to the right of the matrix, and above it, away from a whole triangle.
func lowerTriangleSize(rows, columns, offset frontend.Dim) frontend.Dim {
	whole := func(side frontend.Dim) frontend.Dim { return side.Max(0).Mul(side.Max(0).Add(1)).Div(2) }
	within := func(side frontend.Dim) frontend.Dim { return whole(side).Sub(whole(side.Sub(columns))) }
	return within(rows.Add(offset)).Sub(within(offset)).Max(0)
}

func oneHot(c *call) any {
	x, classes := c.self(), c.sizeOr("num_classes", -1)
	if classes == frontend.DimOf(-1) {
		classes = x.MaxOf(x.Axes()...).Add(1).Measure(0, math.MaxInt32)
	}
	checked := frontend.Range(0, classes, 1).Take(0, compose.FromStart(x)) // a class that does not exist fails the run
	return compose.OneHot(checked, classes, -1)
}
