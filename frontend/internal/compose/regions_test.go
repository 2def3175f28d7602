package compose_test

import (
	"math"
	"testing"

	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A box that takes its own number of samples gives what that fixed number would, whatever its company.
func TestAdaptiveRoiAlignMatchesFixedSamplingInEachClassOfSize(t *testing.T) {
	image, sides := kit.Random(t, 2, 3, 45, 50), []int{21, 1, 7, 3, 12, 2}
	var corners []float32
	for i, side := range sides {
		x, y, length := float32(3*i)-2.3, 0.7*float32(i), 2*float32(side)-0.01-0.8*float32(i%2)
		corners = append(corners, x, y, x+length, y+length)
	}
	boxes, images := kit.Must(tensor.Of(corners, len(sides), 4))(t), f.Const(kit.Vector[int64](t, 0, 1, 1, 0, 1, 0))
	for _, largest := range []bool{false, true} {
		pool := func(samples int) []float32 {
			model := func(x, boxes f.Value) f.Value {
				return compose.RoiAlign(x, boxes, images, compose.RoiPooling{Height: 2, Width: 2, Scale: 1, Samples: samples, Aligned: true, Max: largest})
			}
			m := jit.Compile(model, jit.WithTarget(target.Target{Device: target.CPU}))
			defer func() { kit.OK(t, m.Close()) }()
			return kit.Must(tensor.Data[float32](kit.Must(m.Run(t.Context(), image, boxes))(t)[0]))(t)
		}
		adaptive := pool(0)
		for box, side := range sides {
			for i, want := range pool(side)[12*box:][:12] {
				if got := adaptive[12*box+i]; !(math.Abs(float64(got-want)) < 1e-5) {
					t.Errorf("box %d, element %d: got %v, want %v", box, i, got, want)
				}
			}
		}
	}
}
