package cpu_test

import (
	"math"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestAnOutlierReachesOnlyTheWindowsThatHoldIt(t *testing.T) {
	const side, at = 10, 5
	for _, channels := range []int{20, 136} { // the weights are kept transformed, and are not
		weights := frontend.Const(kit.Random(t, channels, channels, 3, 3))
		lazy := jit.Compile(func(x frontend.Value) frontend.Value { return x.Conv(weights, 1, frontend.Window{Pads: []int{1}}) }, jit.WithTarget(target.Target{Device: target.CPU}))
		t.Cleanup(func() { kit.OK(t, lazy.Close()) })
		x := kit.Random(t, 1, channels, side, side)
		run := func(pixel float32) []float32 {
			kit.Must(tensor.Data[float32](x))(t)[at*side+at] = pixel
			return kit.Must(tensor.Data[float32](kit.Must(lazy.Run(t.Context(), x))(t)[0]))(t)
		}
		clean, unit := run(0), run(1)
		for _, outlier := range []float32{-9999, 1e20, float32(math.Inf(1)), float32(math.NaN())} {
			for i, got := range run(outlier) {
				want, allowed := float64(clean[i]), 1e-3
				if y, x := i/side%side-at, i%side-at; max(y, -y, x, -x) <= 1 {
					want, allowed = want+float64(outlier)*float64(unit[i]-clean[i]), 1e-3*math.Abs(float64(outlier))
				}
				if !(math.Abs(float64(got)-want) <= allowed) && (want-want == 0 || got-got == 0) {
					t.Fatalf("%d channels, with a pixel of %v: output %d is %v, want %v", channels, outlier, i, got, want)
				}
			}
		}
	}
}
