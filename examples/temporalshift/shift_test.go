package main

import (
	"bytes"
	"strings"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/checks/gputest"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func TestTheThreeWaysAgreeUnderEveryEntryPoint(t *testing.T) {
	want, err := run(t.Context(), "example.GoShift", target.Target{Device: target.CPU})
	if err != nil {
		t.Fatal(errRegistering, err)
	}
	gputest.OnEach(t, func(t *testing.T, on target.Target) {
		for _, operator := range []string{"example.ComposedShift", "example.GoShift", "example.CUDAShift"} {
			got, err := run(t.Context(), operator, on)
			if on.Device == target.CPU && operator == "example.CUDAShift" {
				if err == nil || !strings.Contains(err.Error(), operator) {
					t.Errorf("a kernel on the CPU gave %v", err)
				}
				continue
			}
			if err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s under export differs (%v)", operator, err)
			}
			eager, err := aot.Compile(model(operator), aot.Input{Min: []int{24, 16, 5, 7}, Max: []int{96, 16, 5, 7}}, aot.WithTarget(on))
			if err != nil {
				t.Fatal(err)
			}
			x, _ := tensor.Random(1, tensor.Float32, 96, 16, 5, 7)
			for _, runner := range []engine.Runner{eager, jit.Compile(model(operator), jit.WithTarget(on))} {
				if y, err := runner.Run(t.Context(), x); err != nil || !bytes.HasSuffix(want, y[0].Bytes()) || runner.Close() != nil {
					t.Errorf("%s under %T differs (%v)", operator, runner, err)
				}
			}
		}
	}, "cpu", "cuda, cpu")
}
