package builder

import (
	"errors"
	"path/filepath"
	"testing"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder/capture"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// attending writes x to a cache that attention reads, and adds it to a sum that is returned.
func attending(t *testing.T, inputs []*tensor.Tensor) *program.Program {
	cache, sum := f.State("cache", kit.Must(tensor.New(tensor.Float32, 1, 2, 512, 64))(t)), f.State("sum", kit.Must(tensor.New(tensor.Float32, 1, 2, 1, 64))(t))
	module := kit.Must(f.AsModule(func(x, at f.Value) (_, _ f.Value) {
		keys := cache.Becomes(cache.MoveAxis(2, 0).PutAt(f.MergeReplace, x.MoveAxis(2, 0), at).MoveAxis(0, 2))
		return f.Attention(x, keys, keys, f.AttentionOptions{}), sum.Becomes(sum.Add(x))
	}))(t)
	return kit.Must(capture.Program(t.Context(), module, capture.Request{Profiles: [][]capture.Input{{capture.Like(inputs[0]), capture.Like(inputs[1])}}}))(t)
}

func TestAGPUKeepsACacheInThePrecisionOfItsProducts(t *testing.T) {
	p := attending(t, []*tensor.Tensor{kit.Random(t, 1, 2, 1, 64), kit.Vector[int64](t, 3)})
	o := kit.Must(Draft(t.Context(), p, target.Target{Device: target.CUDA, Precision: target.FP16}, Options{}))(t)
	if state := o.Program.StateInputs(); state[0].DType != tensor.Float16 || state[1].DType != tensor.Float32 {
		t.Errorf("the cache is %v and the sum %v", state[0].Type, state[1].Type)
	}
	for _, s := range o.Steps {
		if s.Step.Op == plan.Map && s.Step.Result().Count().Typical() > 512 {
			t.Errorf("a step copies %v", s.Step.Result())
		}
	}
}

func TestANarrowCacheLooksLikeTheModels(t *testing.T) {
	x := kit.Must(kit.Must(kit.Random(t, 1, 2, 1, 64).Convert(tensor.Float16))(t).Convert(tensor.Float32))(t) // rounding leaves it as it is
	inputs, path := []*tensor.Tensor{x, kit.Vector[int64](t, 3)}, filepath.Join(t.TempDir(), "state")
	open := func(p *program.Program) *Session {
		return kit.Open(kit.Open(Build(t.Context(), p, target.Target{Device: target.CPU}, Options{}))(t).NewSession())(t)
	}
	call := func(s *Session) []*tensor.Tensor {
		return append(kit.Must(s.RunNew(t.Context(), executor.Call{}, inputs))(t), kit.Must(s.Get("cache"))(t))
	}
	wide, narrow := open(attending(t, inputs)), open(attending(t, inputs).WithNarrowCaches(tensor.Float16))
	kit.Same(t, call(narrow), call(wide)...)
	kit.OK(t, errors.Join(narrow.Save(path), wide.Restore(path), narrow.Reset(), narrow.Restore(path)))
	inputs[1] = kit.Vector[int64](t, 200)
	kit.Same(t, call(narrow), call(wide)...)
}
