package onnx_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/tensor"
)

func ExampleLoad() {
	// The model is Relu(x), where x is [batch, 2].
	model, err := onnx.Load("testdata/relu.onnx")
	if err != nil {
		log.Fatal(err)
	}
	compiled, err := aot.Compile(model, aot.Input{Name: "x", Min: []int{1, 2}, Max: []int{64, 2}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = compiled.Close() }()

	x, _ := tensor.Of([]float32{-1, 2, 3, -4}, 2, 2)
	outputs, err := compiled.Run(context.Background(), x)
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](outputs[0])
	fmt.Println(outputs[0], y)
	// Output: float32[2 2] [0 2 3 0]
}
