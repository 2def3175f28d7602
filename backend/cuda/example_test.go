package cuda_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// Tensors on the GPU are read and written in place. This example runs anywhere: without a GPU it
// keeps its tensor on the host.
func ExampleGPU_Upload() {
	e, err := aot.Compile(frontend.Value.Relu, aot.Input{Shape: []int{3}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = e.Close() }()

	x, _ := tensor.Of([]float32{-1, 0, 2}, 3)
	if resident, err := cuda.GPU(0).Upload(x); err == nil {
		x = resident
	}
	outputs := make([]*tensor.Tensor, 1) // the first call makes the output, and later ones reuse it
	for range 3 {
		if err := e.RunInto(context.Background(), outputs, x); err != nil {
			log.Fatal(err)
		}
	}
	y, _ := outputs[0].Host()
	fmt.Println(tensor.Data[float32](y))
	// Output: [0 0 2] <nil>
}
