package onnx_test

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var onCPU, _ = target.Parse("cpu")

var tensorText = regexp.MustCompile(`^=?(\w+)\[(.*)\](.*)$`)

// parseTensor reads "float32[2,2] 1 2 3 4". Without values it holds a pattern that depends on seed.
func parseTensor(t testing.TB, text string, seed int) *tensor.Tensor {
	t.Helper()
	parts := tensorText.FindStringSubmatch(text)
	if parts == nil {
		t.Fatalf("%q is no tensor", text)
	}
	var dtype tensor.DType
	check(t, dtype.UnmarshalText([]byte(parts[1])))
	var shape []int
	count := 1
	for _, field := range strings.FieldsFunc(parts[2], func(r rune) bool { return r == ',' || r == '~' }) {
		size, err := strconv.Atoi(field)
		check(t, err)
		shape, count = append(shape, size), count*size
	}
	var values []float64
	for field := range strings.FieldsSeq(parts[3]) {
		x, err := strconv.ParseFloat(field, 64)
		check(t, err)
		values = append(values, x)
	}
	for i := 0; parts[3] == "" && i < count; i++ {
		x := float64((i*7 + seed*5 + 3) % 23)
		if dtype.IsFloat() {
			x = (x - 11) / 8
		}
		values = append(values, x)
	}
	wide, err := tensor.Of(values, shape...)
	check(t, err)
	converted, err := wide.Convert(dtype)
	check(t, err)
	return converted
}

func parseTensors(t testing.TB, list string) (tensors []*tensor.Tensor) {
	t.Helper()
	for i, text := range strings.Split(list, " | ") {
		tensors = append(tensors, parseTensor(t, text, i))
	}
	return tensors
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func doubles(x *tensor.Tensor) []float64 {
	wide, _ := x.Convert(tensor.Float64)
	values, _ := tensor.Data[float64](wide)
	return values
}

func wantClose(t *testing.T, got, want []*tensor.Tensor) {
	t.Helper()
	near := func(a, b float64) bool {
		return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= 2e-6+2e-5*min(math.Abs(a), math.Abs(b))
	}
	if len(got) != len(want) {
		t.Fatalf("got %d outputs, want %d", len(got), len(want))
	}
	for i, w := range want {
		if got[i].String() != w.String() || !slices.EqualFunc(doubles(got[i]), doubles(w), near) {
			t.Errorf("output %d is %v %.6g, want %v %.6g", i, got[i], doubles(got[i]), w, doubles(w))
		}
	}
}

func parse(t *testing.T, data []byte, options ...onnx.Option) frontend.Module {
	t.Helper()
	model, err := onnx.Parse(data, options...)
	check(t, err)
	return model
}

// runLazily compiles for the inputs' own shapes, and for their values where those are sizes.
func runLazily(t *testing.T, model frontend.Model, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	lazy := jit.Compile(model, jit.WithTarget(onCPU))
	defer func() { check(t, lazy.Close()) }()
	return lazy.Run(t.Context(), inputs...)
}

func compile(t *testing.T, model frontend.Model, options ...aot.Option) *engine.Engine {
	t.Helper()
	e, err := aot.Compile(model, append(options, aot.WithTarget(onCPU))...)
	check(t, err)
	t.Cleanup(func() { check(t, e.Close()) })
	return e
}

// wantResults runs a model on inputs, both lists being tensors with " | " between them.
func wantResults(t *testing.T, model frontend.Model, inputs, want string) {
	t.Helper()
	got, err := runLazily(t, model, parseTensors(t, inputs)...)
	check(t, err)
	wantClose(t, got, parseTensors(t, want))
}

// wantError demands an error of type E whose message holds each fragment.
func wantError[E error](t *testing.T, err error, fragments ...string) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v, want a %T", err, typed)
	}
	for _, fragment := range fragments {
		if !strings.Contains(err.Error(), fragment) {
			t.Errorf("the error lacks %q: %v", fragment, err)
		}
	}
	return typed
}
