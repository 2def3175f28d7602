package lower_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/tensor"
)

func everything(*ir.Node) (string, error) { return "", nil }

// steps lowers a model of one input whose first axis is 1..8, and returns each step's kind, type
// and shape. It also checks that the passes kept the graph's meaning.
func steps(t *testing.T, options lower.Options, model f.Model, shape ...int) (listed []string) {
	t.Helper()
	x, err := tensor.Random(1, tensor.Float32, shape...)
	if err != nil {
		t.Fatal(err)
	}
	input := capture.Like(x)
	input.Axes[0] = capture.Axis{Mode: capture.Ranged, Min: 1, Opt: shape[0], Max: 8, Name: "n"}
	module, _, err := capture.Open(model)
	if err != nil {
		t.Fatal(err)
	}
	traced, err := capture.Program(t.Context(), module, capture.Request{Profiles: [][]capture.Input{{input}}})
	if err != nil {
		t.Fatal(err)
	}
	evaluate := func(g *ir.Graph) []float32 {
		outputs, err := reference.Run(g, []int64{int64(shape[0])}, x)
		if err != nil {
			t.Fatal(err)
		}
		values, _ := tensor.Data[float32](outputs[0])
		return values
	}
	want, tolerance := evaluate(traced.Graph), 1e-5
	if options.Narrow != 0 {
		tolerance = 1e-2
	}
	options.Observe = func(pass string, g *ir.Graph) {
		near := cmp.Comparer(func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance })
		if !cmp.Equal(evaluate(g), want, near) {
			t.Fatalf("the pass %q changed the result:\n%v", pass, g)
		}
	}
	if options.Choose == nil {
		options.Choose = everything
	}
	p, err := lower.Lower(t.Context(), traced.Graph, &options)
	if err != nil {
		t.Fatal(err)
	}
	for _, segment := range p.Segments {
		for _, step := range segment.Steps {
			listed = append(listed, fmt.Sprint(step.Kind(), " ", ir.Type{DType: step.Output.Buffer.DType, Shape: step.Shape}))
		}
		if segment.Then != nil {
			listed = append(listed, segment.Then.Node.Op.String())
		}
	}
	return listed
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("steps (-want +got):\n%s", diff)
	}
}

var first, second, third = demo.Linear(1, 16, 16), demo.Linear(2, 16, 16), demo.Linear(3, 16, 16)

func TestMovementAndArithmeticAreOneStep(t *testing.T) {
	expect(t, steps(t, lower.Options{}, func(x f.Value) f.Value {
		y := x.Transpose(1, 2).Slice(1, 1, 5, 2).Pad(2, 1, 0, 0).Flip(2)
		return f.Cat(1, y.Mul(y.Sigmoid()), y.Neg())
	}, 3, 4, 6), "Map float32[n, 4, 5]")
}

func TestBiasActivationAndResidualFuseIntoTheProduct(t *testing.T) {
	expect(t, steps(t, lower.Options{}, func(x f.Value) f.Value {
		h := first.Forward(x)
		return h.Mul(h.Div(math.Sqrt2).Erf().Add(1)).Mul(0.5).Add(x)
	}, 3, 5, 16), "MatMul float32[5*n, 16]")
}

func TestASpelledOutNormIsRecognised(t *testing.T) {
	expect(t, steps(t, lower.Options{}, func(x f.Value) f.Value {
		d := x.Sub(x.Mean(2).Unsqueeze(2))
		return d.Div(d.Pow(2).Mean(2).Unsqueeze(2).Add(1e-5).Sqrt()).Mul(demo.Weight(1, 16))
	}, 3, 5, 16), "Norm float32[n, 5, 16]")
}

func attention(x f.Value) f.Value {
	heads := func(y f.Value) f.Value { return y.Reshape(x.Size(0), 5, 2, 8).Transpose(1, 2) }
	scores := heads(first.Forward(x)).Mul(0.6).MatMul(heads(second.Forward(x)).Transpose(2, 3).Mul(0.6))
	weights := f.Where(f.Range(0, 5, 1).Less(4), scores, math.Inf(-1)).Softmax(-1)
	return f.Where(weights.IsNaN(), 0, weights).MatMul(heads(third.Forward(x))).Transpose(1, 2).Flatten(2, 3)
}

