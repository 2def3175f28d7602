package optimize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var withSecondVariant = Config{Custom: map[string]target.Target{"second": {Device: target.CPU, Threads: 1}}}

func TestACallOutsideTheRangeIsAnsweredAndLogged(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		r := newRig(t)
		r.Wrap("m", stretch(t, 3))
		kit.Must(r.optimize(rows(t, 2, 4), Config{Target: on, Precisions: []target.Precision{target.FP16}}))(t)
		r = r.later()
		m := r.Wrap("m", stretch(t, 3))
		kit.OK(t, r.load(on.Device))
		before := engine.Compilations()
		for batch := 1; batch <= 4; batch++ {
			stretches(t, m, 3, batch)
		}
		if engine.Compilations() != before || len(r.lines) > 0 {
			t.Errorf("a call within the range compiled, or logged %v", r.lines)
		}
		stretches(t, m, 3, 9)
		stretches(t, m, 3, 9)
		into := make(tensors, 1)
		kit.OK(t, m.RunInto(t.Context(), into, kit.Must(tensor.Of([]float32{1, 1}, 1, 1, 2))(t)))
		kit.Same(t, into, kit.Must(tensor.Of([]float32{2, 3}, 1, 1, 2))(t))
		kit.Refused[error](t, kit.Err(m.Run(t.Context(), kit.Random(t, 2, 5))), `model "m"`, "MatMul")
		if r.logged("outside the recorded range") != 2 || r.logged("float32[9 2]") != 1 || r.logged("model=m") != 2 {
			t.Errorf("the log is %v", r.lines)
		}
	})
}

func TestACallThatBreaksAnInferredRelationIsAnswered(t *testing.T) {
	r := newRig(t)
	m := r.Wrap("m", func(x, y f.Value) f.Value { return f.Cat(0, x, y) })
	one, two := kit.Vector[float32](t, 1), kit.Vector[float32](t, 2, 3)
	kit.Must(r.optimize([]tensors{{one, one}, {two, two}}))(t)
	kit.OK(t, r.load(target.CPU))
	if kit.Same(t, kit.Must(m.Run(t.Context(), one, two))(t), kit.Vector[float32](t, 1, 2, 3)); r.logged("outside the recorded range") != 1 {
		t.Errorf("the log is %v", r.lines)
	}
}

// drifting stands in for a lossy precision, which the CPU does not have.
var (
	drifting       atomic.Bool
	errRegistering = custom.Register(custom.Operator{
		Name: "test.Drift",
		Shape: func(in []f.Value, _ custom.Attributes) []custom.Result {
			return []custom.Result{{DType: in[0].DType(), Shape: in[0].Shape()}}
		},
		Go: func(_ context.Context, outputs, _ tensors, _ custom.Attributes) error {
			values, err := tensor.Data[float32](outputs[0])
			for i := range values {
				values[i] = map[bool]float32{false: 8, true: 9}[drifting.Load()]
			}
			return err
		},
	})
)

func TestAVariantOutsideTheToleranceIsNeverSelected(t *testing.T) {
	kit.OK(t, errRegistering)
	r := newRig(t)
	r.onLog = func(line string) { drifting.Store(strings.Contains(line, "second:")) }
	r.Wrap("m", func(x f.Value) f.Value { return custom.Apply("test.Drift", nil, x)[0] })
	if v := r.variant("second", rows(t, 2), withSecondVariant); v.Outcome != Rejected || v.Error != 0.125 || v.Engine != "" || !strings.Contains(v.Reason, "tolerance of 0.01") {
		t.Errorf("got %+v", v)
	}
	status, err := r.optimize(rows(t, 2), withSecondVariant, Config{Strategy: Named("second")})
	if kit.Refused[error](t, err, `model "m"`, "no variant", "above the tolerance"); variantOf(t, status, "second").Outcome != Rejected {
		t.Errorf("got %v", status)
	}
	kit.OK(t, r.load(target.CPU)) // the failed run left the result before it
	if v := r.variant("second", rows(t, 2), withSecondVariant, Config{Strategy: Named("second"), Tolerance: 0.125}); v.Outcome != Selected {
		t.Errorf("got %+v", v)
	}
}

func TestAVariantThatVerifyRefusesIsNeverSelected(t *testing.T) {
	r := newRig(t)
	r.Wrap("m", stretch(t, 3))
	calls := rows(t, 2, 5, 3)
	kit.Must(r.optimize(calls, withSecondVariant))(t) // what this measures must not excuse a variant from Verify
	for _, refused := range []string{"cpu-fp32", "second"} {
		verify := func(model, variant string, seen []Call) error {
			for i, call := range seen {
				kit.Same(t, call.Inputs, calls[i]...)
				if kit.Same(t, call.Got, call.Want...); model != "m" || call.Sample != i || len(seen) != 3 {
					t.Errorf("model %s, call %d of %d is from sample %d", model, i, len(seen), call.Sample)
				}
			}
			if variant == refused && refused == "second" {
				panic("too blue")
			}
			return map[bool]error{true: errors.New("too blue")}[variant == refused]
		}
		if v := r.variant(refused, calls, withSecondVariant, Config{Verify: verify}); v.Outcome != Rejected || !strings.Contains(v.Reason, "too blue") {
			t.Errorf("got %+v", v)
		}
	}
}

