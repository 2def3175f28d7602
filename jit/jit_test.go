package jit_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var onCPU = jit.WithTarget(target.Target{Device: target.CPU})

func double(x f.Value) f.Value { return x.Add(x) }

func lazy(t testing.TB, model f.Model, options ...jit.Option) *jit.Lazy {
	return kit.Open(jit.Compile(model, append([]jit.Option{onCPU}, options...)...), nil)(t)
}

func marked(t testing.TB, axis, least, most int, shape ...int) *tensor.Tensor {
	x := kit.Random(t, shape...)
	kit.OK(t, jit.MarkDynamic(x, axis, least, most))
	return x
}

// call runs l, and checks how many compiles there have been by then, and the reason for the last.
func call(t *testing.T, l *jit.Lazy, compiles int, reason string, inputs ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	outputs, done := kit.Must(l.Run(t.Context(), inputs...))(t), l.Compilations()
	if len(done) != compiles || !strings.Contains(done[compiles-1].Reason, reason) {
		t.Fatalf("after %v there are the compiles %v; want %d, the last for %q", inputs, done, compiles, reason)
	}
	return outputs
}

func TestOneCompileInTheFirstCallServesAMarkedRange(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		before := engine.Compilations()
		l := lazy(t, double, jit.WithTarget(on))
		if engine.Compilations() != before {
			t.Fatal("Compile did not wait for a call")
		}
		call(t, l, 1, "first call", marked(t, 0, 2, 32, 4, 3))
		for batch := 2; batch <= 32; batch++ {
			if y := call(t, l, 1, "", kit.Random(t, batch, 3))[0]; y.Size(0) != batch {
				t.Fatalf("batch %d gave %v", batch, y)
			}
		}
		if n := engine.Compilations() - before; n != 1 {
			t.Errorf("the process compiled %d times", n)
		}
		call(t, l, 2, "axis 0 is 33, but it was compiled for 2..32", kit.Random(t, 33, 3))
	})
}

func TestEachGuardCausesACompileThatSaysWhy(t *testing.T) {
	l := lazy(t, double)
	call(t, l, 1, "first call", kit.Random(t, 4, 3))
	call(t, l, 2, "axis 0 is 5, but it was compiled for 4", kit.Random(t, 5, 3))
	call(t, l, 2, "", kit.Random(t, 1, 3))
	call(t, l, 2, "", kit.Random(t, 999, 3))
	call(t, l, 3, "axis 1 is 7", kit.Random(t, 5, 7))
	call(t, l, 4, "axis 0 is 0", kit.Random(t, 0, 2))
	call(t, l, 5, "has rank 1", kit.Random(t, 6))
	kit.Same(t, call(t, l, 6, "is int64", kit.Vector[int64](t, 1, 2)), kit.Vector[int64](t, 2, 4))
	call(t, l, 6, "", kit.Random(t, 8, 8))
}

func TestValuesThatGiveAxesAreGuarded(t *testing.T) {
	l := lazy(t, func(x, axis f.Value) f.Value {
		values, _ := tensor.Data[int64](axis.Specialize())
		return x.Sum(int(values[0]))
	})
	x, axis := kit.Must(tensor.Of([]float32{1, 2, 3, 4}, 2, 2))(t), []int64{0}
	kit.Same(t, call(t, l, 1, "", x, kit.Vector(t, axis...)), kit.Vector[float32](t, 4, 6))
	axis[0] = 1
	kit.Same(t, call(t, l, 2, `the values of input "x1"`, x, kit.Vector(t, axis...)), kit.Vector[float32](t, 3, 7))
	call(t, l, 2, "", x, kit.Vector[int64](t, 0))
}

func TestAModelThatNeedsASizeAsANumberIsCompiledForEachSize(t *testing.T) {
	l := lazy(t, func(x f.Value) f.Value {
		n, static := x.Size(0).Static()
		if !static {
			f.Failf("the length must be static")
		}
		return x.Mul(n)
	})
	kit.Same(t, call(t, l, 1, "", kit.Vector[float32](t, 1, 2)), kit.Vector[float32](t, 2, 4))
	kit.Same(t, call(t, l, 2, "", kit.Vector[float32](t, 1, 2, 3)), kit.Vector[float32](t, 3, 6, 9))
}

func TestTheLimitRefusesNewShapesAndKeepsOldOnes(t *testing.T) {
	l := lazy(t, double, jit.WithRecompileLimit(1))
	call(t, l, 1, "", kit.Random(t, 2))
	call(t, l, 2, "", kit.Random(t, 2, 2))
	if _, err := l.Run(t.Context(), kit.Random(t, 2, 2, 2)); !errors.Is(err, jit.ErrRecompileLimit) || !strings.Contains(err.Error(), "rank 3") {
		t.Errorf("got %v", err)
	}
	call(t, l, 2, "", kit.Random(t, 2))
}

func TestTVMsVariableAsksForAnEnginePerShape(t *testing.T) {
	t.Setenv("TVM_TENSORRT_MULTI_ENGINE", "1")
	l := lazy(t, double)
	for n := 1; n <= jit.DefaultRecompileLimit+3; n++ {
		call(t, l, n, "", kit.Random(t, n))
		call(t, l, n, "", kit.Random(t, 1))
	}
}

