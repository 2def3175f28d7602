package cpu

import (
	"testing"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

func TestTransformsOfEachRadixMatchTheReference(t *testing.T) {
	r := newRig(t, 1)
	for _, points := range []int{2, 3, 4, 5, 7, 8, 11, 26, 45, 49, 128, 210, 286} {
		for _, bins := range []int{points, points + 1} {
			rows := pick(r, 1, 8, 19, 70)
			signals := newCode(rows, 2*points)
			signals.load(r.strided(plan.External, tensor.Float32, 2, rows, 2*points))
			r.check(r.plain(&plan.Step{Op: ir.Fourier, Prologue: &signals.Program}, tensor.Float32, rows, 2*bins), 5e-7)
		}
	}
}

func TestPairsKeepTogetherInATranspose(t *testing.T) {
	r := newRig(t, 1)
	for _, size := range []int{3, 8, 21, 150} {
		moved := newCode(2, size, 19, 2)
		moved.load(r.dense(plan.External, tensor.Float32, 2, 19, size, 2).Transposed([]int{0, 2, 1, 3}))
		r.check(r.finish(&plan.Step{Op: plan.Map}, moved), 0)
	}
}
