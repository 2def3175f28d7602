package frontend_test

import (
	"math"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/modeltest"
	"github.com/trident-compiler/trident/tensor"
)

type value = frontend.Value

type opCase struct {
	name, input string
	model       func(x value) value
	want        string
}

func runCases(t *testing.T, cases []opCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { modeltest.Expect(t, c.want, c.model, c.input) })
	}
}

const (
	matrix = "float32[2 3]" // 0 to 5
	signed = "int32[4] -7 -2 2 7"
	halves = "float32[4] -1.5 -0.5 0.5 2.5"
)

func TestElementwiseOps(t *testing.T) {
	runCases(t, []opCase{
		{"operands broadcast", matrix, func(x value) value { return x.Add(x.Index(0, 1)).Mul(x.Narrow(1, 1, 1)) }, "float32[2 3] 3 5 7 24 32 40"},
		{"a size is an operand", matrix, func(x value) value { return x.Div(x.Size(0)) }, "float32[2 3] 0 0.5 1 1.5 2 2.5"},
		{"Div truncates integers", signed, func(x value) value { return x.Div(3) }, "int32[4] -2 0 0 2"},
		{"Div by zero gives zero", signed, func(x value) value { return x.Div(0) }, "int32[4] 0 0 0 0"},
		{"FloorDiv rounds down", signed, func(x value) value { return x.FloorDiv(3) }, "int32[4] -3 -1 0 2"},
		{"Rem follows the dividend", signed, func(x value) value { return x.Rem(-3) }, "int32[4] -1 -2 2 1"},
		{"Mod follows the divisor", signed, func(x value) value { return x.Mod(-3) }, "int32[4] -1 -2 -1 -2"},
		{"bits", signed, func(x value) value { return x.And(6).ShiftLeft(1).Xor(1) }, "int32[4] 1 13 5 13"},
		{"Round takes ties to even", halves, value.Round, "float32[4] -2 0 0 2"},
		{"Trunc", halves, value.Trunc, "float32[4] -1 0 0 2"},
		{"Sign", halves, value.Sign, "float32[4] -1 -1 1 1"},
		{"Cast drops fractions", halves, func(x value) value { return x.Cast(tensor.Int8) }, "int8[4] -1 0 0 2"},
		{"Max keeps NaN", "float32[3] NaN -1 4", func(x value) value { return x.Clamp(0, 3) }, "float32[3] NaN 0 3"},
		{"Where", halves, func(x value) value { return frontend.Where(x.GreaterEqual(0.5), x, 9) }, "float32[4] 9 9 0.5 2.5"},
		{"IsInf", "float32[3] -Inf NaN 1", value.IsInf, "bool[3] 1 0 0"},
		{"Gelu", "float32[2] -1 1", value.Gelu, "float32[2] -0.1587 0.8413"},
		{"GeluTanh", "float32[2] -1 1", value.GeluTanh, "float32[2] -0.1588 0.8412"},
		{"Silu", "float32[2] -1 1", value.Silu, "float32[2] -0.2689 0.7311"},
		{"Softplus does not overflow", "float32[2] 0 1000", value.Softplus, "float32[2] 0.6931 1000"},
	})
}

func TestMovementOps(t *testing.T) {
	runCases(t, []opCase{
		{"Reshape works out -1", matrix, func(x value) value { return x.Reshape(-1, x.Size(0)) }, "float32[3 2] 0 1 2 3 4 5"},
		{"Transpose", matrix, func(x value) value { return x.Transpose(0, -1) }, "float32[3 2] 0 3 1 4 2 5"},
		{"MoveAxis", "float32[2 1 2]", func(x value) value { return x.MoveAxis(2, 0) }, "float32[2 2 1] 0 2 1 3"},
		{"Unsqueeze and Squeeze", matrix, func(x value) value { return x.Unsqueeze(0, -1).Squeeze(0) }, "float32[2 3 1] 0 1 2 3 4 5"},
		{"Expand", "float32[2 1]", func(x value) value { return x.Expand(1, -1, 2) }, "float32[1 2 2] 0 0 1 1"},
		{"Tile", "float32[2 1]", func(x value) value { return x.Tile(2, 1) }, "float32[4 1] 0 1 0 1"},
		{"Slice cuts back its ends", "float32[5]", func(x value) value { return x.Slice(0, -4, 99, 2) }, "float32[2] 1 3"},
		{"Slice runs backward", "float32[5]", func(x value) value { return x.Slice(0, -1, math.MinInt, -2) }, "float32[3] 4 2 0"},
		{"Slice may be empty", "float32[5]", func(x value) value { return x.Slice(0, 3, 1, 1) }, "float32[0]"},
		{"Flip", matrix, func(x value) value { return x.Flip(1) }, "float32[2 3] 2 1 0 5 4 3"},
		{"Split", matrix, func(x value) value { return x.Split(1, 1, 2)[1] }, "float32[2 2] 1 2 4 5"},
		{"Pad adds and removes", matrix, func(x value) value { return x.Pad(1, 1, -2, 9) }, "float32[2 2] 9 0 9 3"},
		{"Windows", "float32[5]", func(x value) value { return x.Windows(0, 2, 2, 2) }, "float32[2 2] 0 2 2 4"},
		{"Cat", "float32[2 1]", func(x value) value { return frontend.Cat(1, x, x.Add(5)) }, "float32[2 2] 0 5 1 6"},
		{"Stack", "float32[2]", func(x value) value { return frontend.Stack(0, x, x.Add(5)) }, "float32[2 2] 0 1 5 6"},
		{"Range counts down", "float32[5]", func(x value) value { return frontend.Range(x.Size(0), 0, -2) }, "int64[3] 5 3 1"},
	})
}

