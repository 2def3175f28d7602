package engine_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type weights = map[string]*tensor.Tensor

func seeded(t *testing.T, seed uint64) weights {
	random := func(shape ...int) *tensor.Tensor {
		seed++
		return kit.Must(tensor.Random(seed, tensor.Float32, shape...))(t)
	}
	return weights{"project": random(16, 16), "gain": random(16), "step": random(16)}
}

// over has a weight that is packed, one that is folded with a constant, and one inside a loop.
func over(w weights) f.Model {
	return func(x f.Value) f.Value {
		x = x.MatMul(f.Weight("project", w["project"])).Mul(f.Weight("gain", w["gain"]).Exp())
		final, _ := f.Loop(x.Size(0), f.Value{}, []f.Value{x}, func(_ f.Value, state []f.Value) f.Step {
			return f.Step{State: []f.Value{state[0].Add(f.Weight("step", w["step"]))}}
		})
		return final[0]
	}
}

func TestARefittedEngineIsTheOneThatACompileWouldGive(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		x, fresh, path := kit.Random(t, 3, 16), seeded(t, 10), filepath.Join(t.TempDir(), "e")
		old, want := build(t, on, over(seeded(t, 0)), rows), run(t, build(t, on, over(seeded(t, 10)), rows), x)
		before := run(t, old, x)
		kit.OK(t, old.Save(path))
		for _, e := range []*engine.Engine{old, kit.Open(engine.Load(t.Context(), path))(t)} {
			refitted := kit.Open(e.Refit(t.Context(), fresh))(t)
			kit.Same(t, run(t, e, x), before...)
			kit.OK(t, e.Close())
			kit.Same(t, run(t, refitted, x), want...)
			if n := refitted.Stats().KernelsCompiled; n != 0 {
				t.Errorf("refitting compiled %d kernels", n)
			}
		}
	})
}

func TestRefitCopiesItsTensorsAndKeepsTheOtherWeights(t *testing.T) {
	x, mixed, step := kit.Random(t, 3, 16), seeded(t, 0), seeded(t, 10)["step"]
	mixed["step"] = seeded(t, 10)["step"]
	refitted := kit.Open(build(t, cpu, over(seeded(t, 0)), rows).Refit(t.Context(), weights{"step": step}))(t)
	clear(step.Bytes())
	kit.Same(t, run(t, refitted, x), run(t, build(t, cpu, over(mixed), rows), x)...)
}

func TestAWeightThatIsPartOfAKernelIsRefittedToo(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		scale, shift := f.Weight("scale", kit.Vector[float32](t, 1)), f.Weight("shift", kit.Vector[float32](t, 0, 0))
		e := build(t, on, func(x f.Value) f.Value { return x.Mul(scale).Add(shift.Neg()) }, aot.Input{Shape: []int{2}})
		refitted := kit.Open(e.Refit(t.Context(), weights{"scale": kit.Vector[float32](t, 3), "shift": kit.Vector[float32](t, 1, 2)}))(t)
		kit.Same(t, run(t, refitted, kit.Vector[float32](t, 10, 20)), kit.Vector[float32](t, 29, 58))
		if notes := kit.Must(refitted.Report())(t).Notes; (len(notes) > 0) != (refitted.Stats().KernelsCompiled > 0) {
			t.Errorf("%+v goes with the notes %q", refitted.Stats(), notes)
		}
	})
}

func TestAWeightThatGaveAShapeCannotBeRefitted(t *testing.T) {
	shape := f.Weight("shape", kit.Vector[int64](t, 2, 2))
	e := build(t, cpu, func(x f.Value) f.Value {
		dims := shape.Dims()
		return x.Reshape(dims[0], dims[1]).Mul(shape.Cast(tensor.Float32))
	}, aot.Input{Shape: []int{4}})
	kit.Refused[*diag.WeightError](t, kit.Err(e.Refit(t.Context(), weights{"shape": kit.Vector[int64](t, 4, 1)})), "read while tracing")
}

func TestRefitRefusesWhatDoesNotFit(t *testing.T) {
	e := build(t, cpu, over(seeded(t, 0)), rows)
	refit := func(name string, w *tensor.Tensor) error { return kit.Err(e.Refit(t.Context(), weights{name: w})) }
	kit.Refused[*diag.WeightError](t, refit("gain", kit.Random(t, 1, 16)), "it is float32[16], but the tensor given for it is float32[1 16]")
	kit.Refused[*diag.WeightError](t, refit("gain", kit.Must(tensor.New(tensor.Float16, 16))(t)), "float16[16]")
	kit.Refused[*diag.WeightError](t, refit("gain", nil), "nil")
	known := kit.Refusal[*diag.WeightError](t, refit("stpe", nil), `use one of "step", "gain", "project"`).Known
	if !slices.EqualFunc(known, e.Weights(), func(name string, w engine.Port) bool { return w.Name == name }) {
		t.Errorf("the error knows %q, and the engine %v", known, e.Weights())
	}
}

func TestRefitRefusesANameThatTwoWeightsShare(t *testing.T) {
	a, b := seeded(t, 0)["project"], seeded(t, 1)["project"]
	model := func(second *tensor.Tensor) f.Model {
		return func(x f.Value) f.Value { return x.MatMul(f.Weight("w", a)).MatMul(f.Weight("w", second)) }
	}
	kit.Refused[*diag.WeightError](t, kit.Err(build(t, cpu, model(b), rows).Refit(t.Context(), weights{"w": b})), "two different weights")
	kit.Open(build(t, cpu, model(a), rows).Refit(t.Context(), weights{"w": b}))(t)
}

func TestRefittingChangesANormThatIsFoldedIntoAProduct(t *testing.T) {
	normalizing := func(w weights) f.Model {
		return func(x f.Value) f.Value {
			project := f.Weight("project", w["project"])
			return x.MatMul(project).Add(x).Standardize(1, 1e-5).Mul(f.Weight("gain", w["gain"]).Exp()).Add(f.Weight("step", w["step"])).MatMul(project)
		}
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		x, fresh := kit.Random(t, 3, 16), seeded(t, 10)
		refitted := kit.Open(build(t, on, normalizing(seeded(t, 0)), rows).Refit(t.Context(), fresh))(t)
		kit.Same(t, run(t, refitted, x), run(t, build(t, on, normalizing(fresh), rows), x)...)
		if n := refitted.Stats().KernelsCompiled; n != 0 {
			t.Errorf("refitting compiled %d kernels", n)
		}
	}, "cuda -precision=fp16")
}
