package parity

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
)

func TestFloat8ModelsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, corpus.Float8(), "cpu", "cuda", "cuda -precision=fp16", "cuda -precision=fp16 -tactic=mma")
}

func TestFloat8ModelsMultiplyFloat8BesideSixteenBits(t *testing.T) {
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		t.Parallel()
		for _, c := range corpus.Float8() {
			if stepsIn(t, "fp8", harness.ViaAOT(t, c, on)) != 1 {
				t.Errorf("%s has no product of float8", c.Name)
			}
		}
	}, "cuda -precision=fp16")
}

func TestModelsCalibratedForFP8GiveTheSameRightBits(t *testing.T) {
	checkCalibrated(t, slices.Concat(corpus.Architectures(), corpus.Products()[6:11], []corpus.Case{corpus.PostNorm()}),
		"cuda -precision=fp8 -pin=*:fp8", "cuda -precision=fp8 -tactic=mma")
}
