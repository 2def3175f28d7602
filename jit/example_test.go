package jit_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

func rowSums(x frontend.Value) frontend.Value { return x.Sum(1) }

// The second size of an axis makes it dynamic, so the third compiles nothing.
func Example() {
	lazy := jit.Compile(rowSums)
	for _, batch := range []int{4, 5, 600} {
		x, _ := tensor.New(tensor.Float32, batch, 3)
		if _, err := lazy.Run(context.Background(), x); err != nil {
			log.Fatal(err)
		}
	}
	for _, c := range lazy.Compilations() {
		fmt.Println(c.Reason)
	}
	_ = lazy.Close()
	// Output:
	// first call
	// input "x" axis 0 is 5, but it was compiled for 4
}

func ExampleMarkDynamic() {
	lazy := jit.Compile(rowSums)
	x, _ := tensor.New(tensor.Float32, 4, 3)
	if err := jit.MarkDynamic(x, 0, 2, 32); err != nil {
		log.Fatal(err)
	}
	larger, _ := tensor.New(tensor.Float32, 32, 3) // needs no mark of its own
	for _, input := range []*tensor.Tensor{x, larger} {
		out, err := lazy.Run(context.Background(), input)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(out[0], len(lazy.Compilations()))
	}
	_ = lazy.Close()
	// Output:
	// float32[4] 1
	// float32[32] 1
}
