// Package testkit holds the few helpers that the tests of the entry points and the engine share.
package testkit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/tensor"
)

// Tests neither depend on nor fill their user's cache of kernels, unless a variable names one.
func init() {
	if os.Getenv("TRIDENT_CACHE_DIR") == "" {
		_ = os.Setenv("TRIDENT_CACHE_DIR", "off") // the name is a valid one
	}
}

// Must turns a call's error into the end of a test, as in Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		OK(t, err)
		return value
	}
}

// OK ends the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Open is Must for something that is to be closed when the test ends.
func Open[T io.Closer](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		OK(t, err)
		t.Cleanup(func() { OK(t, value.Close()) })
		return value
	}
}

// Err returns the error of a call, without its result.
func Err[T any](_ T, err error) error { return err }

// Refusal returns err as an E, and ends the test unless it is one whose text has all the phrases.
func Refusal[E error](t testing.TB, err error, phrases ...string) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %T (%v), want a %T", err, err, typed)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Fatalf("the error lacks %q:\n%v", phrase, err)
		}
	}
	return typed
}

// Refused is Refusal for a test that has nothing more to ask of the error.
func Refused[E error](t testing.TB, err error, phrases ...string) {
	t.Helper()
	_ = Refusal[E](t, err, phrases...)
}

// Random returns a float32 tensor that depends only on its shape.
func Random(t testing.TB, shape ...int) *tensor.Tensor {
	t.Helper()
	return Must(tensor.Random(1, tensor.Float32, shape...))(t)
}

// Vector returns a tensor of rank 1.
func Vector[T tensor.Element](t testing.TB, values ...T) *tensor.Tensor {
	t.Helper()
	return Must(tensor.Of(values, len(values)))(t)
}

// Same reports an error unless two lists of host tensors have the same types, shapes and bits.
func Same(t testing.TB, got []*tensor.Tensor, want ...*tensor.Tensor) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("got the tensors %v, want %v", got, want)
		return
	}
	for i := range want {
		if got[i].String() != want[i].String() || !bytes.Equal(got[i].Bytes(), want[i].Bytes()) {
			t.Errorf("tensor %d: got %v starting %v, want %v starting %v", i, got[i], head(t, got[i]), want[i], head(t, want[i]))
		}
	}
}

func head(t testing.TB, x *tensor.Tensor) []float64 {
	values := Must(tensor.Data[float64](Must(x.Convert(tensor.Float64))(t)))(t)
	return values[:min(len(values), 8)]
}
