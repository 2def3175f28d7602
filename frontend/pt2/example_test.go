package pt2_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend/pt2"
	"github.com/trident-compiler/trident/tensor"
)

// The file is a linear layer and a ReLU, exported by testdata/export.py for batches of 1 to 8.
func ExampleLoad() {
	model, err := pt2.Load("testdata/linear.pt2")
	if err != nil {
		log.Fatal(err)
	}
	engine, err := aot.Compile(model) // for the range in the file
	if err != nil {
		log.Fatal(err)
	}
	x, _ := tensor.Of([]float32{1, 2, 5, 3}, 2, 2)
	out, err := engine.Run(context.Background(), x)
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](out[0])
	fmt.Println(engine.Outputs()[0].Dims, y)
	// Output: [input[0] 2] [3 0 8 2]
}

func ExampleRead() {
	file, err := os.ReadFile("testdata/linear.pt2") // or from go:embed, or a download
	if err != nil {
		log.Fatal(err)
	}
	model, err := pt2.Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Signature().Inputs[0].Name)
	_, err = pt2.Read(bytes.NewReader(file), 100)
	fmt.Println(err != nil)
	// Output:
	// input
	// true
}
