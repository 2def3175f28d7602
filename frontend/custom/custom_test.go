package custom_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type (
	values  = []frontend.Value
	tensors = []*tensor.Tensor
)

var (
	onCPU      = aot.WithTarget(target.Target{Device: target.CPU})
	upToEight  = aot.Input{Min: []int{0}, Opt: []int{2}, Max: []int{8}}
	registered atomic.Int64
)

// register gives an operator a fresh name, since the registry lasts as long as the process.
func register(t *testing.T, op custom.Operator) string {
	op.Name = fmt.Sprint("acme.Op", registered.Add(1))
	kit.OK(t, custom.Register(op))
	return op.Name
}

func applying(name string, attributes map[string]any) frontend.Model {
	return func(x frontend.Value) frontend.Value { return custom.Apply(name, attributes, x)[0] }
}

func likeInput(inputs values, _ custom.Attributes) []custom.Result {
	return []custom.Result{{DType: inputs[0].DType(), Shape: inputs[0].Shape()}}
}

// The two forms of one operator, which gives scale*x and the number of elements above a limit.
var (
	composedTally = custom.Operator{Compose: func(inputs values, a custom.Attributes) values {
		return values{inputs[0].Mul(a.Float("scale", 1)), inputs[0].Greater(a.Int("limit", 9)).Cast(tensor.Int64).Sum(0).Reshape(1)}
	}}
	goTally = custom.Operator{
		Shape: func(inputs values, a custom.Attributes) []custom.Result {
			return append(likeInput(inputs, a), custom.Result{DType: tensor.Int64, Shape: []frontend.Dim{frontend.DimOf(1)}})
		},
		Go: func(_ context.Context, outputs, inputs tensors, a custom.Attributes) error {
			x, _ := tensor.Data[float32](inputs[0])
			scaled, _ := tensor.Data[float32](outputs[0])
			count, err := tensor.Data[int64](outputs[1])
			for i, value := range x {
				if scaled[i] = value * float32(a.Float("scale", 1)); value > float32(a.Int("limit", 9)) {
					count[0]++ // right only if the outputs start as zeros in every call
				}
			}
			return err
		},
	}
)

func TestAnONNXNodeWithSeveralResultsRunsUnderEveryEntryPointAndFromAFile(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, op := range []custom.Operator{composedTally, goTally, {Shape: goTally.Shape, Go: goTally.Go, Compose: composedTally.Compose}} {
			model := kit.Must(onnx.Parse(onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "n"), onnxtest.Node("Neg", "x", "a"),
				onnxtest.Node(register(t, op), "a", "b,count", onnxtest.Attribute("scale", 0.5), onnxtest.Attribute("limit", 0)),
				onnxtest.Node("Add", "b,x", "y"), onnxtest.Outputs("y,count"))))(t)
			eager, path := kit.Open(aot.Compile(model, upToEight, aot.WithTarget(on)))(t), filepath.Join(t.TempDir(), "engine")
			kit.OK(t, eager.Save(path))
			program := kit.Must(export.Export(model, nil, export.Shapes{"x": {0: export.NewDim("n", 0, 8)}}))(t)
			for _, runner := range []engine.Runner{eager, kit.Open(jit.Compile(model, jit.WithTarget(on)), nil)(t),
				kit.Open(export.Compile(program, export.WithTarget(on)))(t), kit.Open(engine.Load(t.Context(), path))(t)} {
				run := func(x ...float32) tensors { return kit.Must(runner.Run(t.Context(), kit.Vector(t, x...)))(t) }
				kit.Same(t, run(-2, 4, -6), kit.Vector[float32](t, -1, 2, -3), kit.Vector[int64](t, 2))
				kit.Same(t, run(-8), kit.Vector[float32](t, -4), kit.Vector[int64](t, 1))
				kit.Same(t, run(), kit.Vector[float32](t), kit.Vector[int64](t, 0))
			}
		}
	}, "cpu", "cuda, cpu")
}

