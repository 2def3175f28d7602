package custom_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// repeat writes each element of a vector several times.
var repeat = custom.Operator{
	Name: "example.Repeat",
	Shape: func(inputs []frontend.Value, a custom.Attributes) []custom.Result {
		return []custom.Result{{DType: tensor.Float32, Shape: []frontend.Dim{inputs[0].Size(0).Mul(a.Int("times", 2))}}}
	},
	Go: func(_ context.Context, outputs, inputs []*tensor.Tensor, a custom.Attributes) error {
		x, errIn := tensor.Data[float32](inputs[0])
		y, errOut := tensor.Data[float32](outputs[0])
		if err := errors.Join(errIn, errOut); err != nil {
			return err
		}
		times := a.Int("times", 2)
		for i := range y {
			y[i] = x[i/times]
		}
		return nil
	},
}

func init() {
	if err := custom.Register(repeat); err != nil {
		log.Fatal(err)
	}
}

func Example() {
	model := func(x frontend.Value) frontend.Value {
		return custom.Apply("example.Repeat", map[string]any{"times": 3}, x.Relu())[0].Add(1)
	}
	// On a GPU, the fallback lets the Go function run on the host.
	lazy := jit.Compile(model, jit.WithTarget(target.Target{Fallback: target.CPU}))
	x, _ := tensor.Of([]float32{-4, 6}, 2)
	y, err := lazy.Run(context.Background(), x)
	if err = errors.Join(err, lazy.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](y[0]))
	// Output: [1 1 1 7 7 7] <nil>
}
