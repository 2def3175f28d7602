package parity

import (
	"math"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/parity_test/internal/harness"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Tensor cores get float32's accuracy by splitting operands, which must not cost it float32's range.
func TestProductsBehaveAsFloat32OverItsWholeRange(t *testing.T) {
	const depth, columns = 768, 96
	rows := map[string]func(row []float32){
		"ordinary":          func([]float32) {},
		"huge":              scaleBy(1e37),
		"tiny":              scaleBy(1e-35),
		"largest finite":    func(row []float32) { row[5] = math.MaxFloat32 },
		"huge beside tiny":  func(row []float32) { scaleBy(1e-30)(row); row[9] = 1e30 },
		"infinite":          func(row []float32) { row[700] = float32(math.Inf(1)) },
		"opposite infinite": func(row []float32) { row[1], row[400] = float32(math.Inf(1)), float32(math.Inf(-1)) },
		"NaN":               func(row []float32) { row[3] = float32(math.NaN()) },
		"NaN in low bits":   func(row []float32) { row[3] = math.Float32frombits(0x7f800001) },
	}
	layer := demo.Linear(1, depth, columns)
	layer.Bias = frontend.Value{} // it would hide the tiny rows
	c := corpus.Case{Model: layer, Inputs: corpus.X(2, depth)}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		e := harness.ViaAOT(t, c, on)
		for name, change := range rows {
			inputs := kit.Must(c.Sample(3, harness.Most))(t)
			change(kit.Must(tensor.Data[float32](inputs[0]))(t)[:depth])
			got, want := harness.Floats(t, kit.Must(e.Run(t.Context(), inputs...))(t)[0]), harness.Floats(t, kit.Must(harness.Evaluate(c, inputs))(t)[0])
			for row := range 2 {
				var errors, values float64
				for i := row * columns; i < (row+1)*columns; i++ {
					if !math.IsNaN(want[i]) && !math.IsInf(want[i], 0) {
						errors, values = errors+(got[i]-want[i])*(got[i]-want[i]), values+want[i]*want[i]
					} else if got[i] != want[i] && (!math.IsNaN(got[i]) || !math.IsNaN(want[i])) {
						t.Fatalf("%s: element %d is %v, want %v", name, i, got[i], want[i])
					}
				}
				if !(math.Sqrt(errors) <= 2e-6*math.Sqrt(values)) {
					t.Errorf("%s: row %d has a relative error of %.2g", name, row, math.Sqrt(errors/values))
				}
			}
		}
	}, "cpu", "cuda", "cuda -tactic=mma")
}

func scaleBy(factor float32) func([]float32) {
	return func(row []float32) {
		for i := range row {
			row[i] *= factor
		}
	}
}
