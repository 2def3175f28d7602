package gorgonia

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
)

// An operator is a row of the table.
type operator struct {
	build    func(*node) value
	fields   string // the fields of Gorgonia's op that it needs
	training string // the one that says whether the op is in training mode
}

const (
	transposes = "transA transB"
	pooling    = "h w padNorth padSouth padWest padEast strideH strideW"
)

// operators is keyed by kindOf.
var operators = map[string]operator{
	"abs": unary(value.Abs), "sign": unary(value.Sign), "ceil": unary(value.Ceil), "floor": unary(value.Floor),
	"sin": unary(value.Sin), "cos": unary(value.Cos), "tanh": unary(value.Tanh), "neg": unary(value.Neg),
	"exp": unary(value.Exp), "expm1": unary(value.Expm1), "ln": unary(value.Log), "log1p": unary(value.Log1p),
	"sqrt": unary(value.Sqrt), "invSqrt": unary(value.Rsqrt), "inv": unary(value.Reciprocal),
	"sigmoid": unary(value.Sigmoid), "softplus": unary(value.Softplus),
	"log2":   unary(func(x value) value { return x.Log().Mul(math.Log2E) }),
	"square": unary(func(x value) value { return x.Mul(x) }),
	"cube":   unary(func(x value) value { return x.Mul(x).Mul(x) }),

	"+": binary(value.Add), "-": binary(value.Sub), "⊙": {build: product}, "÷": binary(value.Div), "^": binary(value.Pow),
	"<": binary(value.Less), "<=": binary(value.LessEqual), ">": binary(value.Greater), ">=": binary(value.GreaterEqual),
	"==": binary(value.Equal), "!=": binary(value.NotEqual),

	"×":           {build: matMul, fields: transposes},
	"×××":         {build: matMul, fields: transposes},
	"⋅":           {build: func(n *node) value { return n.in(0).Reshape(-1).MatMul(n.in(1).Reshape(-1)) }},
	"⊗":           {build: func(n *node) value { return n.in(0).Reshape(-1, 1).Mul(n.in(1).Reshape(1, -1)) }},
	"tensordotOp": {build: tensordot, fields: "aAxes bAxes"},

	"sumOp":     {build: func(n *node) value { return n.in(0).Sum(reduced(n)...) }, fields: "along"},
	"maxOp":     {build: func(n *node) value { return n.in(0).MaxOf(reduced(n)...) }, fields: "along"},
	"softmaxOp": {build: softmax, fields: "axis isLog"},

	"Iop":         unary(func(x value) value { return x }),
	"dtConvOp":    unary(func(x value) value { return x }), // every result is cast to its node's type
	"sizeOp":      {build: sizeOf, fields: "axis"},
	"reshapeOp":   {build: reshape},
	"transposeOp": {build: func(n *node) value { return n.in(0).Permute(n.ints("pattern")...) }, fields: "pattern"},
	"concatOp":    {build: concat, fields: "axis"},
	"sliceOp":     {build: slice, fields: "along"},
	"repeatOp":    {build: repeat, fields: "along"},
	"byIndicesOp": {build: func(n *node) value { return n.in(0).Take(n.int("axis"), n.in(1).Reshape(-1)) }, fields: "axis"},

	"im2colOp":            {build: im2col, fields: "h w padH padW strideH strideW dilationH dilationW"},
	"maxPoolOp":           {build: maxPool, fields: pooling},
	"avgPoolOp":           {build: averagePool, fields: pooling},
	"globalAveragePoolOp": unary(func(x value) value { return x.Mean(2, 3) }),
	"upsampleOp":          {build: upsample, fields: "stride"},
	"BatchNormOp":         {build: batchNorm, fields: "epsilon training", training: "training"},
	"GroupNormOp":         {build: groupNorm, fields: "epsilon numGroups"},
	"dropoutOp":           {build: func(n *node) value { return n.in(0) }, fields: "isTraining", training: "isTraining"},
}

func unary(f func(value) value) operator {
	return operator{build: func(n *node) value { return f(n.in(0)) }}
}

func binary(f func(value, frontend.Operand) value) operator {
	return operator{build: func(n *node) value { return f(alike(n.in(0), n.in(1))) }}
}

