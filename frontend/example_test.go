package frontend_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

// A model is a function of Values. Its sizes stay symbolic, so one engine serves a range of them.
func Example() {
	center := func(x frontend.Value) frontend.Value { return x.Sub(x.Sum(0).Div(x.Size(0))) }
	engine, err := aot.Compile(center, aot.Input{Min: []int{1}, Max: []int{100}})
	if err != nil {
		log.Fatal(err)
	}
	for _, data := range [][]float32{{1, 3}, {1, 2, 6}} {
		x, _ := tensor.Of(data, len(data))
		out, err := engine.Run(context.Background(), x)
		if err != nil {
			log.Fatal(err)
		}
		centered, _ := tensor.Data[float32](out[0])
		fmt.Println(centered)
	}
	// Output:
	// [-1 1]
	// [-2 -1 3]
}

func ExampleNamed() {
	weighted := func(x, weights frontend.Value) frontend.Value { return x.MatMul(weights) }
	module, err := frontend.AsModule(frontend.Named(weighted, "features", "weights", "score"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(module.Signature().Inputs[1].Name, module.Signature().Outputs)
	// Output: weights [score]
}

func ExampleLoop() {
	powers := func(x frontend.Value) frontend.Value {
		_, stacked := frontend.Loop(4, frontend.Value{}, []frontend.Value{x}, func(_ frontend.Value, state []frontend.Value) frontend.Step {
			return frontend.Step{State: []frontend.Value{state[0].Mul(x)}, Outputs: state}
		})
		return stacked[0]
	}
	three, _ := tensor.Of([]int64{3})
	out, err := jit.Compile(powers).Run(context.Background(), three)
	if err != nil {
		log.Fatal(err)
	}
	values, _ := tensor.Data[int64](out[0])
	fmt.Println(values)
	// Output: [3 9 27 81]
}

func ExampleScope() {
	model := func(x frontend.Value) frontend.Value {
		return frontend.Scope("heads", func() []frontend.Value { return []frontend.Value{x.Reshape(5, -1)} })[0]
	}
	_, err := aot.Compile(model, aot.Input{Shape: []int{2, 6}})
	fmt.Println(err)
	// Output: heads: needs float32[2, 6] and the shape [5, -1] to have the same number of elements
}