func TestReductions(t *testing.T) {
	runCases(t, []opCase{
		{"Sum", matrix, func(x value) value { return x.Sum(0) }, "float32[3] 3 5 7"},
		{"no axes is no reduction", "float32[2]", func(x value) value { return x.Sum() }, "float32[2] 0 1"},
		{"Mean of all", matrix, func(x value) value { return x.Mean(x.Axes()...) }, "float32[] 2.5"},
		{"Prod", matrix, func(x value) value { return x.Prod(-1) }, "float32[2] 0 60"},
		{"MaxOf bools is any", matrix, func(x value) value { return x.Greater(3).MaxOf(1) }, "bool[2] 0 1"},
		{"ArgMax takes the first", "float32[4] 1 7 7 2", func(x value) value { return x.ArgMax(0) }, "int64[] 1"},
		{"CumSum", matrix, func(x value) value { return x.CumSum(0) }, "float32[2 3] 0 1 2 3 5 7"},
		{"Softmax does not overflow", "float32[2] 1000 1001", func(x value) value { return x.Softmax(0) }, "float32[2] 0.2689 0.7311"},
		{"LogSoftmax does not underflow", "float32[2] 0 500", func(x value) value { return x.LogSoftmax(0) }, "float32[2] -500 0"},
		{"Standardize", "float32[2 2] 1 3 0 8", func(x value) value { return x.Standardize(1, 0) }, "float32[2 2] -1 1 -1 1"},
		{"RMSNormalize", "float32[2] 1 7", func(x value) value { return x.RMSNormalize(0, 0) }, "float32[2] 0.2 1.4"},
	})
}

func TestIndexing(t *testing.T) {
	pair, column := modeltest.Const(t, "int64[2] -1 0"), modeltest.Const(t, "int64[2 1] 2 0")
	twice := modeltest.Const(t, "int64[2] 1 1")
	runCases(t, []opCase{
		{"Take counts from the end", matrix, func(x value) value { return x.Take(1, pair) }, "float32[2 2] 2 0 5 3"},
		{"TakeAlong", matrix, func(x value) value { return x.TakeAlong(1, column) }, "float32[2 1] 2 3"},
		{"TakeAt broadcasts", matrix, func(x value) value { return x.TakeAt(pair, column) }, "float32[2 2] 5 2 3 0"},
		{"PutAlong", matrix, func(x value) value { return x.PutAlong(1, frontend.MergeReplace, column, x.Add(6)) }, "float32[2 3] 0 1 6 9 4 5"},
		{"the last update wins", "float32[2] 4 5", func(x value) value { return x.Neg().PutAt(frontend.MergeReplace, x, twice) }, "float32[2] -4 5"},
		{"MergeAdd takes every update", "float32[2] 4 5", func(x value) value { return x.PutAt(frontend.MergeAdd, x, twice) }, "float32[2] 4 14"},
		{"NonZero", "float32[2 2] 0 3 4 0", func(x value) value { return frontend.Stack(1, x.NonZero()...) }, "int64[2 2] 0 1 1 0"},
		{"ArgSort is stable", "float32[4] 2 NaN 1 2", func(x value) value { return x.ArgSort(0, true) }, "int64[4] 1 0 3 2"},
		{"Measure is held to its range", "int64[] 9", func(x value) value { return frontend.Range(0, x.Measure(0, 3), 1) }, "int64[3] 0 1 2"},
	})
}

