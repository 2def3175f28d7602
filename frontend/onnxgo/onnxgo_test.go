package onnxgo_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	onnx "github.com/owulveryck/onnx-go"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/frontend/onnxgo"
	o "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newGraph(t *testing.T, options ...onnxgo.Option) *onnxgo.Graph {
	g := onnxgo.NewGraph(append(options, onnxgo.WithTarget(target.Target{Device: target.CPU}))...)
	t.Cleanup(func() { check(t, g.Close()) })
	return g
}

func decode(t *testing.T, g *onnxgo.Graph, parts ...o.Part) *onnx.Model {
	model := onnx.NewModel(g)
	check(t, model.UnmarshalBinary(o.Model(13, parts...)))
	return model
}

func run(t *testing.T, g *onnxgo.Graph, model *onnx.Model, x []float32, shape ...int) (outputs []any) {
	check(t, model.SetInput(0, gt.New(gt.WithShape(shape...), gt.WithBacking(x))))
	check(t, g.Run())
	results, err := model.GetOutputTensors()
	check(t, err)
	for _, y := range results {
		outputs = append(outputs, y.Data())
	}
	return outputs
}

func TestAnOutputThatIsAlsoReadFollowsEachBatch(t *testing.T) {
	g := newGraph(t)
	model := decode(t, g, o.Input("x", tensor.Float32, "batch", 2), o.Node("Add", "x,x", "twice"), o.Node("Mul", "twice,x", "y"), o.Outputs("twice,y"))
	for _, c := range []struct{ x, twice, y []float32 }{
		{[]float32{1, 2}, []float32{2, 4}, []float32{2, 8}},
		{[]float32{3, 4, 5, 6}, []float32{6, 8, 10, 12}, []float32{18, 32, 50, 72}},
	} {
		if diff := cmp.Diff([]any{c.twice, c.y}, run(t, g, model, c.x, len(c.x)/2, 2)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestInitializersAreWeightsWhetherOrNotTheyAreListedAsInputs(t *testing.T) {
	zeros, err := tensor.New(tensor.Float32, 2)
	check(t, err)
	g := newGraph(t)
	decode(t, g, o.Input("x", tensor.Float32, 2), o.Input("listed", tensor.Float32, 2), o.Initializer("listed", zeros), o.Initializer("unlisted", zeros),
		o.Node("Sum", "x,listed,unlisted", "y"), o.Outputs("y"))
	module, err := g.Module()
	check(t, err)
	if inputs := module.Signature().Inputs; len(inputs) != 1 || inputs[0].Name != "x" {
		t.Errorf("the inputs are %v", inputs)
	}
}

func TestTheOpsetDecidesWhatSoftmaxMeans(t *testing.T) {
	for opset, want := range map[int]float32{0: 0.25, 13: 0.5} {
		g := newGraph(t, onnxgo.WithOpset(opset))
		axis := o.Message(5, o.Message(1, []byte("axis")), o.Varint(3, 1), o.Varint(20, 2))
		model := decode(t, g, o.Input("x", tensor.Float32, 1, 2, 2), o.Node("Softmax", "x", "y", axis), o.Outputs("y"))
		if diff := cmp.Diff([]any{[]float32{want, want, want, want}}, run(t, g, model, make([]float32, 4), 1, 2, 2)); diff != "" {
			t.Errorf("opset %d: %s", opset, diff)
		}
	}
}

func TestAnUnknownOperatorIsNamed(t *testing.T) {
	g := newGraph(t)
	decode(t, g, o.Input("x", tensor.Float32, 2), o.Node("Frobnicate", "x", "y"), o.Outputs("y"))
	err := g.Run()
	if _, ok := errors.AsType[*onnx.ErrNotImplemented](err); !ok || !strings.Contains(err.Error(), "Frobnicate") {
		t.Errorf("got %v", err)
	}
}

func TestAGraphWithNoModelDoesNotRun(t *testing.T) {
	if newGraph(t).Run() == nil || new(onnxgo.Graph).Run() == nil {
		t.Error("it ran")
	}
}
