package trtexec

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestFlagsBecomeOneTarget(t *testing.T) {
	for flags, want := range map[string]string{
		"":                        "auto -precision=tf32",
		"--noTF32":                "auto -precision=fp32",
		"--best --device=1":       "auto -precision=int8 -gpu=1",
		"--int8 --fp16 --calib=c": "auto -precision=int8 -calibration=c",
		"--fp8 --fp16 --calib=c":  "auto -precision=fp8 -calibration=c",
		"--fp16 --calib=c":        "auto -precision=fp16",
		"--int8 --layerPrecisions='a:1':fp32,*:fp16":                                      "auto -precision=int8 -pin=*:fp16,a:1:fp32",
		"--fp16 --layerPrecisions=a:fp32 --precisionConstraints=none":                     "auto -precision=fp16",
		"--bf16 --workspace=512":                                                          "auto -precision=bf16 -workspace=512M",
		"--memPoolSize=workspace:4096":                                                    "auto -precision=tf32 -workspace=4G",
		"--target=cpu --memPoolSize=dlaSRAM:1,workspace:64K --builderOptimizationLevel=5": "cpu -workspace=64K -tune",
	} {
		o := kit.Must(Parse(strings.Fields("--onnx=m " + flags)))(t)
		if got := kit.Must(o.Target(""))(t); got.String() != kit.Must(target.Parse(want))(t).String() {
			t.Errorf("%q gives %q, not %q", flags, got, want)
		}
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	for flags, phrase := range map[string]string{
		"--loadEngine=e":             "either a model",
		"--shapes x:1":               "needs a value",
		"--fp16=false":               "takes no value",
		"--iterations=many":          "whole number",
		"--percentile=NaN":           "0 to 100",
		"--plugins=lib.so":           "frontend/custom",
		"--stronglyTyped --fp16":     "own types",
		"--inputIOFormats=fp16:hwc8": "only format is chw",
		"--inputIOFormats=fp16:chw":  "--outputIOFormats",
		"--layerPrecisions=a:int8":   "NAME:fp32 or NAME:fp16",
		"--stronglyTyped --best":     "own types",
	} {
		kit.Refused[error](t, kit.Err(Parse(strings.Fields("--onnx=m "+flags))), phrase)
	}
}

func TestStatisticsAreWrittenWithoutExponents(t *testing.T) {
	const want = "min = 0.0000100000 ms, max = 1234567 ms, mean = 308643 ms, median = 2.50000 ms, percentile(50%) = 2.00000 ms, percentile(75%) = 3.00000 ms"
	var times stopwatch.Summary
	for _, d := range []time.Duration{10, 2e6, 3e6, 1234567e6} {
		times.Add(d)
	}
	if got := describe(&times, []float64{50, 75}); got != want {
		t.Errorf("got %s", got)
	}
}

func TestExportedOutputsStayValidJSONAndLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "o.json")
	outputs := []*tensor.Tensor{kit.Vector(t, 0.1, float32(math.NaN()), float32(math.Inf(-1))), kit.Vector[int64](t, 1<<62+1)}
	kit.OK(t, WriteOutputs(path, []engine.Port{{Name: `a"b`}, {Name: "c"}}, outputs))
	got := kit.Must(os.ReadFile(path))(t)
	if !json.Valid(got) || !strings.Contains(string(got), "[0.1,null,-1e999]") || !strings.Contains(string(got), "[4611686018427387905]") {
		t.Errorf("the file is %s", got)
	}
}

// The CPU's streams copy as a GPU's do, so they can stand in for them.
func TestTransfersCarryTheDataThatTheEngineWorksOn(t *testing.T) {
	on := target.Target{Device: target.CPU}
	e := kit.Open(aot.Compile(frontend.Value.Neg, aot.Input{Shape: []int{2}}, aot.WithTarget(on)))(t)
	timing := Timing{Iterations: 4, Streams: 3, Transfers: true, KeepsCalls: true}
	trace := kit.Must(timing.Measure(t.Context(), e, kit.Open(cpu.New(on))(t), []*tensor.Tensor{kit.Vector[float32](t, 1, -2)}))(t)
	if kit.Same(t, trace.Outputs, kit.Vector[float32](t, -1, 2)); len(trace.Calls) != 12 {
		t.Errorf("there were %d calls", len(trace.Calls))
	}
}
