// Command quickstart is the README's example.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

func main() {
	center := func(x frontend.Value) frontend.Value { return x.Sub(x.Sum(0).Div(x.Size(0))) }
	engine, err := aot.Compile(center, aot.Input{Min: []int{1}, Max: []int{100}}) // once, for every length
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
		fmt.Println(centered) // [-1 1], and then [-2 -1 3]
	}
}
