package engine_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// spiky has an outlier in the second layer's input, which its weights ignore.
func spiky(t *testing.T) f.Model {
	w := seeded(t, 0)
	spike, deaf := make([]float32, 16), kit.Must(w["project"].Clone())(t)
	spike[0] = 1000
	clear(kit.Must(tensor.Data[float32](deaf))(t)[:16])
	return func(x f.Value) f.Value {
		return x.MatMul(f.Weight("first", w["project"])).Add(f.Const(kit.Vector(t, spike...))).MatMul(f.Weight("second", deaf))
	}
}

func TestCalibrationNamesTheLayersThatLoseMost(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		c := kit.Must(build(t, on, spiky(t), rows).Calibrate(t.Context(), []*tensor.Tensor{kit.Random(t, 3, 16)}))(t)
		if l := c.Layers(); len(l) != 2 || l[0].Name != "second" || l[0].Loss < 0.1 || l[1].Loss > 0.02 {
			t.Errorf("got %v", l)
		}
		path := filepath.Join(t.TempDir(), "my ranges.json")
		kit.OK(t, c.Save(path))
		if loaded := kit.Must(engine.LoadCalibration(path))(t); !cmp.Equal(loaded.Layers(), c.Layers()) {
			t.Errorf("%v came back as %v", c.Layers(), loaded.Layers())
		}
	})
}

func TestAnEngineKeepsItsRangesWithoutTheCache(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		x, saved := kit.Random(t, 3, 16), filepath.Join(t.TempDir(), "e")
		on.Precision, on.Calibration = target.INT8, filepath.Join(t.TempDir(), "my ranges.json")
		kit.OK(t, os.WriteFile(on.Calibration, kit.Must(os.ReadFile("testdata/v1.calibration"))(t), 0o600))
		e := build(t, on, spiky(t), rows)
		kit.OK(t, e.Save(saved))
		kit.OK(t, os.Remove(on.Calibration))
		kit.Same(t, run(t, kit.Open(engine.Load(t.Context(), saved))(t), x), run(t, e, x)...)
		kit.Same(t, run(t, kit.Open(e.Refit(t.Context(), weights{"first": seeded(t, 0)["project"]}))(t), x), run(t, e, x)...)
	})
}

func TestTheGoldenCalibrationCacheOpens(t *testing.T) {
	want := []engine.LayerLoss{{Name: "second", Loss: 0.5}, {Name: "first", Loss: 0.01}}
	for _, path := range []string{"testdata/v1.calibration", "testdata/v2.calibration"} {
		if got := kit.Must(engine.LoadCalibration(path))(t).Layers(); !cmp.Equal(got, want) {
			t.Errorf("%s has %v", path, got)
		}
	}
}

func TestABadCalibrationCacheIsRefused(t *testing.T) {
	golden := string(kit.Must(os.ReadFile("testdata/v1.calibration"))(t))
	for contents, want := range map[string]string{
		"": "not a calibration cache", "{}": "not a calibration cache", "TRT-8601-EntropyCalibration2\nx: 3c010a14": "TensorRT's",
		strings.Replace(golden, `"version": 1`, `"version": 3`, 1): "a later Trident",
		strings.Replace(golden, "first", "other", 1):               `no range for layer "first"`,
	} {
		on := target.Target{Precision: target.INT8, Calibration: filepath.Join(t.TempDir(), "c")}
		kit.OK(t, os.WriteFile(on.Calibration, []byte(contents), 0o600))
		kit.Refused[error](t, kit.Err(aot.Compile(spiky(t), rows, aot.WithTarget(on))), want, "trident calibrate")
	}
	kit.Refused[*diag.FileError](t, kit.Err(engine.LoadCalibration("absent")), "no such calibration cache")
	kit.Refused[error](t, kit.Err(aot.Compile(spiky(t), rows, aot.WithTarget(target.Target{Pin: "secnod:fp32"}))), `the nearest is "second"`)
}

func TestBadSamplesAreNamed(t *testing.T) {
	e, good, infinite := build(t, cpu, spiky(t), rows), []*tensor.Tensor{kit.Random(t, 3, 16)}, kit.Random(t, 3, 16)
	kit.Must(tensor.Data[float32](infinite))(t)[5] = float32(math.Inf(1))
	kit.Refused[error](t, kit.Err(e.Calibrate(t.Context())), "at least one sample")
	kit.Refused[*diag.ShapeError](t, kit.Err(e.Calibrate(t.Context(), good, []*tensor.Tensor{kit.Random(t, 3, 15)})), "sample 1")
	kit.Refused[*diag.ModelError](t, kit.Err(e.Calibrate(t.Context(), []*tensor.Tensor{infinite})), "sample 0", `layer "first"`)
}

func TestCallsGoOnWhileAnEngineCalibratesItself(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		on.Precision, on.CalibrationCalls, on.Calibration = target.INT8, 20, filepath.Join(t.TempDir(), "c")
		e, x := build(t, on, spiky(t), rows), kit.Random(t, 3, 16)
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				for range 20 {
					if _, err := e.Run(t.Context(), x); err != nil || e.Stats().Runs == 0 {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		kit.Same(t, run(t, e, x), run(t, build(t, on, spiky(t), rows), x)...)
		kit.OK(t, kit.Err(engine.LoadCalibration(on.Calibration)))
	})
}

func TestInt8WithoutRangesGivesNoAnswers(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		on.Precision = target.INT8
		kit.Refused[error](t, kit.Err(aot.Compile(spiky(t), rows, aot.WithTarget(on))), "trident calibrate")

		x, saved := kit.Random(t, 3, 16), filepath.Join(t.TempDir(), "e")
		timed := kit.Open(aot.CompileContext(builder.ForTiming(t.Context(), target.FP16), spiky(t), rows, aot.WithTarget(on)))(t)
		kit.OK(t, timed.Save(saved))
		kit.Refused[error](t, kit.Err(kit.Open(engine.Load(t.Context(), saved))(t).Run(t.Context(), x)), "made up")

		on.Calibration = filepath.Join(t.TempDir(), "c")
		kit.OK(t, kit.Must(timed.Calibrate(t.Context(), []*tensor.Tensor{x}))(t).Save(on.Calibration))
		kit.Same(t, run(t, kit.Open(engine.Load(t.Context(), saved, engine.WithTarget(on)))(t), x), run(t, build(t, on, spiky(t), rows), x)...)
	})
}

func TestRangesForOtherWeightsAreRefused(t *testing.T) {
	other := seeded(t, 1)["project"]
	for _, cache := range []string{"testdata/v1.calibration", "testdata/v2.calibration"} {
		e := build(t, target.Target{Device: target.CPU, Precision: target.INT8, Calibration: cache}, spiky(t), rows)
		kit.Refused[*diag.WeightError](t, kit.Err(e.Refit(t.Context(), weights{"first": other})), `"first"`, "calibrated for other")
	}
	for _, name := range []string{"named", ""} {
		model := func(w *tensor.Tensor) f.Model { return func(x f.Value) f.Value { return x.MatMul(f.Weight(name, w)) } }
		on := target.Target{Device: target.CPU, Precision: target.INT8, Calibration: filepath.Join(t.TempDir(), "c")}
		calibration := kit.Must(build(t, cpu, model(other), rows).Calibrate(t.Context(), []*tensor.Tensor{kit.Random(t, 3, 16)}))(t)
		kit.OK(t, calibration.Save(on.Calibration))
		build(t, on, model(other), rows)
		kit.Refused[*diag.WeightError](t, kit.Err(aot.Compile(model(seeded(t, 0)["project"]), rows, aot.WithTarget(on))), "calibrated for other")
	}
}
