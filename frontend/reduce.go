package frontend

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func (x Value) reduce(combine ir.Op, axes []int) Value {
	x.mustSuit(combine)
	return finish(x.node().Reduce(combine, x.axes(axes, x.Rank())...)).Squeeze(axes...)
}

// Sum adds up along the axes, and removes them: Unsqueeze(axes...) puts them back with size 1.
// Like every reduction, it does nothing when given no axes; see [Value.Axes].
func (x Value) Sum(axes ...int) Value { return x.reduce(ir.Add, axes) }

// Prod multiplies along the axes, and removes them.
func (x Value) Prod(axes ...int) Value { return x.reduce(ir.Mul, axes) }

// MaxOf returns the largest element along the axes, and removes them. For bools it means "any".
func (x Value) MaxOf(axes ...int) Value { return x.reduce(ir.Max, axes) }

// MinOf returns the smallest element along the axes, and removes them. For bools it means "all".
func (x Value) MinOf(axes ...int) Value { return x.reduce(ir.Min, axes) }

// Mean averages along the axes, and removes them.
func (x Value) Mean(axes ...int) Value {
	count := DimOf(1)
	for _, axis := range axes {
		count = count.Mul(x.Size(axis))
	}
	return x.inFloat32(func(x Value) Value {
		return x.Sum(axes...).Unsqueeze(axes...).Div(count).Squeeze(axes...)
	})
}

// Axes returns all of x's axes, as in x.Sum(x.Axes()...).
func (x Value) Axes() []int { return ir.Axes(x.Rank()) }

// ArgMax returns the int64 position of the first largest element along an axis, and removes it.
func (x Value) ArgMax(axis int) Value { return x.firstAt(axis, x.MaxOf(axis)) }

// ArgMin returns the int64 position of the first smallest element along an axis, and removes it.
func (x Value) ArgMin(axis int) Value { return x.firstAt(axis, x.MinOf(axis)) }

func (x Value) firstAt(axis int, extreme Value) Value {
	axis = x.axis(axis)
	found := x.Equal(extreme.Unsqueeze(axis))
	if x.DType().IsFloat() {
		found = found.Or(x.IsNaN())
	}
	return Where(found, x.positions(axis), x.Size(axis)).MinOf(axis).RequireAtLeast(x.Size(axis), 1, "an axis that is not empty")
}

// alongLast applies an op that works on the last axis to another one.
func (x Value) alongLast(op ir.Op, axis int, attr ir.Attr) Value {
	x.mustSuit(op)
	return x.inFloat32(func(x Value) Value {
		n := x.MoveAxis(axis, -1).node()
		return finish(ir.New(op, n.Type, attr, n)).MoveAxis(-1, axis)
	})
}

// CumSum returns the running sums along an axis.
func (x Value) CumSum(axis int) Value { return x.alongLast(ir.Scan, axis, ir.Attr{Combine: ir.Add}) }

// CumProd returns the running products along an axis.
func (x Value) CumProd(axis int) Value { return x.alongLast(ir.Scan, axis, ir.Attr{Combine: ir.Mul}) }

// CumMax returns the largest element so far along an axis.
func (x Value) CumMax(axis int) Value { return x.alongLast(ir.Scan, axis, ir.Attr{Combine: ir.Max}) }

// CumMin returns the smallest element so far along an axis.
func (x Value) CumMin(axis int) Value { return x.alongLast(ir.Scan, axis, ir.Attr{Combine: ir.Min}) }

// Softmax returns Exp(x) divided by its sum along an axis, without overflow.
func (x Value) Softmax(axis int) Value { return x.alongLast(ir.Softmax, axis, ir.Attr{}) }

// LogSoftmax returns the logarithm of Softmax, without underflow.
func (x Value) LogSoftmax(axis int) Value {
	if x.axis(axis) == x.Rank()-1 { // along another, reductions read in a better order
		return x.alongLast(ir.LogSoftmax, axis, ir.Attr{})
	}
	return x.inFloat32(func(x Value) Value {
		shifted := x.Sub(x.MaxOf(axis).Unsqueeze(axis))
		return shifted.Sub(shifted.Exp().Sum(axis).Log().Unsqueeze(axis))
	})
}

// Standardize subtracts the mean over the axes from first to the last, and divides by
// Sqrt(variance + epsilon). It is layer, group and instance norm, without their scale and shift.
func (x Value) Standardize(first int, epsilon float64) Value {
	return x.normalize(first, epsilon, true)
}

// RMSNormalize divides by Sqrt(mean(x*x) + epsilon), over the axes from first to the last.
func (x Value) RMSNormalize(first int, epsilon float64) Value {
	return x.normalize(first, epsilon, false)
}

func (x Value) normalize(first int, epsilon float64, center bool) Value {
	return x.Flatten(first, -1).alongLast(ir.Norm, -1, ir.Attr{Scalar: epsilon, Centered: center}).Reshape(x.Shape())
}

// extreme returns the scalar that never wins a reduction.
func extreme(combine ir.Op, dtype tensor.DType) Value { return Const(ir.Identity(combine, dtype)) }

func ones(count int) []sym.Expr { return slices.Repeat([]sym.Expr{sym.One}, count) }