func TestProductsAndWindows(t *testing.T) {
	taps, blind := modeltest.Const(t, "float32[1 1 2] 1 10"), modeltest.Const(t, "bool[2 2] 0 0 0 1")
	attend := func(options frontend.AttentionOptions) func(value) value {
		return func(x value) value { return frontend.Attention(x.Mul(0), x, x, options) }
	}
	const line, two = "float32[1 1 5]", "float32[2 1] 2 4"
	runCases(t, []opCase{
		{"MatMul", matrix, func(x value) value { return x.MatMul(x.Transpose(0, 1)) }, "float32[2 2] 5 14 14 50"},
		{"MatMul by a vector", matrix, func(x value) value { return x.MatMul(x.Index(0, 0)) }, "float32[2] 5 14"},
		{"Attention", two, attend(frontend.AttentionOptions{}), "float32[2 1] 3 3"},
		{"causal Attention", two, attend(frontend.AttentionOptions{Causal: true}), "float32[2 1] 2 3"},
		{"a query that sees nothing gives zeros", two, attend(frontend.AttentionOptions{Mask: blind}), "float32[2 1] 0 4"},
		{"Conv", line, func(x value) value { return x.Conv(taps, 1, frontend.Window{Strides: []int{2}, Pads: []int{1}}) }, "float32[1 1 3] 0 21 43"},
		{"dilated Conv", line, func(x value) value { return x.Conv(taps, 1, frontend.Window{Dilations: []int{3}}) }, "float32[1 1 2] 30 41"},
		{"ConvTranspose", "float32[1 1 2] 1 2", func(x value) value { return x.ConvTranspose(taps, 1, frontend.Window{Strides: []int{3}}) }, "float32[1 1 5] 1 10 0 2 20"},
		{"ConvTranspose spreads infinity only where a tap reaches", "float32[1 1 3] 1 +Inf 2", func(x value) value {
			return x.ConvTranspose(taps.Pad(2, 0, 1, 100), 1, frontend.Window{Strides: []int{2}})
		}, "float32[1 1 7] 1 10 +Inf +Inf +Inf 20 200"},
		{"dilated ConvTranspose keeps a NaN from its gaps", "float32[1 1 3] 1 NaN 2", func(x value) value {
			return x.ConvTranspose(taps, 1, frontend.Window{Strides: []int{2}, Dilations: []int{3}})
		}, "float32[1 1 8] 1 0 NaN 10 2 NaN 0 20"},
		{"MaxPool keeps a last window", line, func(x value) value { return x.MaxPool([]int{2}, frontend.Window{Strides: []int{2}, Ceil: true}) }, "float32[1 1 3] 1 3 4"},
		{"AvgPool without pads", "float32[1 1 2] 2 4", func(x value) value { return x.AvgPool([]int{2}, frontend.Window{Pads: []int{1}}, false) }, "float32[1 1 3] 2 3 4"},
		{"AvgPool with pads", "float32[1 1 2] 2 4", func(x value) value { return x.AvgPool([]int{2}, frontend.Window{Pads: []int{1}}, true) }, "float32[1 1 3] 1 3 2"},
	})
}

func TestControlFlow(t *testing.T) {
	headOrAll := func(x value) value {
		return frontend.If(x.Sum(0).Greater(0), func() []value { return []value{x.Narrow(0, 0, 1)} }, func() []value { return []value{x.Neg()} })[0]
	}
	doubling := func(x value) value {
		_, stacked := frontend.Loop(nil, value{}, []value{x}, func(_ value, state []value) frontend.Step {
			next := state[0].Mul(2)
			return frontend.Step{State: []value{next}, Outputs: state, Continue: next.Less(20)}
		})
		return stacked[0]
	}
	growing := func(x value) value {
		final, _ := frontend.Loop(2, value{}, []value{x}, func(i value, state []value) frontend.Step {
			return frontend.Step{State: []value{frontend.Cat(0, state[0], i.Reshape(1))}}
		})
		return final[0]
	}
	runCases(t, []opCase{
		{"If takes the first branch", "float32[2] 3 4", headOrAll, "float32[1] 3"},
		{"If takes the second branch", "float32[2] 3 -4", headOrAll, "float32[2] -3 4"},
		{"Loop ends on data", "float32[] 3", doubling, "float32[3] 3 6 12"},
		{"a Loop's state may grow", "int64[1] 7", growing, "int64[3] 7 0 1"},
	})
}
