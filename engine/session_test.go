package engine_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// ledger adds amounts to some of four accounts, counts its calls, and returns the balances.
func ledger(t *testing.T) f.Model {
	balances, calls := f.State("balances", kit.Vector[float32](t, 10, 20, 30, 40)), f.State("calls", kit.Vector[int64](t, 0))
	return func(accounts f.Value) f.Value {
		return balances.Becomes(balances.PutAt(f.MergeAdd, f.Full(tensor.Float32, 1), accounts)).After(calls.Becomes(calls.Add(1)))
	}
}

var accounts = aot.Input{DType: tensor.Int64, Min: []int{1}, Max: []int{3}}

func credit(t *testing.T, s *engine.Session, account int64, want ...float32) {
	t.Helper()
	kit.Same(t, run(t, s, kit.Vector(t, account)), kit.Vector(t, want...))
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func TestStateLastsUnderEveryEntryPoint(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model, folder := ledger(t), t.TempDir()
		p := kit.Must(export.Export(model, []*tensor.Tensor{kit.Vector[int64](t, 0, 0)}, export.Shapes{"x": {0: export.NewDim("n", 1, 3)}}))(t)
		kit.OK(t, build(t, on, model, accounts).Save(filepath.Join(folder, "engine")))
		for _, compiled := range []interface {
			engine.Runner
			NewSession() (*engine.Session, error)
		}{
			kit.Open(jit.Compile(model, jit.WithTarget(on)), nil)(t), build(t, on, model, accounts),
			kit.Open(export.Compile(p, export.WithTarget(on)))(t), kit.Open(engine.Load(t.Context(), filepath.Join(folder, "engine")))(t),
		} {
			s := kit.Open(compiled.NewSession())(t)
			credit(t, s, 1, 10, 21, 30, 40)
			kit.Same(t, run(t, s, kit.Vector[int64](t, 1, 3, 1)), kit.Vector[float32](t, 10, 23, 30, 41)) // jit compiles again
			credit(t, s, 0, 11, 23, 30, 41)
			kit.Same(t, []*tensor.Tensor{kit.Must(s.Get("calls"))(t)}, kit.Vector[int64](t, 3))
			is(t, kit.Err(compiled.Run(t.Context(), kit.Vector[int64](t, 0))), engine.ErrNeedsSession)
		}
	})
}

func TestASessionIsCopiedResetSavedAndRestored(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e, path := build(t, on, ledger(t), accounts), filepath.Join(t.TempDir(), "state")
		s := kit.Open(e.NewSession())(t)
		credit(t, s, 0, 11, 20, 30, 40)
		kit.OK(t, s.Save(path))
		clone := kit.Open(s.Clone())(t)
		credit(t, s, 1, 11, 21, 30, 40)
		credit(t, clone, 2, 11, 20, 31, 40)
		kit.OK(t, s.Reset())
		credit(t, s, 3, 10, 20, 30, 41)
		kit.OK(t, s.Restore(path))
		credit(t, s, 3, 11, 20, 30, 41)
		kit.OK(t, s.Set("balances", kit.Vector[float32](t, 1, 2, 3, 4)))
		credit(t, s, 3, 1, 2, 3, 5)

		early := kit.Open(kit.Open(jit.Compile(ledger(t), jit.WithTarget(cpu)), nil)(t).NewSession())(t)
		kit.OK(t, early.Restore(path))
		credit(t, early, 0, 12, 20, 30, 40)
		if report := kit.Must(e.Report())(t); report.StateBytes != 24 || len(e.State()) != 2 || len(e.Inputs()) != 1 || len(e.Outputs()) != 1 {
			t.Errorf("%d bytes of state in %v, with the inputs %v and outputs %v", report.StateBytes, e.State(), e.Inputs(), e.Outputs())
		}
	})
}

func TestTheGoldenStateOpens(t *testing.T) {
	const path = "testdata/v2.state"
	s := kit.Open(build(t, cpu, ledger(t), accounts).NewSession())(t)
	if _, err := os.Stat(path); *writeGolden && err != nil {
		credit(t, s, 2, 10, 20, 31, 40)
		kit.OK(t, errors.Join(s.Save(path), build(t, cpu, ledger(t), accounts).Save("testdata/v2-state.engine")))
	}
	s = kit.Open(kit.Open(engine.Load(t.Context(), "testdata/v2-state.engine"))(t).NewSession())(t)
	credit(t, s, 1, 10, 21, 30, 40)
	kit.OK(t, s.Restore(path))
	credit(t, s, 0, 11, 20, 31, 40)
}

func TestAStateThatDoesNotFitChangesNothing(t *testing.T) {
	total := f.State("balances", kit.Vector[float32](t, 0))
	s := kit.Open(build(t, cpu, func(x f.Value) f.Value { return total.Becomes(total.Add(x)) }, aot.Input{Shape: []int{1}}).NewSession())(t)
	run(t, s, kit.Vector[float32](t, 2))
	kit.Refused[*diag.FileError](t, s.Restore("testdata/v2.state"), `holds "balances" as float32[4], but the model's is float32[1]`)
	kit.Refused[*diag.FileError](t, s.Restore("testdata/v2.engine"), "not a Trident saved state, but an engine")
	kit.Refused[error](t, s.Set("balances", kit.Vector[int64](t, 1)), "float32[1]", "int64[1]")
	kit.Refused[error](t, s.Set("balance", nil), `no state "balance"`)
	kit.Same(t, run(t, s, kit.Vector[float32](t, 2)), kit.Vector[float32](t, 4))
}

