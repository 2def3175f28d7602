package parity

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/corpus"
)

func TestFloat8ModelsGiveTheSameRightBits(t *testing.T) {
	checkAll(t, corpus.Float8(), "cpu", "cuda", "cuda -precision=fp16", "cuda -precision=fp16 -tactic=mma")
}

func TestFloat8ModelsMultiplyFloat8BesideSixteenBits(t *testing.T) {
	checkOneProductIn(t, "fp8", corpus.Float8(), "cuda -precision=fp16")
}

func TestModelsCalibratedForFP8GiveTheSameRightBits(t *testing.T) {
	checkCalibrated(t, slices.Concat(corpus.Architectures(), corpus.Products()[6:11], []corpus.Case{corpus.PostNorm()}),
		"cuda -precision=fp8 -pin=*:fp8", "cuda -precision=fp8 -tactic=mma")
}
