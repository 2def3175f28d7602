// Package gputest lets tests skip where there is no GPU, and fail where there should be one.
package gputest

import (
	"os"
	"testing"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/target"
)

// Require skips the test unless a GPU can be used. With TRIDENT_REQUIRE_GPU=1 it fails instead.
func Require(t testing.TB) {
	t.Helper()
	device, err := cuda.New(target.Target{})
	switch {
	case err == nil:
		testkit.OK(t, device.Close())
	case os.Getenv("TRIDENT_REQUIRE_GPU") == "1":
		t.Fatalf("TRIDENT_REQUIRE_GPU is set: %v", err)
	default:
		t.Skipf("this test needs a GPU: %v", err)
	}
}

// requirePrecision skips the test on a GPU that is too old for a precision.
func requirePrecision(t testing.TB, p target.Precision) {
	t.Helper()
	device, err := cuda.New(target.Target{Precision: p})
	if err != nil {
		t.Skip(err)
	}
	testkit.OK(t, device.Close())
}

// OnEach runs a subtest for each of the targets, or else for the CPU and the GPU.
func OnEach(t *testing.T, test func(*testing.T, target.Target), targets ...string) {
	t.Helper()
	if len(targets) == 0 {
		targets = []string{"cpu", "cuda"}
	}
	for _, text := range targets {
		t.Run(text, func(t *testing.T) {
			parsed, err := target.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			if parsed.Device == target.CUDA {
				Require(t)
				requirePrecision(t, parsed.Precision)
			}
			test(t, parsed)
		})
	}
}