func TestAFailedCallLeavesTheStateOrTearsIt(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		s := kit.Open(build(t, on, ledger(t), accounts).NewSession())(t)
		kit.Refused[*diag.ShapeError](t, kit.Err(s.Run(t.Context(), kit.Vector[int64](t, 0, 0, 0, 0))))
		credit(t, s, 0, 11, 20, 30, 40)
		kit.Refused[*diag.IndexError](t, kit.Err(s.Run(t.Context(), kit.Vector[int64](t, 4))), "index 4", "size 4")
		for _, err := range []error{kit.Err(s.Run(t.Context(), kit.Vector[int64](t, 0))), kit.Err(s.Clone()), s.Save(filepath.Join(t.TempDir(), "state"))} {
			is(t, err, engine.ErrTorn)
		}
		for consulted := 0; ; consulted++ {
			kit.OK(t, s.Reset())
			if _, err := s.Run(cancelledAfter(t, consulted), kit.Vector[int64](t, 1)); err == nil {
				break
			}
			if balances, err := s.Run(t.Context(), kit.Vector[int64](t, 0)); !errors.Is(err, engine.ErrTorn) {
				kit.Same(t, balances, kit.Vector[float32](t, 11, 20, 30, 40))
			}
		}
	})
}

func TestManySessionsRunAtOnceAndStayBound(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := build(t, on, ledger(t), accounts)
		var all sync.WaitGroup
		for account := range int64(4) {
			s, want := kit.Open(e.NewSession())(t), []float32{10, 20, 30, 40}
			all.Go(func() {
				for range 50 {
					want[account]++
					credit(t, s, account, want...)
				}
			})
		}
		all.Wait()
		s, outputs, inputs := kit.Open(e.NewSession())(t), make([]*tensor.Tensor, 1), []*tensor.Tensor{kit.Vector[int64](t, 0)}
		call := func() { kit.OK(t, s.RunInto(t.Context(), outputs, inputs...)) }
		call()
		before := e.Stats().Bindings
		if allocations := testing.AllocsPerRun(10, call); on.Device == target.CPU && allocations > 0 || e.Stats().Bindings != before {
			t.Errorf("a call allocates %v times, and %d bindings were made", allocations, e.Stats().Bindings-before)
		}
	})
}

func TestAChangedInputIsUpdatedInTheCallersTensor(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := build(t, on, func(total, x f.Value) f.Value { return total.Neg().After(total.Becomes(total.Add(x))) }, aot.Input{Shape: []int{1}}, aot.Input{Shape: []int{1}})
		total := kit.Vector[float32](t, 1)
		run(t, e, total, kit.Vector[float32](t, 2))
		kit.Same(t, append(run(t, e, total, kit.Vector[float32](t, 4)), total), kit.Vector[float32](t, -3), kit.Vector[float32](t, 7))
		kit.Refused[*diag.ShapeError](t, kit.Err(e.Run(t.Context(), total, total)), `changes input "x0"`)
	})
}

func TestStateThatIsOnlyWrittenNeedsNoSession(t *testing.T) {
	last := f.State("last", kit.Vector[float32](t, 0))
	e := build(t, cpu, func(x f.Value) f.Value { return last.Becomes(x).Neg() }, aot.Input{Shape: []int{1}})
	kit.Same(t, run(t, e, kit.Vector[float32](t, 2)), kit.Vector[float32](t, -2))
}

func TestAWriteThatWouldBeLostIsAMistake(t *testing.T) {
	s, twin := f.State("s", kit.Vector[float32](t, 0)), f.State("s", kit.Vector[float32](t, 0))
	for want, model := range map[string]func(f.Value) f.Value{
		`no output depends on a next value for "s"`: func(x f.Value) f.Value { s.Becomes(x); return s.Add(x) },
		`no output depends on a next value for "x"`: func(x f.Value) f.Value { x.Becomes(x.Neg()); return x },
		"two next values":           func(x f.Value) f.Value { return s.Becomes(x).Add(s.Becomes(x.Neg())) },
		`two states are called "s"`: func(x f.Value) f.Value { return s.Becomes(x).Add(twin.Becomes(x)) },
		"only a state or an input":  func(x f.Value) f.Value { return x.Neg().Becomes(x) },
		"to have the shape of":      func(x f.Value) f.Value { return s.Becomes(f.Cat(0, x, x)) },
		"inside a branch or loop": func(x f.Value) f.Value {
			return f.If(x.Greater(0), func() []f.Value { return []f.Value{s.Becomes(x)} }, func() []f.Value { return []f.Value{x} })[0]
		},
	} {
		kit.Refused[*diag.ModelError](t, kit.Err(aot.Compile(model, aot.Input{Shape: []int{1}}, aot.WithTarget(cpu))), want)
	}
}