func TestAttentionReadsOneMergedProjectionInPlace(t *testing.T) {
	expect(t, steps(t, lower.Options{MergeSiblings: true, Narrow: tensor.Float16}, attention, 3, 5, 16),
		"Map float16[80*n]", "MatMul float16[5*n, 48]", "Attention float32[n, 5, 2, 8]")
}

func TestOpsThatADeviceLacksAreSpelledOutOrSentToTheHost(t *testing.T) {
	nothing := lower.Options{Choose: func(n *ir.Node) (string, error) {
		if n.Op == ir.Reduce {
			return "", nil
		}
		return "", errors.New("it has nothing")
	}}
	for _, step := range steps(t, nothing, attention, 3, 5, 16) {
		if step[:3] != "Map" && step[:6] != "Reduce" {
			t.Errorf("a device with no coarse ops was given %s", step)
		}
	}
	nothing.Host = &lower.Options{Choose: everything}
	expect(t, steps(t, nothing, func(x f.Value) f.Value { return x.TakeAlong(1, x.ArgSort(1, true)) }, 3, 5), "Call", "Map float32[n, 5]")
}

func TestImagesStayChannelsLastAndIn16BitsBetweenConvolutions(t *testing.T) {
	expect(t, steps(t, lower.Options{Narrow: tensor.Float16}, func(x f.Value) f.Value {
		conv := func(x f.Value, seed uint64) f.Value {
			return x.Conv(demo.Weight(seed, 8, 8, 3, 3), 1, f.Window{Pads: []int{1}})
		}
		x = conv(x, 1).Relu().MaxPool([]int{2}, f.Window{Strides: []int{2}})
		return conv(conv(x, 2).Add(conv(x, 3)).Relu(), 4).Mean(2, 3)
	}, 3, 8, 6, 6),
		"Map float16[n, 36, 8]", "Conv float16[n, 6, 6, 8]", "Reduce float16[n, 3, 3, 8]",
		"Conv float16[n, 3, 3, 8]", "Conv float16[n, 3, 3, 8]", "Conv float32[n, 3, 3, 8]", "Reduce float32[n, 8]")
}

func TestWeightsBeyondFloat16StayFloat32(t *testing.T) {
	expect(t, steps(t, lower.Options{Narrow: tensor.Float16}, func(x f.Value) f.Value {
		return x.MatMul(first.Weight.Mul(1e6)).Mul(1e-6)
	}, 3, 16), "MatMul float32[n, 16]")
}

func TestOnlyTheRowsThatAreUsedAreComputed(t *testing.T) {
	expect(t, steps(t, lower.Options{}, func(x f.Value) f.Value {
		x = x.Add(first.Forward(x.Transpose(0, 1)).Transpose(0, 1))
		return x.Add(second.Forward(x.Standardize(2, 1e-5))).Index(1, -1)
	}, 3, 5, 16), "MatMul float32[n, 16]", "Norm float32[1, n, 16]", "MatMul float32[n, 16]")
}

func TestShapeArithmeticNeverRuns(t *testing.T) {
	expect(t, steps(t, lower.Options{}, func(x f.Value) f.Value {
		shape := f.Stack(0, x.Size(0).Value(), x.Size(1).Value()).Cast(tensor.Float32).Mul(0.5).Ceil().Cast(tensor.Int64)
		return x.Narrow(0, 0, shape.Dims()[0]).Neg()
	}, 3, 4), "Map float32[4*((n + 1)/2)]")
}

func TestAClassTokenIsProjectedAheadOfTime(t *testing.T) {
	expect(t, steps(t, lower.Options{}, demo.NewQKV(24), 3, 5, 24), "MatMul float32[5*n, 72]", "Map float32[n, 72]")
}

func TestAGPUFindsAnExtremeInOneReduction(t *testing.T) {
	for axis := range 2 {
		model := func(x f.Value) f.Value { return x.ArgMin(axis).Cast(tensor.Float32) }
		if gpu, cpu := steps(t, lower.Options{Host: &lower.Options{Choose: everything}}, model, 3, 50), steps(t, lower.Options{}, model, 3, 50); len(gpu) != 1 || len(cpu) != 2 {
			t.Errorf("along axis %d a GPU takes %q, and the CPU %q", axis, gpu, cpu)
		}
	}
}
