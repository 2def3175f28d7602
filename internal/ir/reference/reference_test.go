package reference_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// wave returns sin(1), sin(2), ..., which another program can make too.
func wave(shape ...int) *ir.Node {
	values := make([]float64, sym.Product(sym.Ints(shape...)).Typical())
	for i := range values {
		values[i] = math.Sin(float64(i + 1))
	}
	return irtest.Const(values, shape...)
}

func expect(t *testing.T, name string, n *ir.Node, want ...float64) {
	t.Helper()
	got := kit.Must(reference.Run(irtest.Graph(n.Cast(tensor.Float64)), nil))(t)[0]
	if diff := cmp.Diff(want, kit.Must(tensor.Data[float64](got))(t), cmpopts.EquateApprox(0, 1e-6), cmpopts.EquateNaNs()); diff != "" {
		t.Errorf("%s: %s", name, diff)
	}
}

// The expected values are PyTorch's, in float64.
func TestCoarseOpsAgreeWithPyTorch(t *testing.T) {
	const f64 = tensor.Float64
	rows := func(op ir.Op, attr ir.Attr) *ir.Node { return ir.New(op, wave(2, 3).Type, attr, wave(2, 3)) }
	geometry := &ir.Geometry{Strides: []int{2}, Dilations: []int{2}, Before: []int{1}, After: []int{1}, Groups: 2}
	causal := ir.Attending{Q: wave(1, 2, 2, 2), K: wave(1, 1, 3, 2), V: wave(1, 1, 3, 1), Scale: 0.5, Masking: ir.Masking{Causal: true, Window: 2}, Offset: sym.One}
	expect(t, "matmul", ir.NewMatMul(f64, wave(2, 3), wave(3, 2)), 0.7010701, 0.0375577, -0.5042124, 0.1156307)
	expect(t, "conv1d", ir.NewConv(f64, wave(1, 4, 5), wave(2, 2, 2), geometry), 0.3296127, -0.1421895, -0.5786692, -0.8012397, -0.2456013, -0.8514501)
	expect(t, "layer_norm", rows(ir.Norm, ir.Attr{Scalar: 0.1, Centered: true}), 0.4489278, 0.5933452, -1.0422730, -0.2155724, -0.6904439, 0.9060163)
	expect(t, "rms_norm", rows(ir.Norm, ir.Attr{Scalar: 0.1}), 1.0701633, 1.1564234, 0.1794732, -0.9584748, -1.2144579, -0.3538740)
	expect(t, "softmax", rows(ir.Softmax, ir.Attr{}), 0.3896219, 0.4169654, 0.1934126, 0.2916428, 0.2382708, 0.4700864)
	expect(t, "cumsum", rows(ir.Scan, ir.Attr{Combine: ir.Add}), 0.8414710, 1.7507684, 1.8918884, -0.7568025, -1.7157268, -1.9951423)
	expect(t, "attention", causal.Node(f64), 0.8590253, 0.5745328, 0.8847735, 0.5492220)
	expect(t, "gelu", ir.Apply(ir.Gelu, wave(4)), 0.6731414, 0.7441721, 0.0784786, -0.1699658)
	expect(t, "unfold and sum", wave(7).Windows(0, sym.Int(3), sym.Int(2), sym.One).Reduce(ir.Add, 1), 1.8918884, -1.5746068, -0.5813532)
}

func TestEdgesFollowTheOpTable(t *testing.T) {
	nan := math.NaN()
	ints := func(values ...int8) *ir.Node { return irtest.Const(values, len(values)) }
	floats := func(values ...float64) *ir.Node { return irtest.Const(values, len(values)) }
	expect(t, "wrapping", ir.Apply(ir.Add, ints(127, -128), ints(1, -1)), -128, 127)
	expect(t, "division", ir.Apply(ir.Div, ints(-7, 7), ints(2, 0)), -3, 0)
	expect(t, "remainder", ir.Apply(ir.Rem, ints(-7, 7), ints(2, 0)), -1, 0)
	expect(t, "ties", ir.Apply(ir.Round, floats(0.5, 1.5, -2.5)), 0, 2, -2)
	expect(t, "max", ir.Apply(ir.Max, floats(nan, 1), floats(1, 2)), nan, 2)
	expect(t, "saturation", floats(300, -300, 2.5, nan).Saturate(tensor.Int8), 127, -128, 2, 0)
	expect(t, "a stable sort", ir.NewArgSort(floats(1, nan, 3, 1, 0), sym.Int(4), true), 1, 2, 0, 3)
	expect(t, "a scatter", ir.New(ir.Scatter, floats(0, 0).Type, ir.Attr{Axes: []int{0}}, floats(1, 2), irtest.Const([]int64{1, 1}, 2), floats(8, 9)), 1, 9)
}

func TestHiddenKeysDoNotReachTheResult(t *testing.T) {
	column := func(values ...float64) *ir.Node { return irtest.Const(values, 1, 1, len(values), 1) }
	a := ir.Attending{Q: column(1, 1), K: column(0, math.NaN(), 0), V: column(2, math.NaN(), 4), Scale: 1,
		Mask: irtest.Const([]bool{true, false, true, false, false, false}, 1, 1, 2, 3)}
	expect(t, "blind", a.Node(tensor.Float64), 3, math.NaN())
	a.ZeroIfBlind = true
	expect(t, "zero if blind", a.Node(tensor.Float64), 3, 0)
	a.Filler, a.V = -1e9, column(2, 9, 4)
	expect(t, "a filler", a.Node(tensor.Float64), 3, 5)
}
