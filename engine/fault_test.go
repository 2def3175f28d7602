package engine_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestABadIndexIsAnErrorAndTheEngineGoesOn(t *testing.T) {
	vector, table := f.Const(kit.Vector[float32](t, 10, 20, 30)), f.Const(kit.Random(t, 3, 16))
	for name, model := range map[string]func(f.Value) f.Value{
		"Take":           func(ids f.Value) f.Value { return vector.Take(0, ids) },
		"TakeAlong":      func(ids f.Value) f.Value { return vector.TakeAlong(0, ids) },
		"TakeAt":         func(ids f.Value) f.Value { return table.TakeAt(ids, ids) },
		"PutAt":          func(ids f.Value) f.Value { return vector.PutAt(f.MergeReplace, ids.Cast(tensor.Float32), ids) },
		"PutAlong":       func(ids f.Value) f.Value { return vector.PutAlong(0, f.MergeAdd, ids, ids.Cast(tensor.Float32)) },
		"into a product": func(ids f.Value) f.Value { return demo.Linear(1, 16, 8).Forward(table.Take(0, ids)) },
		"into a norm":    func(ids f.Value) f.Value { return table.Take(0, ids).Standardize(1, 1e-5) },
		"into a sum":     func(ids f.Value) f.Value { return table.Take(0, ids).Sum(0, 1) },
		"in a loop": func(ids f.Value) f.Value {
			final, _ := f.Loop(2, f.Value{}, []f.Value{vector.Sum(0)}, func(i f.Value, state []f.Value) f.Step {
				return f.Step{State: []f.Value{state[0].Add(vector.Take(0, ids.Take(0, i)))}}
			})
			return final[0]
		},
	} {
		t.Run(name, func(t *testing.T) {
			gputest.OnEach(t, func(t *testing.T, on target.Target) {
				e := build(t, on, model, aot.Input{Shape: []int{2}, DType: tensor.Int64})
				want := run(t, e, kit.Vector[int64](t, 2, -3))
				for _, id := range []int64{3, -4, 1 << 32, math.MaxInt64, math.MinInt64} {
					refusal := kit.Refusal[*diag.IndexError](t, kit.Err(e.Run(t.Context(), kit.Vector(t, 0, id))), "fault_test.go:")
					if refusal.Index != id || refusal.Size != 3 {
						t.Errorf("for %d: %v", id, refusal)
					}
					kit.Same(t, run(t, e, kit.Vector[int64](t, 2, -3)), want...)
				}
			})
		})
	}
}

func TestAbsurdSizesAreOutOfMemoryAndTheEngineGoesOn(t *testing.T) {
	cube := func(x f.Value) f.Value { return x.Expand(x.Size(0), x.Size(0), -1) }
	for name, model := range map[string]func(f.Value) f.Value{
		"output":    cube,
		"temporary": func(x f.Value) f.Value { return cube(x).CumSum(0).CumSum(1).Sum(0, 1) },
		// At the size below, the bytes of this temporary are a multiple of 2^64.
		"overflow": func(x f.Value) f.Value {
			return cube(x).Expand(x.Size(0), x.Size(0), -1, -1, -1).CumSum(0).CumSum(1).Sum(0, 1, 2, 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			gputest.OnEach(t, func(t *testing.T, on target.Target) {
				e := build(t, on, model, aot.Input{Min: []int{1}, Opt: []int{2}, Max: []int{1 << 14}})
				for _, size := range []int{1 << 13, 1 << 14} {
					refusal := kit.Refusal[*diag.MemoryError](t, kit.Err(e.Run(t.Context(), kit.Random(t, size))), `for input "x" axis 0 would fit`)
					if refusal.Needed <= refusal.Free {
						t.Errorf("got %v", refusal)
					}
				}
				run(t, e, kit.Random(t, 3))
			})
		})
	}
}

// cancelledLater is a context that is cancelled once it has been consulted a number of times.
type cancelledLater struct {
	context.Context
	left atomic.Int64
}

func cancelledAfter(t *testing.T, times int) *cancelledLater {
	c := &cancelledLater{Context: t.Context()}
	c.left.Store(int64(times))
	return c
}

func (c *cancelledLater) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellingStopsAnEndlessRunAndTheEngineGoesOn(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := build(t, on, func(x f.Value) f.Value {
			final, _ := f.Loop(1<<30, x.Greater(0).Reshape(), []f.Value{x}, func(_ f.Value, state []f.Value) f.Step { return f.Step{State: []f.Value{state[0].Sin()}} })
			return final[0]
		}, aot.Input{Shape: []int{1}})
		for times := range 50 {
			if _, err := e.Run(cancelledAfter(t, times), kit.Vector[float32](t, 1)); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			kit.Same(t, run(t, e, kit.Vector[float32](t, -1)), kit.Vector[float32](t, -1))
		}
	})
}

func TestCancellingStopsAnEndlessTrace(t *testing.T) {
	ops := 0
	_, err := aot.CompileContext(cancelledAfter(t, 50), func(x f.Value) f.Value {
		for ; ops < 1000; ops++ {
			x = x.Sin()
		}
		return x
	}, rows)
	if !errors.Is(err, context.Canceled) || ops > 50 {
		t.Errorf("got %v after %d ops", err, ops)
	}
}

func TestABuildThatIsCancelledAtAnyPointLeavesNothingBehind(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Setenv("TRIDENT_CACHE_DIR", t.TempDir())
		x := kit.Random(t, 4, 16)
		want, whole := run(t, build(t, on, mlp, rows), x), cancelledAfter(t, math.MaxInt)
		kit.Open(aot.CompileContext(whole, mlp, rows, aot.WithTarget(on)))(t)
		points := int(math.MaxInt - whole.left.Load())
		checkSteady(t, on, points, func(i int) {
			if _, err := aot.CompileContext(cancelledAfter(t, i%points), mlp, rows, aot.WithTarget(on)); !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled at point %d of %d: %v", i%points, points, err)
			}
		})
		kit.Same(t, run(t, build(t, on, mlp, rows), x), want...)
	})
}
