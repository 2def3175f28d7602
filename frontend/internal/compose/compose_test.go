package compose_test

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// The ONNX importer's tests cover what ONNX has an operator for. These cover the rest.

func wantResult(t *testing.T, model func(frontend.Value) frontend.Value, input, want []float32) {
	t.Helper()
	cpu, _ := target.Parse("cpu")
	compiled, err := aot.Compile(model, aot.Input{Min: []int{len(input)}, Max: []int{2 * len(input)}}, aot.WithTarget(cpu))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = compiled.Close() }()
	x, _ := tensor.Of(input, len(input))
	outputs, err := compiled.Run(t.Context(), x)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := tensor.Data[float32](outputs[0]); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAdaptiveWindowsOverlapWhereTheyDoNotDivideTheAxis(t *testing.T) {
	three := []frontend.Dim{frontend.DimOf(3)}
	x := []float32{1, 3, 8, 4, 2}
	wantResult(t, func(x frontend.Value) frontend.Value { return compose.AdaptiveAvgPool(x, three) }, x, []float32{2, 5, 3})
	wantResult(t, func(x frontend.Value) frontend.Value { return compose.AdaptiveMaxPool(x, three) }, x, []float32{3, 8, 4})
}

func TestReflectionRepeatsBeyondOneLength(t *testing.T) {
	wantResult(t, func(x frontend.Value) frontend.Value {
		return compose.Pad(x, 0, frontend.DimOf(4), frontend.DimOf(3), compose.Reflect)
	}, []float32{1, 2, 3}, []float32{1, 2, 3, 2, 1, 2, 3, 2, 1, 2})
}

func TestNearestExactTakesTheCentreOfEachCell(t *testing.T) {
	wantResult(t, func(x frontend.Value) frontend.Value {
		return compose.Resize(x, compose.Resampling{Mapping: compose.HalfPixelUnshifted}, compose.Extent{Size: frontend.DimOf(2)})
	}, []float32{1, 2, 3, 4, 5}, []float32{2, 4})
}

func TestSpaceToDepthUndoesDepthToSpace(t *testing.T) {
	x := []float32{1, 2, 3, 4, 5, 6, 7, 8}
	for _, channelsFirst := range []bool{false, true} {
		wantResult(t, func(x frontend.Value) frontend.Value {
			image := compose.DepthToSpace(x.Narrow(0, 0, 8).Reshape(8, 1, 1), 2, channelsFirst)
			return compose.SpaceToDepth(image, 2, channelsFirst).Reshape(8)
		}, x, x)
	}
}
