// Package modeltest lets the tests of frontend and its subpackages write tensors as text, and run
// models on the CPU.
package modeltest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Tensor reads the text that [Format] writes, such as "float32[2 2] 1 2 3 4". With no elements
// given, they count from 0.
func Tensor(tb testing.TB, text string) *tensor.Tensor {
	tb.Helper()
	name, rest, _ := strings.Cut(text, "[")
	sizes, elements, _ := strings.Cut(rest, "]")
	var dtype tensor.DType
	var shape []int
	var values []float64
	failures, count := []error{dtype.UnmarshalText([]byte(name))}, 1
	for field := range strings.FieldsSeq(sizes) {
		size, err := strconv.Atoi(field)
		shape, count, failures = append(shape, size), count*size, append(failures, err)
	}
	for field := range strings.FieldsSeq(elements) {
		value, err := strconv.ParseFloat(field, 64)
		values, failures = append(values, value), append(failures, err)
	}
	for i := 0; elements == "" && i < count; i++ {
		values = append(values, float64(i))
	}
	t, err := tensor.Of(values, shape...)
	if err = errors.Join(append(failures, err)...); err == nil {
		t, err = t.Convert(dtype)
	}
	if err != nil {
		tb.Fatalf("%q is no tensor: %v", text, err)
	}
	return t
}

// Const is [Tensor] as a constant of a model.
func Const(tb testing.TB, text string) frontend.Value {
	tb.Helper()
	return frontend.Const(Tensor(tb, text))
}

// Format writes tensors with four significant digits, and semicolons between them.
func Format(tensors ...*tensor.Tensor) string {
	texts := make([]string, len(tensors))
	for i, t := range tensors {
		wide, _ := t.Convert(tensor.Float64)
		values, _ := tensor.Data[float64](wide)
		text := []byte(t.String())
		for _, value := range values {
			text = fmt.Appendf(text, " %.4g", value+0) // adding 0 drops the sign of a zero
		}
		texts[i] = string(text)
	}
	return strings.Join(texts, "; ")
}

// Run compiles a model for the CPU, calls it on inputs as [Tensor] reads them, and formats its outputs.
func Run(tb testing.TB, model frontend.Model, inputs ...string) (string, error) {
	tb.Helper()
	tensors := make([]*tensor.Tensor, len(inputs))
	for i, text := range inputs {
		tensors[i] = Tensor(tb, text)
	}
	lazy := jit.Compile(model, jit.WithTarget(target.Target{Device: target.CPU}))
	outputs, err := lazy.Run(context.Background(), tensors...)
	return Format(outputs...), errors.Join(err, lazy.Close())
}

// Expect fails the test unless the model gives the outputs in want.
func Expect(tb testing.TB, want string, model frontend.Model, inputs ...string) {
	tb.Helper()
	if got, err := Run(tb, model, inputs...); err != nil || got != want {
		tb.Errorf("got  %s (error: %v)\nwant %s", got, err, want)
	}
}

// ErrorAs fails the test unless err is an E whose message holds all the parts.
func ErrorAs[E error](tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if typed, ok := errors.AsType[E](err); !ok {
		tb.Fatalf("got the error %v, want a %T", err, typed)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			tb.Errorf("the error lacks %q: %v", part, err)
		}
	}
}
