package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
)

var reductionOperators = table{
	"ArgMax":          extremePosition(value.ArgMax),
	"ArgMin":          extremePosition(value.ArgMin),
	"CumProd":         cumulative(value.CumProd, 1),
	"CumSum":          cumulative(value.CumSum, 0),
	"ReduceL1":        reduction(sumOfMagnitudes),
	"ReduceL2":        reduction(euclideanNorm),
	"ReduceLogSum":    reduction(logSum),
	"ReduceLogSumExp": reduction(func(x value, axes ...int) value { return compose.LogSumExp(asFloat(x), axes...) }),
	"ReduceMax":       reduction(value.MaxOf),
	"ReduceMean":      reduction(meanOrZero),
	"ReduceMin":       reduction(value.MinOf),
	"ReduceProd":      reduction(value.Prod),
	"ReduceSum":       reduction(value.Sum),
	"ReduceSumSquare": reduction(sumOfSquares),
}

func reduction(reduce func(x value, axes ...int) value) operator {
	return one(func(n *node) value {
		x, axes := n.in(0), n.structure("axes", 1)
		if !n.flag("noop_with_empty_axes") {
			axes = axesOr(axes, x.Rank())
		}
		return n.keepDims(reduce(x, axes...).Cast(x.DType()), axes...)
	})
}

func (n *node) keepDims(reduced value, axes ...int) value {
	if n.int("keepdims", 1) == 0 {
		return reduced
	}
	return reduced.Unsqueeze(axes...)
}

func sumOfMagnitudes(x value, axes ...int) value { return x.Abs().Sum(axes...) }

func sumOfSquares(x value, axes ...int) value {
	x = compose.Widen(x)
	return x.Mul(x).Sum(axes...)
}

func euclideanNorm(x value, axes ...int) value { return sumOfSquares(asFloat(x), axes...).Sqrt() }

func logSum(x value, axes ...int) value { return asFloat(x).Sum(axes...).Log() }

func extremePosition(find func(x value, axis int) value) operator {
	return one(func(n *node) value {
		x, axis := n.in(0), n.int("axis", 0)
		if n.flag("select_last_index") {
			return n.keepDims(find(x.Flip(axis), axis).Neg().Add(x.Size(axis).Sub(1)), axis)
		}
		return n.keepDims(find(x, axis), axis)
	})
}

func cumulative(scan func(x value, axis int) value, identity int) operator {
	return one(func(n *node) value {
		axes := n.structure("", 1)
		needLength(axes, 1, "axis")
		x, axis := n.in(0), axes[0]
		if n.flag("reverse") {
			x = x.Flip(axis)
		}
		if n.flag("exclusive") {
			x = x.Pad(axis, 1, -1, identity)
		}
		if x = scan(x, axis); n.flag("reverse") {
			x = x.Flip(axis)
		}
		return x
	})
}

// meanOrZero gives 0 for the mean of nothing, which ONNX leaves open, as ONNX Runtime does.
func meanOrZero(x value, axes ...int) value {
	count := dimOne
	for _, axis := range axes {
		count = count.Mul(x.Size(axis))
	}
	if least, _ := count.Bounds(); least > 0 {
		return x.Mean(axes...)
	}
	return frontend.Where(count.Value().Equal(0), 0, x.Mean(axes...))
}
