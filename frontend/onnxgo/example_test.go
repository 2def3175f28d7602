package onnxgo_test

import (
	"fmt"
	"log"

	onnx "github.com/owulveryck/onnx-go"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/frontend/onnxgo"
	o "github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

// file stands for the contents of a .onnx file.
var file = o.Model(13, o.Input("x", tensor.Float32, "batch", 2), o.Node("Relu", "x", "y"), o.Outputs("y"))

func Example() {
	backend := onnxgo.NewGraph() // the one line that differs from a program for gorgonnx
	model := onnx.NewModel(backend)
	if err := model.UnmarshalBinary(file); err != nil {
		log.Fatal(err)
	}
	if err := model.SetInput(0, gt.New(gt.WithShape(2, 2), gt.WithBacking([]float32{-1, 2, 3, -4}))); err != nil {
		log.Fatal(err)
	}
	if err := backend.Run(); err != nil {
		log.Fatal(err)
	}
	outputs, err := model.GetOutputTensors()
	fmt.Println(outputs[0].Data(), err)
	// Output: [0 2 3 0] <nil>
}
