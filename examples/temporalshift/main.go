// Command temporalshift adds an operator of its own in three ways, and runs each for several
// numbers of clips with one engine.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func model(operator string) frontend.Model {
	return func(x frontend.Value) frontend.Value {
		return custom.Apply(operator, map[string]any{"frames": 24}, x.Relu())[0].Add(x)
	}
}

// run returns the outputs' bytes for 1, 2 and 4 clips.
func run(ctx context.Context, operator string, t target.Target) (results []byte, err error) {
	example, _ := tensor.New(tensor.Float32, 48, 16, 5, 7)
	p, err := export.Export(model(operator), []*tensor.Tensor{example}, export.Shapes{"x": {0: export.NewDim("clips", 1, 4).Mul(24)}})
	if err != nil {
		return nil, err
	}
	e, err := export.CompileContext(ctx, p, export.WithTarget(t))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	for _, clips := range []int{1, 2, 4} {
		x, _ := tensor.Random(1, tensor.Float32, 24*clips, 16, 5, 7)
		y, err := e.Run(ctx, x)
		if err != nil {
			return nil, err
		}
		results = append(results, y[0].Bytes()...)
	}
	return results, nil
}

func main() {
	t := target.Target{Fallback: target.CPU} // on a GPU, the Go function runs on the host
	want, err := run(context.Background(), "example.ComposedShift", t)
	if err = errors.Join(errRegistering, err); err != nil {
		log.Fatal(err)
	}
	for _, operator := range []string{"example.GoShift", "example.CUDAShift"} {
		got, err := run(context.Background(), operator, t)
		if _, unsupported := errors.AsType[*diag.UnsupportedError](err); unsupported {
			fmt.Println(operator, "needs a GPU")
			continue
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Println(operator, "equals the composition:", bytes.Equal(got, want))
	}
}