func TestTheSavedEngineServesTheBatchThatItWonAt(t *testing.T) {
	r := newRig(t)
	m := r.Wrap("m", stretch(t, 3))
	v := r.variant("cpu-fp32", rows(t, 1), Config{Strategy: MaxThroughput})
	kit.OK(t, r.load(target.CPU))
	if stretches(t, m, 3, mostThroughput(v.Timings).Batch); len(v.Timings) < 2 || r.logged("WARN") > 0 {
		t.Errorf("the timings are %v, and the log is %v", v.Timings, r.lines)
	}
}

func TestRecordingCopiesTheTensorsOfConcurrentCalls(t *testing.T) {
	r := newRig(t)
	m := r.Wrap("m", stretch(t, 3))
	run := func(ctx context.Context, batch int) error {
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				x, y := kit.Random(t, batch, 2), make(tensors, 1)
				if err := m.RunInto(ctx, y, x); err != nil {
					t.Error(err)
				}
				clear(x.Bytes())
			})
		}
		callers.Wait()
		return nil
	}
	status := kit.Must(Optimize(t.Context(), &r.Pipeline, run, []Sample[int]{{1, 1}, {3, 3}}, r.config))(t)
	if status.Models[0].Calls != 8 || variantOf(t, status, "cpu-fp32").Error != 0 {
		t.Errorf("got %v", status)
	}
}

func TestBadSamplesNameTheModelAndTheSample(t *testing.T) {
	r := newRig(t)
	used := r.Wrap("used", f.Value.Neg)
	kit.Refused[error](t, kit.Err(r.optimize(nil)), "no samples", `"used"`)
	kit.Refused[error](t, kit.Err(r.optimize([]tensors{{kit.Random(t, 2)}, {nil}})), `model "used"`, "sample 1", "is nil")
	r.Wrap("idle", f.Value.Neg)
	careless := func(ctx context.Context, x *tensor.Tensor) error {
		if x == nil {
			panic("no tensor")
		}
		_, _ = used.Run(ctx, x)
		return nil
	}
	for phrases, odd := range map[string]*tensor.Tensor{
		`model "idle" was never called|2 samples`:                             kit.Random(t, 3),
		`model "used"|"x" is float32[2 2] in sample 1|float32[2] in sample 0`: kit.Random(t, 2, 2),
		`model "used"|"x" is int32[1] in sample 1`:                            kit.Vector[int32](t, 1),
		`sample 1: panic: no tensor`:                                          nil,
	} {
		samples := []Sample[*tensor.Tensor]{{2, kit.Random(t, 2)}, {1, odd}}
		kit.Refused[error](t, kit.Err(Optimize(t.Context(), &r.Pipeline, careless, samples, r.config)), strings.Split(phrases, "|")...)
	}
	if kit.Same(t, kit.Must(used.Run(t.Context(), kit.Vector[int32](t, 1)))(t), kit.Vector[int32](t, -1)); len(kit.Must(os.ReadDir(r.config.Workspace))(t)) > 0 {
		t.Error("a refused run wrote to the workspace")
	}
}

func TestABadConfigIsRefusedBeforeAnySampleRuns(t *testing.T) {
	for phrase, config := range map[string]Config{
		"cannot be negative":    {SampleCount: -1},
		"the tolerance is -1":   {Tolerance: -1},
		"is not a strategy":     {Strategy: MaxThroughputWithin(0)},
		`use one of "cpu-fp32"`: {Strategy: Named("cpu-fp16")},
		"precision=fp4":         {Precisions: []target.Precision{"fp4"}},
		"-io=fp16":              {Target: target.Target{IO: target.FP16}},
		"cannot be int8":        {ModelPrecision: target.INT8},
		"empty or taken":        {Custom: map[string]target.Target{"cpu-fp32": onCPU}},
		"it has 1 inputs":       {InputNames: []string{"a", "b"}},
	} {
		r := newRig(t)
		r.Wrap("m", f.Value.Neg)
		if kit.Refused[error](t, kit.Err(r.optimize(rows(t, 1), config)), `model "m"`, phrase); len(r.lines) > 0 {
			t.Errorf("%s: the log is %v", phrase, r.lines)
		}
	}
	t.Setenv("TRIDENT_PRECISION", "fp16")
	r := newRig(t)
	r.Wrap("m", f.Value.Neg)
	kit.Refused[error](t, kit.Err(r.optimize(rows(t, 1))), "TRIDENT_PRECISION", "unset it")
}