func TestConcurrentFirstCallsCompileOnce(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		l := lazy(t, double, jit.WithTarget(on))
		var calls sync.WaitGroup
		for n := range 16 {
			x := marked(t, -1, 1, 16, n+1)
			calls.Go(func() {
				if _, err := l.Run(t.Context(), x); err != nil {
					t.Error(err)
				}
			})
		}
		if calls.Wait(); len(l.Compilations()) != 1 {
			t.Errorf("there were %d compiles", len(l.Compilations()))
		}
	})
}

func TestATensorOutsideItsOwnMarkIsRefusedEvenIfAnEngineServesIt(t *testing.T) {
	l := lazy(t, double)
	for range 2 {
		kit.Refused[*diag.ShapeError](t, kit.Err(l.Run(t.Context(), marked(t, 0, 2, 4, 5))), `input "x" axis 0 is 5, but it is marked 2..4`)
		call(t, l, 1, "", marked(t, 0, 1, 9, 5))
	}
	for _, bad := range [][3]int{{1, 1, 2}, {0, 3, 2}, {0, -1, 2}} {
		kit.Refused[*diag.ShapeError](t, jit.MarkDynamic(kit.Random(t, 2), bad[0], bad[1], bad[2]))
	}
}

func TestTheMarkThatAnErrorSuggestsWorks(t *testing.T) {
	l := lazy(t, func(x f.Value) f.Value { return x.Narrow(0, 0, 7) })
	kit.Refused[*diag.ShapeError](t, kit.Err(l.Run(t.Context(), marked(t, 0, 1, 50, 9))), "jit_test.go:", "jit.MarkDynamic(x, 0, 7, 50)")
	call(t, l, 1, "first call", marked(t, 0, 7, 50, 9))
}

func TestACallThatTheModelRulesOutUsesNoCompile(t *testing.T) {
	l := lazy(t, func(x f.Value) f.Value { return x.Reshape(-1, 4) })
	call(t, l, 1, "", kit.Random(t, 8))
	kit.Refused[*diag.ShapeError](t, kit.Err(l.Run(t.Context(), kit.Random(t, 9))), "a multiple of 4, such as 8 or 12")
	kit.Refused[*diag.ShapeError](t, kit.Err(l.Run(t.Context())), "takes 1 inputs")
	kit.Refused[*diag.ShapeError](t, kit.Err(l.Run(t.Context(), nil)), "is nil")
	call(t, l, 1, "", kit.Random(t, 8))
}

func TestMisuseIsAnError(t *testing.T) {
	x, closed := kit.Random(t, 2), lazy(t, double, nil)
	call(t, closed, 1, "", x)
	kit.OK(t, closed.Close())
	for _, in := range []*tensor.Tensor{x, kit.Random(t, 3)} {
		if _, err := closed.Run(t.Context(), in); !errors.Is(err, engine.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
	for _, l := range []*jit.Lazy{nil, {}, jit.Compile(nil), jit.Compile(42)} {
		if _, err := l.Run(t.Context(), x); err == nil || l.Compilations() != nil || l.Close() != nil {
			t.Errorf("%#v ran", l)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := lazy(t, double).Run(cancelled, x); !errors.Is(err, context.Canceled) {
		t.Errorf("with a cancelled context: %v", err)
	}
}

func TestAHitAllocatesNothing(t *testing.T) {
	l, inputs := lazy(t, double), []*tensor.Tensor{marked(t, 0, 1, 8, 4)}
	outputs := call(t, l, 1, "", inputs...)
	if n := testing.AllocsPerRun(50, func() { kit.OK(t, l.RunInto(t.Context(), outputs, inputs...)) }); n > 0 {
		t.Errorf("a call allocates %v times", n)
	}
}

// BenchmarkHit sets a call through the guards beside the same call of the engine. In the worst case
// that the default limit allows, the call suits only the oldest of nine engines.
func BenchmarkHit(b *testing.B) {
	inputs := []*tensor.Tensor{marked(b, 0, 1, 8, 2, 2, 4)}
	one, nine := lazy(b, double), lazy(b, double, jit.WithTarget(target.Target{Device: target.CPU, Specialize: true}))
	outputs := kit.Must(one.Run(b.Context(), inputs...))(b)
	for i := range 9 {
		kit.Must(nine.Run(b.Context(), marked(b, 0, 1, 8, 2, 2, 4+i)))(b)
	}
	for _, c := range []struct {
		name string
		engine.Runner
	}{{"engine", one.Compilations()[0].Engine}, {"jit", one}, {"oldest of nine", nine}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for ctx := b.Context(); b.Loop(); {
				if err := c.RunInto(ctx, outputs, inputs...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestSpecializingEndsInADynamicEngine(t *testing.T) {
	l := lazy(t, double, jit.WithTarget(target.Target{Device: target.CPU, Specialize: true}))
	for length := 1; length <= 100; length++ {
		call(t, l, min(length, 65), "", kit.Random(t, length))
	}
}
