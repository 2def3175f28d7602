package schedule

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func expectSteps(t *testing.T, want string, outputs ...*ir.Node) []*plan.Step {
	t.Helper()
	p := Plan(irtest.Graph(outputs...), &Device{Choose: func(n *ir.Node) (string, error) { return "for " + n.Op.String(), nil }})
	var got []string
	for _, step := range p.Segments[0].Steps {
		got = append(got, fmt.Sprint(step.Kind(), step.Fused()))
	}
	if err := p.Verify(); err != nil || strings.Join(got, " ") != want {
		t.Fatalf("got %v and %v, want %s", got, err, want)
	}
	return p.Segments[0].Steps
}

func TestMovementCostsNoStep(t *testing.T) {
	x := irtest.Input(-1, 4, 6).Swap(1, 2).Slice(1, sym.One, sym.Int(2), sym.Int(2))
	expectSteps(t, "Map[Select Exp]", ir.Apply(ir.Exp, x.Pad(2, sym.One, sym.One, ir.NewScalar(x.DType, 0.0))))
}

func TestTheOnlyReaderOfAProductIsItsEpilogue(t *testing.T) {
	product := ir.NewMatMul(tensor.Float32, irtest.Input(-1, 4), irtest.Input(4, 8))
	if steps := expectSteps(t, "MatMul[Gelu]", ir.Apply(ir.Gelu, product)); steps[0].Tactic != "for MatMul" {
		t.Errorf("the tactic is %q", steps[0].Tactic)
	}
	expectSteps(t, "MatMul[] Map[Gelu]", product, ir.Apply(ir.Gelu, product))
}

func TestACostlyValueWithTwoReadersIsComputedOnce(t *testing.T) {
	x := ir.Apply(ir.Exp, irtest.Input(-1, 8))
	expectSteps(t, "Reduce[Exp]", x.Reduce(ir.Add, 1))
	expectSteps(t, "Map[Exp] Reduce[] Reduce[]", x.Reduce(ir.Add, 1), x.Reduce(ir.Max, 0))
}

func TestAnOperandThatRepeatsIsStoredOnce(t *testing.T) {
	x, narrow := irtest.Input(5, 3, 7, 4), irtest.InputOf(tensor.Float16, 5, 1, 1, 7)
	bias := narrow.Cast(tensor.Float32).Broadcast(sym.Ints(5, 3, 7, 7))
	steps := expectSteps(t, "Map[Cast] Attention[]", ir.Attending{Q: x, K: x, V: x, Bias: bias, Scale: 1}.Node(x.DType).Swap(1, 2))
	if stored := steps[0].Output.Buffer.Count; stored != sym.Int(5*7) {
		t.Errorf("%v elements of the bias are stored", stored)
	}
}

func TestABiasIsGivenItsKeysTogether(t *testing.T) {
	x, headsLast := irtest.Input(5, 3, 7, 4), irtest.Input(1, 7, 7, 3)
	bias := headsLast.Swap(1, 3).Broadcast(sym.Ints(5, 3, 7, 7))
	steps := expectSteps(t, "Map[] Attention[]", ir.Attending{Q: x, K: x, V: x, Bias: bias, Scale: 1}.Node(x.DType).Swap(1, 2))
	if strides := steps[1].Inputs[3].Strides; strides[0] != sym.Zero || strides[3] != sym.One {
		t.Errorf("the bias has strides %v", strides)
	}
}

func TestChannelsStayLastBetweenConvolutions(t *testing.T) {
	g := &ir.Geometry{Strides: []int{1}, Dilations: []int{1}, Before: []int{0}, After: []int{0}, Groups: 1}
	conv := func(x *ir.Node) *ir.Node {
		return ir.Apply(ir.Abs, ir.NewConv(tensor.Float32, x, irtest.Input(4, 4, 3), g))
	}
	expectSteps(t, "Map[] Conv[Abs] Conv[Abs]", conv(conv(irtest.Input(-1, 4, 20))).Swap(1, 2))
}

func TestConcatsThatGrowWriteEachPartOnce(t *testing.T) {
	parts := []*ir.Node{irtest.Input(-1, 4)}
	for range 4 {
		parts = append(parts, ir.NewConcat(1, parts...).Reduce(ir.Add, 1))
	}
	expectSteps(t, "Reduce[] Map[] Map[] Reduce[] Map[] Reduce[] Map[] Reduce[]", parts[4])
}

func TestAGateIsTheEpilogueOfItsProductOnAGPU(t *testing.T) {
	both := ir.NewMatMul(tensor.Float32, irtest.Input(-1, 4), irtest.Const(make([]float32, 4*64), 4, 64))
	half := func(start int) *ir.Node { return both.Slice(1, sym.Int(start), sym.Int(32), sym.One) }
	device := &Device{Choose: func(*ir.Node) (string, error) { return "", nil }, Host: &Device{}}
	if steps := Plan(irtest.Graph(ir.Apply(ir.Mul, ir.Apply(ir.Gelu, half(0)), half(32))), device).Segments[0].Steps; len(steps) != 1 || !steps[0].Paired {
		t.Errorf("got %d steps", len(steps))
	}
}
