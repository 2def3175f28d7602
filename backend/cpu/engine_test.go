package cpu_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/nn"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func random(tb testing.TB, shape ...int) *tensor.Tensor {
	t, err := tensor.Random(1, tensor.Float32, shape...)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

// perceptron returns a function that runs an MLP into the same output each time.
func perceptron(tb testing.TB, threads, batch int, widths ...int) func() {
	var model nn.Sequential
	for i, out := range widths[1:] {
		layer := nn.Linear{Weight: frontend.Const(random(tb, out, widths[i])), Bias: frontend.Const(random(tb, out))}
		model = append(model, layer, nn.Func(frontend.Value.Relu))
	}
	e, err := aot.Compile(model, aot.Input{Min: []int{1, widths[0]}, Max: []int{batch, widths[0]}},
		aot.WithTarget(target.Target{Device: target.CPU, Threads: threads}))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := e.Close(); err != nil {
			tb.Error(err)
		}
	})
	ctx, inputs, outputs := tb.Context(), []*tensor.Tensor{random(tb, batch, widths[0])}, make([]*tensor.Tensor, 1)
	run := func() {
		if err := e.RunInto(ctx, outputs, inputs...); err != nil {
			tb.Fatal(err)
		}
	}
	run()
	return run
}

func TestASteadyCallOfAnEngineAllocatesNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(50, perceptron(t, 2, 32, 64, 256, 10)); allocations > 0 {
		t.Errorf("a call allocates %v times", allocations)
	}
}

func BenchmarkTinyMLP(b *testing.B) {
	run := perceptron(b, 0, 1, 32, 64, 64, 10)
	b.ReportAllocs()
	for b.Loop() {
		run()
	}
}

// BenchmarkThreads times the feed-forward layers of a vision transformer.
func BenchmarkThreads(b *testing.B) {
	for threads := 1; threads <= runtime.GOMAXPROCS(0); threads *= 2 {
		b.Run(fmt.Sprint(threads), func(b *testing.B) {
			run := perceptron(b, threads, 197, 768, 3072, 768)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
