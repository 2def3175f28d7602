package parity

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
)

func stepsIn(t *testing.T, precision target.Precision, e *engine.Engine) (count int) {
	for _, step := range kit.Must(e.Report())(t).Steps {
		if strings.Contains(step.Tactic, string(precision)) {
			count++
		}
	}
	return count
}

func TestQuantizedModelsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, slices.Concat(corpus.Quantized(), corpus.Shifted(), corpus.Packed()), "cpu", "cuda", "cuda -tactic=mma")
}

func TestPackedWeightsGiveTheSameRightBitsInSixteen(t *testing.T) {
	checkAll(t, corpus.Packed(), "cuda -precision=fp16", "cuda -precision=bf16")
}

func TestQuantizedModelsStayQuantizedOnTheCPU(t *testing.T) {
	for _, c := range slices.Concat(corpus.Quantized(), corpus.Shifted(), corpus.Packed()) {
		report := kit.Must(harness.ViaAOT(t, c, target.Target{Device: target.CPU}).Report())(t)
		if !slices.ContainsFunc(report.Steps, func(s engine.Step) bool { return strings.Contains(s.Tactic, "-int") }) || len(report.SpelledOut) > 0 {
			t.Errorf("%s has the steps %v", c.Name, report.Steps)
		}
	}
}

func TestRoundedWeightsGiveTheSameRightBits(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		harness.CheckParity(t, corpus.Architectures()[1], on)
		harness.CheckParity(t, corpus.Experts()[0], on)
	}, "cpu -weights=int8", "cpu -weights=int4 -round_activations", "cuda -weights=int8", "cuda -precision=fp16 -weights=int4 -weight_block=64")
}

func TestQuantizedModelsUseIntegerTensorCores(t *testing.T) {
	checkOneProductIn(t, "int8", corpus.Quantized(), "cuda")
}

func checkOneProductIn(t *testing.T, operands target.Precision, cases []corpus.Case, text string) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		for _, c := range cases {
			if steps := stepsIn(t, operands, harness.ViaAOT(t, c, on)); steps != 1 {
				t.Errorf("%s has %d products of %s, want 1", c.Name, steps, operands)
			}
		}
	}, text)
}

func TestCalibratedModelsGiveTheSameRightBits(t *testing.T) {
	checkCalibrated(t, slices.Concat(corpus.Architectures(), corpus.Products()[6:11], []corpus.Case{corpus.PostNorm()}),
		"cpu -precision=int8", "cuda -precision=int8", "cuda -precision=int8 -tactic=mma")
}

func checkCalibrated(t *testing.T, cases []corpus.Case, targets ...string) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		for _, c := range cases {
			t.Run(c.Name, func(t *testing.T) {
				t.Parallel()
				plain, on := harness.ViaAOT(t, c, target.Target{Device: target.CPU}), on
				on.Calibration = filepath.Join(t.TempDir(), "ranges.json")
				calibration := kit.Must(plain.Calibrate(t.Context(), harness.Samples(t, c)...))(t)
				if err := calibration.Save(on.Calibration); err != nil {
					t.Fatal(err)
				}
				if harness.CheckParity(t, c, on); stepsIn(t, on.Precision, harness.ViaAOT(t, c, on)) == 0 {
					t.Error("no step is in", on.Precision)
				}
			})
		}
	}, targets...)
}

func TestAnEngineThatCalibratesItselfEndsLikeACalibratedOne(t *testing.T) {
	c := corpus.Architectures()[4]
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		samples := harness.Samples(t, c)
		on.Calibration, on.CalibrationCalls = filepath.Join(t.TempDir(), "ranges.json"), len(samples)
		e := harness.ViaAOT(t, c, on)
		for _, inputs := range samples {
			if stepsIn(t, on.Precision, e) > 0 {
				t.Fatal("it is in 8 bits too early")
			}
			harness.MatchesReference(t, "while calibrating", kit.Must(e.Run(t.Context(), inputs...))(t), kit.Must(harness.Evaluate(c, inputs))(t),
				harness.Tolerance(target.Target{Precision: target.FP16}))
		}
		if stepsIn(t, on.Precision, e) == 0 {
			t.Error("it did not switch to 8 bits")
		}
		on.CalibrationCalls = 0
		want := kit.Must(harness.ViaAOT(t, c, on).Run(t.Context(), samples[0]...))(t)
		harness.SameBits(t, "afterwards", kit.Must(e.Run(t.Context(), samples[0]...))(t), want)
		harness.SameBits(t, "saved", kit.Must(harness.SavedAndLoaded(t, e).Run(t.Context(), samples[0]...))(t), want)
	}, "cpu -precision=int8", "cuda -precision=int8", "cuda -precision=fp8")
}
