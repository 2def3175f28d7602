package pt2_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/frontend/pt2"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// difference describes the first way in which got differs from want, or returns "".
func difference(got, want *tensor.Tensor) string {
	if got.String() != want.String() {
		return fmt.Sprintf("got %v, want %v", got, want)
	}
	tolerance := 0.0
	if want.DType().IsFloat() {
		tolerance = 2e-5
	}
	elements := func(t *tensor.Tensor) []float64 { return must(tensor.Data[float64](must(t.Convert(tensor.Float64)))) }
	expected := elements(want)
	for i, a := range elements(got) {
		if b := expected[i]; a != b && (math.IsInf(b, 0) || !(math.Abs(a-b) <= tolerance*(1+math.Abs(b)))) && (!math.IsNaN(a) || !math.IsNaN(b)) {
			return fmt.Sprintf("element %d is %v, want %v", i, a, b)
		}
	}
	return ""
}

// The programs and the expected values are what testdata/export.py recorded from PyTorch.
func TestRealExportsGivePyTorchsResults(t *testing.T) {
	expressions := slices.DeleteFunc(strings.Split(string(must(os.ReadFile("testdata/operators.txt"))), "\n"), func(line string) bool {
		return line == "" || line[0] == '#'
	})
	recorded := bytes.NewReader(must(os.ReadFile("testdata/expected.npz")))
	expected := must(tensor.ReadNPZ(recorded, recorded.Size()))
	for _, name := range []string{"operators.pt2", "decomposed.pt2"} {
		t.Run(name, func(t *testing.T) {
			model, err := pt2.Load("testdata/" + name)
			if err != nil {
				t.Fatal(err)
			}
			lazy := jit.Compile(model, jit.WithTarget(target.Target{Device: target.CPU}))
			t.Cleanup(func() { _ = lazy.Close() })
			outputs, err := lazy.Run(t.Context(), expected["x"], expected["image"])
			if err != nil || len(outputs) != len(expressions) {
				t.Fatalf("got %d outputs for %d expressions (error: %v)", len(outputs), len(expressions), err)
			}
			for i, got := range outputs {
				if problem := difference(got, expected[fmt.Sprint("output_", i)]); problem != "" {
					t.Errorf("%s: %s", expressions[i], problem)
				}
			}
		})
	}
}
