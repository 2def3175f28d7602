package frontend_test

import (
	"math"
	"testing"

	"github.com/trident-compiler/trident/aot"
	f "github.com/trident-compiler/trident/frontend"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestPoolingInStagesGivesWhatTheWindowsHold(t *testing.T) {
	x := kit.Random(t, 1, 2, 9, 700)
	for _, w := range []f.Window{{}, {Strides: []int{1, 3}, Pads: []int{2, 60}, Ceil: true}, {Dilations: []int{2, 3}, PadsAfter: []int{0, 5}}} {
		for _, kernel := range [][]int{{5, 17}, {1, 64}, {3, 211}} {
			model := func(x f.Value) (staged, direct f.Value) {
				return x.MaxPool(kernel, w), x.Patches(kernel, w, math.Inf(-1)).MaxOf(4, 5)
			}
			y := kit.Must(kit.Open(aot.Compile(model, aot.Input{Shape: x.Shape()}))(t).Run(t.Context(), x))(t)
			kit.Same(t, y[:1], y[1])
		}
	}
}
