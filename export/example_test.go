package export_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// clipMeans averages each 24 frames.
var clipMeans = frontend.Named(func(x frontend.Value) frontend.Value { return x.Reshape(-1, 24, 8).Mean(1) }, "frames")

func Example() {
	example, _ := tensor.New(tensor.Float32, 48, 8)
	clips := export.NewDim("clips", 1, 16)
	program, err := export.Export(clipMeans, []*tensor.Tensor{example}, export.Shapes{"frames": {0: clips.Mul(24)}})
	if err != nil {
		log.Fatal(err)
	}
	e, err := export.Compile(program)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(e.Inputs()[0].Dims, e.Outputs()[0].Dims)
	x, _ := tensor.New(tensor.Float32, 50, 8)
	_, err = e.Run(context.Background(), x)
	fmt.Println(err)
	_ = e.Close()
	// Output:
	// [24*clips 8] [clips 8]
	// input "frames" axis 0 (24*clips) is 50, but it must have the form 24*clips
	//   fix: use a size such as 48 or 72
}

// A saved program is compiled later, on any device, without the model's code.
func ExampleLoad() {
	folder, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(folder) }()
	path := filepath.Join(folder, "model.program")
	example, _ := tensor.New(tensor.Float32, 48, 8)
	program, err := export.Export(clipMeans, []*tensor.Tensor{example}, export.Shapes{"frames": {0: export.Dynamic()}})
	if err == nil {
		err = program.Save(path)
	}
	if err != nil {
		log.Fatal(err)
	}

	loaded, err := export.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	e, err := export.Compile(loaded)
	if err != nil {
		log.Fatal(err)
	}
	x, _ := tensor.New(tensor.Float32, 240, 8)
	fmt.Println(e.Run(context.Background(), x))
	_ = e.Close()
	// Output: [float32[10 8]] <nil>
}
