package engine_test

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var (
	cpu  = target.Target{Device: target.CPU}
	mlp  = nn.Sequential{demo.Linear(1, 16, 32), nn.Func(f.Value.Gelu), demo.Linear(2, 32, 8)}
	rows = aot.Input{Min: []int{1, 16}, Opt: []int{4, 16}, Max: []int{200, 16}}
)

func build(t testing.TB, on target.Target, model f.Model, options ...aot.Option) *engine.Engine {
	t.Helper()
	return kit.Open(aot.Compile(model, append(options, aot.WithTarget(on))...))(t)
}

func run(t testing.TB, r engine.Runner, inputs ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	return kit.Must(r.Run(t.Context(), inputs...))(t)
}

func TestSizesThatDependOnDataWorkUnderEveryEntryPoint(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		model := func(x f.Value) (positive, upperHalf f.Value) {
			positive = x.Take(0, x.Greater(0).NonZero()[0])
			upperHalf, _ = positive.TopK(0, positive.Size(0).Div(2), true)
			return positive, upperHalf
		}
		p := kit.Must(export.Export(model, []*tensor.Tensor{kit.Random(t, 4)}, export.Shapes{"x": {0: export.NewDim("n", 1, 9)}}))(t)
		lazy := kit.Open(jit.Compile(model, jit.WithTarget(on)), nil)(t)
		for _, r := range []engine.Runner{lazy, build(t, on, model, aot.Input{Min: []int{1}, Max: []int{9}}), kit.Open(export.Compile(p, export.WithTarget(on)))(t)} {
			for _, c := range [][3][]float32{{{3, -1, 5, 4, 0, 9}, {3, 5, 4, 9}, {9, 5}}, {{-1, -2}, {}, {}}, {{1, -1, 2, -4, 0, -9}, {1, 2}, {2}}} {
				x := kit.Vector(t, c[0]...)
				kit.OK(t, jit.MarkDynamic(x, 0, 1, 9))
				kit.Same(t, run(t, r, x), kit.Vector(t, c[1]...), kit.Vector(t, c[2]...))
			}
		}
		if n := len(lazy.Compilations()); n != 1 {
			t.Errorf("jit compiled %d times", n)
		}
	})
}

func TestConcurrentCallsGiveTheSerialBits(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := build(t, on, mlp, rows)
		var inputs, serial []*tensor.Tensor
		for batch := 1; batch <= 80; batch++ { // more shapes than stay bound
			inputs = append(inputs, kit.Random(t, batch, 16))
			serial = append(serial, run(t, e, inputs[batch-1])...)
		}
		var callers sync.WaitGroup
		for caller := range 32 {
			callers.Go(func() {
				for call := range 40 {
					i := (caller*7 + call*13) % len(inputs)
					outputs, err := e.Run(t.Context(), inputs[i])
					if kit.Same(t, outputs, serial[i]); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestCloseWaitsForCallsAndRefusesLaterUse(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e, x := build(t, on, mlp, rows), kit.Random(t, 50, 16)
		want, running := run(t, e, x), make(chan struct{}, 4)
		var callers sync.WaitGroup
		for range cap(running) {
			callers.Go(func() {
				for running <- (struct{}{}); ; {
					outputs, err := e.Run(t.Context(), x)
					if err != nil {
						if !errors.Is(err, engine.ErrClosed) {
							t.Error(err)
						}
						return
					}
					kit.Same(t, outputs, want...)
				}
			})
		}
		for range cap(running) {
			<-running
		}
		kit.OK(t, e.Close())
		callers.Wait()
		for i, err := range uses(t, e) {
			if !errors.Is(err, engine.ErrClosed) {
				t.Errorf("use %d after Close: %v", i, err)
			}
		}
	})
}

func uses(t *testing.T, e *engine.Engine) []error {
	ctx, x := t.Context(), kit.Random(t, 1, 16)
	return []error{kit.Err(e.Run(ctx, x)), e.RunInto(ctx, nil, x), e.RunOnStream(ctx, 0, nil, x), kit.Err(e.TimeSteps(ctx, x)),
		kit.Err(e.Report()), kit.Err(e.Refit(ctx, nil)), e.Save(filepath.Join(t.TempDir(), "e"))}
}

func TestANilOrZeroEngineIsAnError(t *testing.T) {
	for _, e := range []*engine.Engine{nil, {}} {
		if slices.Contains(uses(t, e), nil) || len(e.Inputs())+len(e.Outputs())+len(e.Weights())+len(e.Profiles())+e.Stats().Runs > 0 || e.Close() != nil {
			t.Errorf("%v was taken for an engine", e)
		}
	}
}

func TestAWrongCallNamesWhatIsWrong(t *testing.T) {
	e, x := build(t, cpu, f.Value.Relu, rows), kit.Random(t, 2, 16)
	into := func(outputs ...*tensor.Tensor) error { return e.RunInto(t.Context(), outputs, x) }
	for phrase, err := range map[string]error{
		"is float64, but the model takes float32": kit.Err(e.Run(t.Context(), kit.Must(x.Convert(tensor.Float64))(t))),
		"has rank 1":                    kit.Err(e.Run(t.Context(), kit.Random(t, 16))),
		"but 2 were given":              kit.Err(e.Run(t.Context(), x, x)),
		"is nil":                        kit.Err(e.Run(t.Context(), nil)),
		"the model takes float32":       kit.Err(e.Run(t.Context(), &tensor.Tensor{})),
		"but 0 tensors were given":      into(),
		"is float32[2 16] in this call": into(kit.Random(t, 3, 16)),
		"shares memory":                 into(x),
	} {
		if refusal := kit.Refusal[*diag.ShapeError](t, err, phrase); refusal.Kind != diag.WrongInput {
			t.Errorf("%s: the kind is %q", phrase, refusal.Kind)
		}
	}
}

func TestTheReportSaysWhereEachSettingCameFrom(t *testing.T) {
	t.Setenv("TRIDENT_DEVICE", "cpu")
	t.Setenv("TVM_TENSORRT_MAX_WORKSPACE_SIZE", "2048")
	report := kit.Must(build(t, target.Target{Device: target.CUDA, Threads: 1}, mlp, rows).Report())(t)
	for _, want := range []engine.Setting{{Key: "device", Value: "cpu", Source: "TRIDENT_DEVICE"}, {Key: "threads", Value: "1", Source: "target"},
		{Key: "workspace", Value: "2K", Source: "TVM_TENSORRT_MAX_WORKSPACE_SIZE"}, {Key: "tune", Source: "default"}} {
		if !slices.Contains(report.Settings, want) || report.Target.Workspace != 2048 {
			t.Errorf("%v lacks %v", report.Settings, want)
		}
	}
}
