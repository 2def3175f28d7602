package aot_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

func rowSums(x frontend.Value) frontend.Value { return x.Sum(1) }

func Example() {
	e, err := aot.Compile(rowSums, aot.Input{Min: []int{1, 3}, Opt: []int{4, 3}, Max: []int{32, 3}})
	if err != nil {
		log.Fatal(err)
	}
	for _, batch := range []int{1, 32, 33} {
		x, _ := tensor.New(tensor.Float32, batch, 3)
		fmt.Println(e.Run(context.Background(), x))
	}
	_ = e.Close()
	// Output:
	// [float32[1]] <nil>
	// [float32[32]] <nil>
	// [] input "x" axis 0 is 33, but it was compiled for 1..32
	//   fix: keep to that, or compile again with the range 1..33
}

// One engine takes many short rows or a few long ones, but not many long ones.
func ExampleProfile() {
	e, err := aot.Compile(rowSums,
		aot.Profile{{Min: []int{1, 1}, Max: []int{256, 16}}},
		aot.Profile{{Min: []int{1, 17}, Max: []int{4, 4096}}})
	if err != nil {
		log.Fatal(err)
	}
	for _, shape := range [][]int{{256, 16}, {4, 4096}, {256, 4096}} {
		x, _ := tensor.New(tensor.Float32, shape...)
		_, err := e.Run(context.Background(), x)
		fmt.Println(shape, err == nil)
	}
	_ = e.Close()
	// Output:
	// [256 16] true
	// [4 4096] true
	// [256 4096] false
}

// A range that the model cannot serve is refused when it is compiled, with the one that works.
func ExampleCompile_rangeCut() {
	model := frontend.Named(func(x frontend.Value) frontend.Value {
		return frontend.Scope("pool", func() []frontend.Value { return []frontend.Value{x.Narrow(0, 0, 7).Mean(0)} })[0]
	}, "audio")
	_, err := aot.Compile(model, aot.Input{Min: []int{1}, Opt: []int{50}, Max: []int{100}})
	if refusal, ok := errors.AsType[*diag.ShapeError](err); ok {
		fmt.Println(refusal.Kind, refusal.Input, refusal.Node, refusal.Min, refusal.Max)
		fmt.Println(refusal.Fix)
	}
	// Output:
	// range cut audio pool 7 100
	// use the range 7..100
	//        in the aot.Input for "audio": Min: []int{7}, Opt: []int{50}, Max: []int{100}
}
