// Command unbounded times what it costs that jit knows no bound for an axis, beside aot's engine for batches of 1 to 32.
//
//	usage: unbounded [-target T] MODEL.onnx
//
// The model has one input, whose first axis alone is dynamic.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var on = flag.String("target", "cuda -precision=fp16 -io=fp16", "where to run")

func main() {
	flag.Parse()
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) (err error) {
	t, err := target.Parse(*on)
	if err != nil {
		return err
	}
	model, err := onnx.Load(path)
	if err != nil {
		return err
	}
	lazy := jit.Compile(model, jit.WithTarget(t))
	defer func() { err = errors.Join(err, lazy.Close()) }()
	var rest []int
	for _, axis := range model.Signature().Inputs[0].Shape[1:] {
		rest = append(rest, axis.Size)
	}
	shape := func(batch int) []int { return append([]int{batch}, rest...) }
	bounded, err := aot.CompileContext(ctx, model, aot.WithTarget(t), aot.Input{Min: shape(1), Max: shape(32)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bounded.Close()) }()
	for _, batch := range []int{2, 32, 4, 1} { // the second makes the axis dynamic
		x, err := tensor.Random(1, bounded.Inputs()[0].DType, shape(batch)...)
		if err == nil && t.Device == target.CUDA {
			x, err = cuda.GPU(0).Upload(x)
		}
		if err != nil {
			return err
		}
		outputs := make([]*tensor.Tensor, 1)
		times, err := stopwatch.InTurn(ctx, 101, 0, func() error { return bounded.RunInto(ctx, outputs, x) }, func() error { return lazy.RunInto(ctx, outputs, x) })
		if err != nil {
			return err
		}
		if batch != 2 {
			fmt.Printf("batch %2d: aot %v, jit %v, %+.1f%%\n", batch, times[0], times[1], 100*(float64(times[1])/float64(times[0])-1))
		}
	}
	return nil
}
