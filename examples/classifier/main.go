// Command classifier is the program of docs/getting-started.md. Run it from this folder.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/tensor"
)

func main() {
	model, err := onnx.Load("model.onnx")
	if err != nil {
		log.Fatal(err)
	}
	engine, err := aot.Compile(model, aot.Input{Name: "x", Min: []int{1, 128}, Max: []int{32, 128}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = engine.Close() }()

	x, _ := tensor.Of(make([]float32, 7*128), 7, 128)
	outputs, err := engine.Run(context.Background(), x)
	if err != nil {
		log.Fatal(err)
	}
	scores, _ := tensor.Data[float32](outputs[0])
	fmt.Printf("%v %.3f\n", outputs[0], scores[:3])
}