func TestAttributesArriveAsTheyWereGiven(t *testing.T) {
	var got string
	name := register(t, custom.Operator{Shape: likeInput, Go: func(_ context.Context, _, _ tensors, a custom.Attributes) error {
		got = fmt.Sprint(a.Ints("axes"), a.Floats("weights"), a.Int("flag", 9), a.Int("small", 9), a.Int("absent", 9), a.Int("text", 9), a.Int("whole", 9), " ", a.Text("text", ""), a.Text("empty", "absent"))
		return nil
	}})
	model := applying(name, map[string]any{"axes": []int{1, -2}, "weights": []float64{0.1, 1e300}, "flag": true, "small": uint8(3), "whole": 2e6, "text": "a,\"b\"\n", "empty": ""})
	kit.Must(kit.Open(aot.Compile(model, upToEight, onCPU))(t).Run(t.Context(), kit.Random(t, 2)))(t)
	if want := "[1 -2] [0.1 1e+300] 1 3 9 9 2000000 a,\"b\"\n"; got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestUsesThatDifferOnlyInAttributesStayApart(t *testing.T) {
	name := register(t, goTally)
	model := func(x frontend.Value) frontend.Value {
		return custom.Apply(name, map[string]any{"scale": 2}, x)[0].Sub(custom.Apply(name, map[string]any{"scale": 5}, x)[0])
	}
	e := kit.Open(aot.Compile(model, upToEight, onCPU))(t)
	kit.Same(t, kit.Must(e.Run(t.Context(), kit.Vector[float32](t, 1)))(t), kit.Vector[float32](t, -3))
}

func TestAnOperatorOnConstantsRuns(t *testing.T) {
	name := register(t, goTally)
	model := func(x frontend.Value) frontend.Value {
		return x.Add(custom.Apply(name, map[string]any{"scale": 2}, frontend.Const(kit.Vector[float32](t, 3)))[0])
	}
	e := kit.Open(aot.Compile(model, upToEight, onCPU))(t)
	kit.Same(t, kit.Must(e.Run(t.Context(), kit.Vector[float32](t, 1, 2)))(t), kit.Vector[float32](t, 7, 8))
}

func TestAGoFunctionsErrorOrPanicFailsOnlyThatCall(t *testing.T) {
	errOdd := errors.New("the length is odd")
	name := register(t, custom.Operator{Shape: likeInput, Go: func(_ context.Context, _, inputs tensors, _ custom.Attributes) error {
		if inputs[0].Len() == 4 {
			panic("four is unlucky")
		}
		return []error{nil, errOdd}[inputs[0].Len()%2]
	}})
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := kit.Open(aot.Compile(applying(name, nil), upToEight, aot.WithTarget(on)))(t)
		if err := kit.Refusal[error](t, kit.Err(e.Run(t.Context(), kit.Random(t, 3))), name); !errors.Is(err, errOdd) {
			t.Errorf("the function's own error is not in %v", err)
		}
		kit.Refused[error](t, kit.Err(e.Run(t.Context(), kit.Random(t, 4))), name, "four is unlucky")
		kit.Same(t, kit.Must(e.Run(t.Context(), kit.Random(t, 2)))(t), kit.Vector[float32](t, 0, 0))
	}, "cpu", "cuda, cpu")
}

func TestABadRegistrationIsRefused(t *testing.T) {
	launch := func(_, _ [][]int, _ custom.Attributes) (int, []int64) { return 1, nil }
	for phrase, op := range map[string]custom.Operator{
		"no name":            composedTally,
		"needs a Compose":    {Name: "acme.Bad", Shape: likeInput},
		"needs a Shape":      {Name: "acme.Bad", Go: goTally.Go},
		"an Entry":           {Name: "acme.Bad", Shape: likeInput, CUDA: &custom.Kernel{Source: "x", Launch: launch}},
		"at most 1024":       {Name: "acme.Bad", Shape: likeInput, CUDA: &custom.Kernel{Source: "x", Entry: "x", Launch: launch, Threads: 2048}},
		"already registered": {Name: register(t, goTally), Compose: composedTally.Compose},
	} {
		kit.Refused[error](t, custom.Register(op), phrase)
	}
	if custom.Registered("acme.Bad") {
		t.Error("a refused operator was registered")
	}
}

func TestAMistakeInAUseIsAModelError(t *testing.T) {
	declares := func(results ...custom.Result) string {
		return register(t, custom.Operator{Go: goTally.Go, Shape: func(values, custom.Attributes) []custom.Result { return results }})
	}
	for phrase, model := range map[string]frontend.Model{
		"no custom operator":        applying("acme.Unknown", nil),
		`the attribute "table"`:     applying(register(t, goTally), map[string]any{"table": map[int]int{}}),
		`the attribute "nothing"`:   applying(register(t, goTally), map[string]any{"nothing": nil}),
		"declares 0 results":        applying(declares(), nil),
		"no element type":           applying(declares(custom.Result{}), nil),
		"1 results, and composes 2": applying(register(t, custom.Operator{Shape: likeInput, Compose: composedTally.Compose}), nil),
	} {
		kit.Refused[*diag.ModelError](t, kit.Err(aot.Compile(model, upToEight, onCPU)), phrase)
	}
}
