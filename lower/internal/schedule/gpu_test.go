package schedule

import (
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func stepsOnGPU(t *testing.T, g *ir.Graph, updates ...int) []*plan.Step {
	t.Helper()
	p := Plan(g, &Device{Choose: func(*ir.Node) (string, error) { return "", nil }, Host: &Device{}}, updates...)
	kit.OK(t, p.Verify())
	return p.Segments[0].Steps
}

// expectLaunches names each step by the first op that is fused into it, and joins those of a launch with a plus.
func expectLaunches(t *testing.T, want string, steps []*plan.Step) {
	t.Helper()
	var got strings.Builder
	for _, step := range steps {
		got.WriteString(append(step.Fused(), step.Kind())[0] + map[bool]string{true: "+", false: " "}[step.Deferred])
	}
	if got.String() != want+" " {
		t.Errorf("got %q, want %q", &got, want)
	}
}

func TestOnlySmallStepsThatAreIndependentShareALaunch(t *testing.T) {
	x := irtest.Input(-1, 8)
	exp, abs := ir.Apply(ir.Exp, x), ir.Apply(ir.Abs, x)
	expectLaunches(t, "Exp+Abs Sqrt", stepsOnGPU(t, irtest.Graph(exp, ir.Apply(ir.Sqrt, exp), abs)))
	expectLaunches(t, "Exp Sqrt Abs", stepsOnGPU(t, irtest.Graph(exp, ir.Apply(ir.Sqrt, irtest.Input(smallStep+1)), abs)))
	var many []*ir.Node
	for range maxBundle + 2 {
		many = append(many, ir.Apply(ir.Exp, irtest.Input(4)))
	}
	expectLaunches(t, strings.Repeat("Exp+", maxBundle-1)+"Exp Exp+Exp", stepsOnGPU(t, irtest.Graph(many...)))
}

func TestStateIsWrittenBetweenTheStepsThatReadItsOldAndNewValues(t *testing.T) {
	keys, values, index, x := irtest.Input(9, 8), irtest.Input(9, 8), irtest.InputOf(tensor.Int64, 2, 1), irtest.Input(2, 8)
	put := func(cache, rows *ir.Node) *ir.Node {
		return ir.New(ir.Scatter, cache.Type, ir.Attr{Axes: []int{0}}, cache, index.Broadcast(x.Shape), rows)
	}
	next := put(keys, ir.Apply(ir.Exp, x))
	expectLaunches(t, "Exp+Abs Sqrt", stepsOnGPU(t, irtest.Graph(ir.Apply(ir.Sqrt, next), next, put(values, ir.Apply(ir.Abs, x))), 0, 1))
	old := ir.Apply(ir.Sqrt, keys)
	expectLaunches(t, "Sqrt Exp", stepsOnGPU(t, irtest.Graph(old, put(keys, ir.Apply(ir.Exp, x))), 0))
	twice := put(put(keys, ir.Apply(ir.Exp, x)), ir.Apply(ir.Abs, x))
	expectLaunches(t, "Exp Abs", stepsOnGPU(t, irtest.Graph(twice), 0))
}

func TestALayerTotalsTheRowsThatANormalizingProductReads(t *testing.T) {
	weights := func(rows, columns int) *ir.Node { return irtest.Const(make([]float32, rows*columns), rows, columns) }
	layer := func(w *ir.Node) *ir.Node { return ir.NewMatMul(tensor.Float32, irtest.Input(-1, 4), w) }
	wide := layer(weights(4, 64))
	for name, c := range map[string]struct {
		x      *ir.Node
		passed bool
	}{
		"as they are":              {wide, true},
		"after a sum":              {ir.Apply(ir.Add, wide, irtest.Input(-1, 64)), true},
		"in part":                  {wide.Slice(1, sym.Zero, sym.Int(32), sym.One), false},
		"regrouped":                {wide.Reshape(irtest.N.Mul(sym.Int(2)), sym.Int(32)), false},
		"of an odd width":          {layer(weights(4, 40)), false},
		"by weights that may vary": {layer(irtest.Input(4, 64)), false},
	} {
		width := int(c.x.Shape[1].Typical())
		steps := stepsOnGPU(t, irtest.Graph(ir.NewNormMatMul(ir.Attr{}, c.x, weights(width, 8), irtest.Const(make([]float32, width), width))))
		totals := steps[len(steps)-1].Totals
		written := slices.ContainsFunc(steps[0].MoreOutputs, func(o plan.Operand) bool { return o.Buffer == totals })
		if (totals != nil) != c.passed || written != c.passed || c.passed && totals.Count != irtest.N.Mul(sym.Int(2*width/plan.TotalledColumns)) {
			t.Errorf("rows %s: the totals are %v, and the layer's other outputs %v", name, totals, steps[0].MoreOutputs)
		}
	}
}

func TestAScatterThatAddsComputesItsRowsAndKnowsWhenSegmentsAscend(t *testing.T) {
	count, starts := sym.Int(70), irtest.InputOf(tensor.Int64, 5)
	rows, columns := ir.Apply(ir.Exp, irtest.Input(70, 8)), irtest.Input(8, 70).Transpose(1, 0)
	segments := ir.NewSearch(starts, ir.NewIota(count), ir.LessEqual)
	for name, c := range map[string]struct {
		index, updates      *ir.Node
		ascending, computed bool
	}{
		"segments":            {segments, rows, true, true},
		"any values":          {ir.NewSearch(starts, irtest.InputOf(tensor.Int64, 70), ir.LessEqual), rows, false, true},
		"constants":           {irtest.Const(make([]int64, 70), 70), rows, true, true},
		"constants that fall": {irtest.Const(append([]int64{1}, make([]int64, 69)...), 70), rows, false, true},
		"in reverse":          {segments.Slice(0, sym.Int(69), count, sym.Int(-1)), rows, false, true},
		"rows that stray":     {segments, columns, true, false},
	} {
		data := irtest.Input(6, 8)
		g := irtest.Graph(ir.New(ir.Scatter, data.Type, ir.Attr{Axes: []int{0}, Combine: ir.Add}, data, c.index.Reshape(count, sym.One).Broadcast(rows.Shape), c.updates))
		steps := Plan(g, &Device{Choose: func(*ir.Node) (string, error) { return "", nil }}).Segments[0].Steps
		if last := steps[len(steps)-1]; (last.Prologue != nil) != (c.ascending && c.computed) {
			t.Errorf("%s: on the CPU the prologue is %v", name, last.Prologue)
		}
		steps = stepsOnGPU(t, g)
		if last := steps[len(steps)-1]; last.Ascending != c.ascending || (last.Prologue != nil) != c.computed {
			t.Errorf("%s: ascending is %v, and the prologue %v", name, last.Ascending, last.Prologue)
		}
	}
}

func TestWeightsThatSeveralProductsShareAreNotRoundedInEachCall(t *testing.T) {
	x, w := irtest.InputOf(tensor.Float16, -1, 4), irtest.Const(make([]float32, 4*6), 4, 6).Cast(tensor.Float16)
	half := func(start int) *ir.Node {
		return ir.NewMatMul(tensor.Float32, x, w.Slice(1, sym.Int(start), sym.Int(3), sym.One))
	}
	expectLaunches(t, "MatMul MatMul", stepsOnGPU(t, irtest.Graph(half(0), half(3))))
}

func TestRowsOfPixelsAreRepeatedWithTheirChannelsLast(t *testing.T) {
	image := irtest.Input(2, 5, 7, 64).Transpose(0, 3, 1, 2)
	index := irtest.InputOf(tensor.Int64, 1, 1, 20, 1).Broadcast(sym.Ints(2, 64, 20, 7))
	taller := ir.New(ir.Gather, ir.Type{DType: tensor.Float32, Shape: index.Shape}, ir.Attr{Axes: []int{2}}, image, index)
	expectLaunches(t, "Map", stepsOnGPU(t, irtest.Graph(taller.Transpose(0, 2, 3, 1))))
}

func TestABiasIsComputedOnceInTheLayoutThatAttentionReads(t *testing.T) {
	q := irtest.Input(-1, 4, 6, 8)
	bias := ir.Apply(ir.Exp, irtest.Input(1, 6, 6, 4)).Transpose(0, 3, 1, 2).Broadcast(ir.WithSize(q.Shape, 3, sym.Int(6)))
	steps := stepsOnGPU(t, irtest.Graph(ir.Attending{Q: q, K: q, V: q, Bias: bias, Scale: 1}.Node(tensor.Float32).Swap(1, 2)))
	if expectLaunches(t, "Exp Attention", steps); !steps[0].Output.Buffer.Count.IsConst() {
		t.Errorf("it takes %v elements", steps[0].Output.Buffer.Count)
	}
}
