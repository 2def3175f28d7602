package parity

import (
	"math"
	"testing"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
)

// Kernels multiply by 0 what lies outside a group, a window or a mask. It must not reach a result even so.
func TestWhatIsNotFiniteReachesOnlyItsOwnResults(t *testing.T) {
	spoiled := func(x f.Value, axis, position int) f.Value {
		return f.Where(f.Range(0, x.Size(axis), 1).Equal(position).Expand(x.MoveAxis(axis, -1).Shape()).MoveAxis(-1, axis), math.NaN(), x)
	}
	weights := func(shape ...int) f.Value { return f.Const(kit.Random(t, shape...)) }
	attend := func(queries int, options f.AttentionOptions) f.Model {
		return func(x f.Value) f.Value {
			return f.Attention(x.Narrow(2, 0, queries), spoiled(x, 2, 100), spoiled(x, 2, 90), options)
		}
	}
	visible := make([]bool, 200)
	visible[3], visible[150] = true, true
	mask := f.Const(kit.Vector(t, visible...))
	cases := []corpus.Case{
		{Name: "groups", Inputs: corpus.X(1, 64, 5, 5), Model: func(x f.Value) f.Value { return spoiled(x, 1, 9).Conv(weights(64, 4, 3, 3), 16, f.Window{}) }},
		{Name: "first layer", Inputs: corpus.X(1, 3, 24, 24), Model: func(x f.Value) f.Value {
			return spoiled(x, 2, 11).Conv(weights(8, 3, 7, 7), 1, f.Window{Strides: []int{2}})
		}},
		{Name: "causal", Inputs: corpus.X(1, 2, 200, 32), Model: attend(200, f.AttentionOptions{Causal: true, Window: 50})},
		{Name: "causal, before a product", Inputs: corpus.X(1, 36, 300, 16), Model: func(x f.Value) f.Value {
			return f.Attention(x, x, spoiled(x, 2, 141), f.AttentionOptions{Causal: true}).MatMul(weights(16, 8))
		}},
		{Name: "other heads", Inputs: corpus.X(4, 40, 150, 16), Model: func(x f.Value) f.Value { return f.Attention(x, x, spoiled(x, 1, 2), f.AttentionOptions{}) }},
		{Name: "masked", Inputs: corpus.X(1, 2, 200, 64), Model: attend(200, f.AttentionOptions{Mask: mask})},
		{Name: "decoding", Inputs: corpus.X(1, 2, 200, 32), Model: attend(1, f.AttentionOptions{Mask: mask})},
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, c := range cases {
			c.Model = withNaNMarked(c.Model.(func(f.Value) f.Value))
			inputs := kit.Must(c.Sample(1, harness.Most))(t)
			got := kit.Must(harness.ViaAOT(t, c, on).Run(t.Context(), inputs...))(t)
			harness.MatchesReference(t, c.Name, got, kit.Must(harness.Evaluate(c, inputs))(t), harness.Tolerance(on))
		}
	}, "cpu", "cuda", "cuda -precision=fp16")
}

func withNaNMarked(model func(f.Value) f.Value) f.Model {
	return func(x f.Value) (values, missing f.Value) {
		y := model(x)
		return f.Where(y.IsNaN(), 0, y), y.IsNaN()
	}
}
