package ecosystem

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	onnx "github.com/owulveryck/onnx-go"
	gg "gorgonia.org/gorgonia"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/gorgonia"
	"github.com/trident-compiler/trident/frontend/onnxgo"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	o "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func (m model) asCase(source string, module frontend.Module, maxBatch int) corpus.Case {
	axes := []any{corpus.Dim{Name: "batch", Min: 1, Max: maxBatch}}
	for _, size := range m.row {
		axes = append(axes, size)
	}
	return corpus.Case{Name: source + m.name, Model: module, Inputs: corpus.X(axes...)}
}

func (m model) input(batch int) *tensor.Tensor {
	return must(tensor.Random(9, tensor.Float32, append([]int{batch}, m.row...)...))
}

// onTape returns a function that runs the model on Gorgonia's own machine, which shares no code with Trident.
func (m model) onTape(t testing.TB, batch int) func() []*tensor.Tensor {
	g, x := must(m.build(batch)), must(gorgonia.ToTensor(m.input(batch)))
	machine := gg.NewTapeMachine(g.ExprGraph, gg.EvalMode())
	t.Cleanup(func() { must(0, machine.Close()) })
	return func() []*tensor.Tensor {
		machine.Reset()
		if err := errors.Join(gg.Let(g.Inputs[0], x), machine.RunAll()); err != nil {
			t.Fatal(err)
		}
		return []*tensor.Tensor{must(gorgonia.FromTensor(g.Outputs[0].Value().(gt.Tensor)))}
	}
}

func (m model) matchesTape(t *testing.T, e engine.Runner, on target.Target) {
	for _, batch := range []int{2, 6} {
		harness.MatchesReference(t, fmt.Sprint("the tape machine at ", batch), must(e.Run(t.Context(), m.input(batch))), m.onTape(t, batch)(), harness.Tolerance(on))
	}
}

func TestGorgoniaModelsGiveTheSameRightBits(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, m := range models {
			t.Run(m.name, func(t *testing.T) {
				c := m.asCase("gorgonia ", must(gorgonia.ImportDynamic(m.build)), 6)
				harness.CheckParity(t, c, on)
				m.matchesTape(t, harness.ViaAOT(t, c, on), on)
			})
		}
	})
}

func TestGorgoniasCompositionsBecomeSingleSteps(t *testing.T) {
	for index, kind := range map[int]string{2: "Conv", 3: "Attention"} {
		m := models[index]
		e := harness.ViaAOT(t, m.asCase("", must(gorgonia.ImportDynamic(m.build)), 6), target.Target{Device: target.CPU})
		if steps := must(e.Report()).Steps; !slices.ContainsFunc(steps, func(s engine.Step) bool { return s.Kind == kind }) {
			t.Errorf("%s has no %s step: %v", m.name, kind, steps)
		}
	}
}

// classTokenFile is classToken, with the same weights, as an exporter writes it.
func classTokenFile() []byte {
	axis := func(n int) o.Part { return o.Message(5, o.Message(1, []byte("axis")), o.Varint(3, n), o.Varint(20, 2)) } // onnx-go needs the type stated
	return o.Model(13, o.Input("x", tensor.Float32, "batch", tokens, width), o.Outputs("y"),
		o.Initializer("token", random(1, 1, 1, 1, width)), o.Initializer("w", random(2, width, width, 3*width)), o.Initializer("b", random(3, width, 3*width)),
		o.Ints("first", 0), o.Ints("ones", 1, 1), o.Ints("heads", tokens+1, 3, 12, -1),
		o.Node("Shape", "x", "shape"), o.Node("Gather", "shape,first", "batch"),
		o.Node("Concat", "batch,ones", "repeats", axis(0)), o.Node("Expand", "token,repeats", "tokens"), o.Node("Concat", "tokens,x", "all", axis(1)),
		o.Node("MatMul", "all,w", "product"), o.Node("Add", "product,b", "qkv"),
		o.Node("Concat", "batch,heads", "split", axis(0)), o.Node("Reshape", "qkv,split", "y"))
}

func TestAnOnnxGoModelGivesTheSameRightBits(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		m, backend := models[0], onnxgo.NewGraph(onnxgo.WithTarget(on))
		decoded := onnx.NewModel(backend)
		must(0, decoded.UnmarshalBinary(classTokenFile()))
		c := m.asCase("onnx-go ", must(backend.Module()), 32)
		harness.CheckParity(t, c, on)
		e := harness.ViaAOT(t, c, on)
		m.matchesTape(t, e, on)

		must(0, errors.Join(decoded.SetInput(0, must(gorgonia.ToTensor(m.input(4)))), backend.Run()))
		y := must(gorgonia.FromTensor(must(decoded.GetOutputTensors())[0]))
		harness.MatchesReference(t, "Graph.Run", []*tensor.Tensor{y}, m.onTape(t, 4)(), harness.Tolerance(on))
		must(0, backend.Close())
	})
}

func BenchmarkAgainstTheTapeMachine(b *testing.B) {
	const batch = 32
	for _, m := range models {
		b.Run(m.name+"/tape", func(b *testing.B) {
			run := m.onTape(b, batch)
			for run(); b.Loop(); {
				run()
			}
		})
		for _, device := range []target.Device{target.CPU, target.CUDA} {
			b.Run(m.name+"/"+string(device), func(b *testing.B) {
				if device == target.CUDA {
					gputest.Require(b)
				}
				e := harness.ViaAOT(b, m.asCase("", must(gorgonia.ImportDynamic(m.build)), batch), target.Target{Device: device})
				x := m.input(batch)
				for outputs := must(e.Run(b.Context(), x)); b.Loop(); {
					must(0, e.RunInto(b.Context(), outputs, x))
				}
			})
		}
	}
}
