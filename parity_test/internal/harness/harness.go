// Package harness compiles a case through every entry point, and compares results.
package harness

import (
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Closing closes the runner when the test ends.
func Closing[T engine.Runner](t testing.TB, runner T) T {
	t.Cleanup(func() {
		if err := runner.Close(); err != nil {
			t.Error(err)
		}
	})
	return runner
}

func least(d corpus.Dim) int  { return d.Min }
func middle(d corpus.Dim) int { return (d.Min + d.Max + 1) / 3 }

// Most is the high end of a range.
func Most(d corpus.Dim) int { return d.Max }

// aboveOne is the low end of jit's ranges: bounds that leave out 0 and 1 simplify differently.
func aboveOne(d corpus.Dim) int { return max(d.Min, 2) }

// Points are the places in a range at which a case is run.
var Points = []struct {
	Name string
	Size func(corpus.Dim) int
}{
	{"min", least}, {"above one", aboveOne}, {"middle", func(d corpus.Dim) int { return max(middle(d), aboveOne(d)) }}, {"max", Most},
}

// Samples returns the inputs that CheckParity uses.
func Samples(t testing.TB, c corpus.Case) (samples [][]*tensor.Tensor) {
	for _, point := range Points {
		samples = append(samples, kit.Must(c.Sample(7, point.Size))(t))
	}
	return samples
}

// ViaAOT compiles a case for its whole range.
func ViaAOT(t testing.TB, c corpus.Case, on target.Target) *engine.Engine {
	options := []aot.Option{aot.WithTarget(on)}
	for _, in := range c.Inputs {
		input := aot.Input{Name: in.Name, DType: in.DType, Min: in.Shape(least), Opt: in.Shape(aboveOne), Max: in.Shape(Most)}
		options = append(options, input)
	}
	return Closing(t, kit.Must(aot.Compile(c.Model, options...))(t))
}

// ViaExport is like ViaAOT.
func ViaExport(t testing.TB, c corpus.Case, on target.Target) *engine.Engine {
	return Closing(t, kit.Must(export.Compile(kit.Must(c.Export())(t), export.WithTarget(on)))(t))
}

// Marked marks the inputs for jit, and reports whether they are within those marks.
func Marked(t testing.TB, c corpus.Case, inputs []*tensor.Tensor) bool {
	for i, in := range c.Inputs {
		for axis, a := range in.Axes {
			if d, dynamic := a.(corpus.Dim); dynamic {
				if inputs[i].Size(axis) < aboveOne(d) {
					return false
				}
				if err := jit.MarkDynamic(inputs[i], axis, aboveOne(d), d.Max); err != nil {
					t.Fatal(err)
				}
			}
		}
	}
	return true
}

// SavedAndLoaded returns the engine as it comes back from a file.
func SavedAndLoaded(t testing.TB, e *engine.Engine) *engine.Engine {
	path := filepath.Join(t.TempDir(), "model.engine")
	if err := e.Save(path); err != nil {
		t.Fatal(err)
	}
	loaded := Closing(t, kit.Must(engine.Load(t.Context(), path))(t))
	if n := loaded.Stats().KernelsCompiled; n != 0 {
		t.Errorf("loading compiled %d kernels", n)
	}
	return loaded
}

// A result is an output in the form that is compared bit for bit.
type result struct {
	Type string
	Bits string
}

func bitsOf(outputs []*tensor.Tensor) (results []result) {
	for _, y := range outputs {
		results = append(results, result{y.String(), string(y.Bytes())})
	}
	return results
}

// SameBits fails the test unless the types, shapes and bits are equal.
func SameBits(t testing.TB, what string, got, want []*tensor.Tensor) {
	t.Helper()
	if !cmp.Equal(bitsOf(got), bitsOf(want)) {
		t.Errorf("%s: the bits differ: %v against %v, by %g", what, got, want, distance(t, got[0], want[0]))
	}
}

var referenceResults sync.Map

// expected evaluates the traced graph in the plainest way. Targets share the work.
func expected(t testing.TB, key string, c corpus.Case, inputs []*tensor.Tensor) []*tensor.Tensor {
	once, _ := referenceResults.LoadOrStore(key, sync.OnceValues(func() ([]*tensor.Tensor, error) { return Evaluate(c, inputs) }))
	return kit.Must(once.(func() ([]*tensor.Tensor, error))())(t)
}

// Evaluate runs a case's traced graph on the reference evaluator.
func Evaluate(c corpus.Case, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	p, err := c.Trace()
	if err != nil {
		return nil, err
	}
	sizes := make([]int64, len(p.Symbols))
	if err := p.Solve(inputs, sizes); err != nil {
		return nil, err
	}
	return reference.Run(p.Graph, sizes, inputs...)
}

// Floats returns a tensor's elements.
func Floats(t testing.TB, x *tensor.Tensor) []float64 {
	return kit.Must(tensor.Data[float64](kit.Must(x.Convert(tensor.Float64))(t)))(t)
}

// distance is the largest error, relative to the largest expected value. It is NaN if one is.
func distance(t testing.TB, got, want *tensor.Tensor) float64 {
	if got.String() != want.String() {
		return math.Inf(1)
	}
	worst, scale, wanted := 0.0, 1e-30, Floats(t, want)
	for i, value := range Floats(t, got) {
		worst, scale = max(worst, math.Abs(value-wanted[i])), max(scale, math.Abs(wanted[i]))
	}
	return worst / scale
}

// Tolerance is the distance from the reference that a precision allows.
func Tolerance(on target.Target) float64 {
	ofWeights := map[target.WeightType]float64{target.WeightsINT4: 0.2, target.WeightsINT8: 0.0125}[on.Weights]
	return ofWeights + map[target.Precision]float64{"": 2e-5, target.TF32: 5e-3, target.FP16: 5e-3, target.BF16: 4e-2, target.INT8: 5e-2, target.FP8: 1e-1}[on.Precision]
}

// MatchesReference fails the test unless floats are within a distance, and other types equal.
func MatchesReference(t testing.TB, what string, got, want []*tensor.Tensor, within float64) {
	t.Helper()
	for i := range want {
		if !want[i].DType().IsFloat() {
			SameBits(t, fmt.Sprintf("%s, output %d", what, i), got[i:i+1], want[i:i+1])
		} else if d := distance(t, got[i], want[i]); !(d <= within) {
			t.Errorf("%s: output %d (%v) is %.2g from the reference (%v), beyond %.2g", what, i, got[i], d, want[i], within)
		}
	}
}

// CheckParity runs a case through every entry point, fresh and saved, across its range.
func CheckParity(t *testing.T, c corpus.Case, on target.Target) {
	eager := ViaAOT(t, c, on)
	lazy := Closing(t, jit.Compile(c.Model, jit.WithTarget(on)))
	others := map[string]engine.Runner{"export": ViaExport(t, c, on), "saved": SavedAndLoaded(t, eager), "aot again": eager, "jit": lazy}
	for i, inputs := range Samples(t, c) {
		point, outputs := Points[i], kit.Must(eager.Run(t.Context(), inputs...))(t)
		MatchesReference(t, "at "+point.Name, outputs, expected(t, c.Name+point.Name, c, inputs), Tolerance(on))
		for name, other := range others {
			if name != "jit" || Marked(t, c, inputs) {
				SameBits(t, name+" at "+point.Name, kit.Must(other.Run(t.Context(), inputs...))(t), outputs)
			}
		}
	}
	if n := len(lazy.Compilations()); n != 1 {
		t.Errorf("jit compiled %d times", n)
	}
}
