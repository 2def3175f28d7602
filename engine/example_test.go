package engine_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// scaler compiles a model that multiplies each row of two numbers by the weight "gain".
func scaler() *engine.Engine {
	gain, _ := tensor.Of([]float32{1, 10}, 2)
	model := func(x frontend.Value) frontend.Value { return x.Mul(frontend.Weight("gain", gain)) }
	e, err := aot.Compile(model, aot.Input{Min: []int{1, 2}, Max: []int{64, 2}})
	if err != nil {
		log.Fatal(err)
	}
	return e
}

func ExampleLoad() {
	folder, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(folder) }()
	ctx, path, e := context.Background(), filepath.Join(folder, "model.engine"), scaler()

	if err := e.Save(path); err != nil {
		log.Fatal(err)
	}
	loaded, err := engine.Load(ctx, path)
	if err != nil {
		log.Fatal(err)
	}
	x, _ := tensor.Of([]float32{2, 3}, 1, 2)
	out, err := loaded.Run(ctx, x)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out[0]))
	_, _ = e.Close(), loaded.Close()
	// Output: [2 30] <nil>
}

func ExampleEngine_RunInto() {
	ctx, e := context.Background(), scaler()

	data := make([]float32, 2)
	x, _ := tensor.Of(data, 1, 2)
	inputs, outputs := []*tensor.Tensor{x}, make([]*tensor.Tensor, 1) // the first call makes the output
	for i := range 2 {
		data[i] = 4
		if err := e.RunInto(ctx, outputs, inputs...); err != nil {
			log.Fatal(err)
		}
		fmt.Println(tensor.Data[float32](outputs[0]))
	}
	_ = e.Close()
	// Output:
	// [4 0] <nil>
	// [4 40] <nil>
}

func ExampleEngine_Refit() {
	ctx, e := context.Background(), scaler()
	fmt.Println(e.Weights()[0].Name, e.Weights()[0].Shape)

	gain, _ := tensor.Of([]float32{-1, 100}, 2)
	refitted, err := e.Refit(ctx, map[string]*tensor.Tensor{"gain": gain})
	if err != nil {
		log.Fatal(err)
	}
	_ = e.Close() // once no caller needs the old weights

	x, _ := tensor.Of([]float32{2, 3}, 1, 2)
	out, err := refitted.Run(ctx, x)
	if err != nil {
		log.Fatal(err)
	}
	values, _ := tensor.Data[float32](out[0])
	fmt.Println(values, refitted.Stats().KernelsCompiled)
	_ = refitted.Close()
	// Output:
	// gain [2]
	// [-2 300] 0
}

func ExampleEngine_Calibrate() {
	folder, _ := os.MkdirTemp("", "example")
	defer func() { _ = os.RemoveAll(folder) }()
	ctx, path, rows := context.Background(), filepath.Join(folder, "model.calibration"), aot.Input{Min: []int{1, 8}, Max: []int{64, 8}}
	weight, _ := tensor.Random(1, tensor.Float32, 8, 4)
	model := func(x frontend.Value) frontend.Value { return x.MatMul(frontend.Weight("project", weight)) }
	plain, err := aot.Compile(model, rows)
	if err != nil {
		log.Fatal(err)
	}
	x, _ := tensor.Random(2, tensor.Float32, 64, 8)
	samples := [][]*tensor.Tensor{{x}}

	calibration, err := plain.Calibrate(ctx, samples...)
	if err != nil {
		log.Fatal(err)
	}
	if err := calibration.Save(path); err != nil {
		log.Fatal(err)
	}
	quantized, err := aot.Compile(model, rows, aot.WithTarget(target.Target{Precision: target.INT8, Calibration: path}))
	if err != nil {
		log.Fatal(err)
	}
	worst := calibration.Layers()[0]
	fmt.Printf("%s loses %.0f%%\n", worst.Name, 100*worst.Loss)
	_, _ = plain.Close(), quantized.Close()
	// Output: project loses 1%
}