// alike gives two operands one shape. Gorgonia pairs a vector with a row or a column element by
// element, where broadcasting would make a matrix of them.
func alike(a, b value) (value, value) {
	if a.Rank() > 0 && b.Rank() > 0 && a.Len() == b.Len() {
		b = b.Reshape(a.Shape())
	}
	return a, b
}

// product recognises Rectify, which is written x ⊙ (x >= 0).
func product(n *node) value {
	if mask := n.from[1]; mask.kind == ">=" && mask.from[0] == n.from[0] {
		limit := mask.from[1]
		if limit.kind == "" && len(limit.data) > 0 && !slices.ContainsFunc(limit.data[0].Bytes(), func(b byte) bool { return b != 0 }) {
			return n.in(0).Relu()
		}
	}
	a, b := alike(n.in(0), n.in(1))
	return a.Mul(b)
}

func matMul(n *node) value {
	a, b := n.in(0), n.in(1)
	if n.flag("transA") && a.Rank() > 1 {
		a = a.Transpose(-1, -2)
	}
	if n.flag("transB") && b.Rank() > 1 {
		b = b.Transpose(-1, -2)
	}
	return a.MatMul(b)
}

func tensordot(n *node) value {
	// split returns x as a matrix whose rows are summed over, and the sizes of its other axes.
	split := func(x value, summed []int) (matrix value, rest []dim) {
		others, depth := slices.DeleteFunc(x.Axes(), func(axis int) bool { return slices.Contains(summed, axis) }), one
		for _, axis := range summed {
			depth = depth.Mul(x.Size(axis))
		}
		x = x.Permute(slices.Concat(summed, others)...)
		return x.Reshape(depth, -1), x.Shape()[len(summed):]
	}
	a, rows := split(n.in(0), n.ints("aAxes"))
	b, columns := split(n.in(1), n.ints("bAxes"))
	return a.Transpose(0, 1).MatMul(b).Reshape(rows, columns)
}

func reduced(n *node) []int {
	if axes := n.ints("along"); len(axes) > 0 {
		return axes
	}
	return n.in(0).Axes()
}

func softmax(n *node) value {
	x, axis := n.in(0), n.int("axis")
	if axis == -1 && x.Rank() == 2 && x.Size(1) == one { // the default axis of a column is its long one
		axis = 0
	}
	if n.flag("isLog") {
		return x.LogSoftmax(axis)
	}
	return x.Softmax(axis)
}

func sizeOf(n *node) value { return measured(n).Value() }

func measured(sizeOp *node) dim {
	if sizeOp.in(0).Rank() == 0 {
		return one
	}
	return sizeOp.in(0).Size(sizeOp.int("axis"))
}

func reshape(n *node) value {
	shape := n.resolve(n.shape)
	if y, ok := convolution(n.from[0]); ok && slices.Equal(y.Shape(), shape) {
		return y
	}
	return n.in(0).Reshape(shape)
}

func concat(n *node) value {
	parts := make([]value, len(n.from))
	for i := range parts {
		parts[i] = n.in(i)
	}
	return frontend.Cat(n.int("axis"), parts...)
}

func slice(n *node) value {
	if n.numbers["start"] == nil {
		return n.in(0)
	}
	return n.in(0).Slice(n.int("along"), n.dim("start"), n.dim("end"), max(n.int("step"), 1))
}

// repeat is how Gorgonia broadcasts.
func repeat(n *node) value {
	if n.from[1].kind != "sizeOp" {
		frontend.Failf("the number of repeats must come from SizeOf")
	}
	x, axis := n.in(0), n.int("along")
	for x.Rank() <= axis {
		x = x.Unsqueeze(x.Rank())
	}
	return repeatEach(x, axis, measured(n.from[1]))
}

func repeatEach(x value, axis int, count dim) value {
	shape := x.Shape()
	if shape[axis] == one {
		return x.Expand(shape[:axis], count, shape[axis+1:])
	}
	return x.Unsqueeze(axis+1).Expand(shape[:axis+1], count, shape[axis+1:]).Flatten(axis, axis+1)
}