func TestMisuseIsAnErrorAndNoPanic(t *testing.T) {
	var absent *Pipeline
	kit.Refused[error](t, kit.Err(absent.Wrap("m", f.Value.Neg).Run(t.Context())), "is nil")
	kit.Refused[error](t, absent.LoadOptimized(t.Context(), target.CPU), "is nil")
	kit.Refused[error](t, new(Module).RunInto(t.Context(), nil), "did not come from Wrap")
	kit.OK(t, errors.Join(absent.Close(), new(Module).Close()))

	r := newRig(t)
	kit.Refused[error](t, kit.Err(r.optimize(rows(t, 1))), "no models")
	m := r.Wrap("m", nil)
	kit.Refused[*diag.ModelError](t, kit.Err(r.optimize(rows(t, 1))), `model "m"`, "the model is nil")
	kit.Refused[error](t, kit.Err(Optimize(t.Context(), &r.Pipeline, nil, []Sample[int]{{}})), "function")
	r.Wrap("m", f.Value.Neg)
	kit.Refused[error](t, kit.Err(r.optimize(rows(t, 1))), "two models")
	if kit.OK(t, m.Close()); !errors.Is(kit.Err(m.Run(t.Context())), engine.ErrClosed) || !errors.Is(r.load(target.CPU), engine.ErrClosed) {
		t.Error("a closed module is still in use")
	}
}

func TestAModulesOwnConfigWins(t *testing.T) {
	r := newRig(t)
	r.Wrap("own", f.Value.Neg, Config{Strategy: MinLatency, SampleCount: 1, Debug: true, OutputNames: []string{"negated"}})
	r.Wrap("general", f.Value.Neg)
	models := kit.Must(r.optimize(rows(t, 1, 2, 3), Config{Strategy: MaxThroughput, SampleCount: 2}))(t).Models
	if got := fmt.Sprint(models[0].Strategy, models[0].Checked, models[1].Strategy, models[1].Checked); got != "min-latency1max-throughput2" {
		t.Errorf("got %s", got)
	}
	if written, _ := filepath.Glob(filepath.Join(r.config.Workspace, "*", "debug", "cpu-fp32", "*.npy")); len(written) != 3 {
		t.Errorf("Debug wrote %v", written)
	}
	e := kit.Open(engine.Load(t.Context(), filepath.Join(models[0].Folder, models[0].Variants[0].Engine)))(t)
	if kit.OK(t, r.load(target.CPU)); e.Outputs()[0].Name != "negated" || r.logged("WARN") > 0 {
		t.Errorf("the outputs are %v, and the log is %v", e.Outputs(), r.lines)
	}
}

func TestACloneSharesNothingAndToMapHasEveryField(t *testing.T) {
	c := Config{Batching: new(true), InputNames: []string{"a"}, OutputNames: []string{"b"}, Precisions: []target.Precision{target.FP16},
		Tactics: []target.Tactic{target.MMA}, Custom: map[string]target.Target{"c": onCPU}, Verify: func(string, string, []Call) error { return nil }}
	before, clone := kit.Must(json.Marshal(c.ToMap()))(t), c.Clone()
	*clone.Batching, clone.InputNames[0], clone.OutputNames[0], clone.Precisions[0], clone.Tactics[0] = false, "", "", "", ""
	clear(clone.Custom)
	if after := kit.Must(json.Marshal(c.ToMap()))(t); string(after) != string(before) || !strings.Contains(string(after), `"custom":{"c":"cpu"}`) {
		t.Errorf("%s became %s", before, after)
	}
	if fields := reflect.TypeFor[Config]().NumField(); len(c.ToMap()) != fields-1 { // all but the Logger
		t.Errorf("a Config has %d fields, and its map %d", fields, len(c.ToMap()))
	}
}

func TestEachDeviceGetsEachPrecisionAndTactic(t *testing.T) {
	var names []string
	c := Config{Target: target.Target{Precision: target.FP16}, Tactics: []target.Tactic{target.MMA}}.withDefaults()
	for _, v := range standardVariants(c, []target.Device{target.CPU, target.CUDA}) {
		names = append(names, v.Name)
	}
	if got := strings.Join(names, " "); got != "cpu-fp32 cpu-fp16 cuda-fp32 cuda-fp32-mma cuda-fp16 cuda-fp16-mma" {
		t.Errorf("got %s", got)
	}
}

func TestAModelThatChangesItsInputIsCheckedOnTheOriginals(t *testing.T) {
	r := newRig(t)
	r.Wrap("m", func(x f.Value) f.Value { return x.Becomes(x.Add(1)) })
	if v := r.variant("second", rows(t, 2, 4), withSecondVariant); v.Error != 0 {
		t.Errorf("the variant is %+v", v)
	}
}
