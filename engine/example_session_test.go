package engine_test

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A moving sum of three samples, over a signal that comes in chunks of any length.
func ExampleSession() {
	ctx := context.Background()
	silence, _ := tensor.New(tensor.Float32, 2)
	tail := frontend.State("tail", silence)
	model := func(chunk frontend.Value) frontend.Value {
		signal := frontend.Cat(0, tail, chunk)
		sums := signal.Windows(0, 3, 1, 1).Sum(1)
		return sums.After(tail.Becomes(signal.Narrow(0, -2, 2)))
	}
	e, err := aot.Compile(model, aot.Input{Min: []int{1}, Max: []int{4096}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = e.Close() }()

	session, err := e.NewSession()
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	for _, samples := range [][]float32{{1, 2, 3}, {4}, {5, 6}} {
		chunk, _ := tensor.Of(samples, len(samples))
		outputs, err := session.Run(ctx, chunk)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(tensor.Data[float32](outputs[0]))
	}
	// Output:
	// [1 3 6] <nil>
	// [9] <nil>
	// [12 15] <nil>
}

// Two sequences at different positions take a step in one call. Each attends to what it has been given so far.
func ExampleSession_cache() {
	const sequences, heads, capacity, depth = 2, 1, 1024, 1
	empty, _ := tensor.New(tensor.Float32, sequences, heads, capacity, depth)
	cache := frontend.State("cache", empty)
	model := func(x, positions frontend.Value) frontend.Value { // [sequences, heads, 1, depth] and [sequences]
		at := positions.Reshape(sequences, 1, 1, 1)
		keys := cache.Becomes(cache.PutAlong(2, frontend.MergeReplace, at.Expand(x.Shape()), x))
		seen := frontend.Range(0, capacity, 1).LessEqual(at)
		return frontend.Attention(x, keys, keys, frontend.AttentionOptions{Mask: seen})
	}
	e, err := aot.Compile(model, aot.Input{Shape: []int{sequences, heads, 1, depth}}, aot.Input{Shape: []int{sequences}, DType: tensor.Int64})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = e.Close() }()
	session, err := e.NewSession()
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	step := func(values []float32, positions ...int64) {
		x, _ := tensor.Of(values, sequences, heads, 1, depth)
		at, _ := tensor.Of(positions, sequences)
		outputs, err := session.Run(context.Background(), x, at)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(tensor.Data[float32](outputs[0]))
	}
	step([]float32{4, 8}, 0, 0)
	step([]float32{0, 0}, 1, 0) // the second sequence starts again
	// Output:
	// [4 8] <nil>
	// [2 0] <nil>
}
