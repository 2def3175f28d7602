package gorgonia_test

import (
	"context"
	"fmt"
	"log"

	gg "gorgonia.org/gorgonia"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/frontend/gorgonia"
)

func ExampleImportDynamic() {
	weights := gt.New(gt.WithShape(2, 2), gt.WithBacking([]float32{1, -1, 2, -2}))
	model, err := gorgonia.ImportDynamic(func(batch int) (gorgonia.Graph, error) {
		g := gg.NewGraph()
		x := gg.NewMatrix(g, gg.Float32, gg.WithShape(batch, 2), gg.WithName("x"))
		w := gg.NewMatrix(g, gg.Float32, gg.WithValue(weights), gg.WithName("w"))
		_, err := gg.Rectify(gg.Must(gg.Mul(x, w)))
		return gorgonia.Graph{ExprGraph: g}, err
	})
	if err != nil {
		log.Fatal(err)
	}
	engine, err := aot.Compile(model, aot.Input{Min: []int{1, 2}, Max: []int{32, 2}})
	if err != nil {
		log.Fatal(err)
	}
	x, err := gorgonia.FromTensor(gt.New(gt.WithShape(3, 2), gt.WithBacking([]float32{1, 1, 0, -2, 3, 1})))
	if err != nil {
		log.Fatal(err)
	}
	outputs, err := engine.Run(context.Background(), x)
	if err != nil {
		log.Fatal(err)
	}
	y, err := gorgonia.ToTensor(outputs[0])
	fmt.Println(y.Shape(), y.Data(), err)
	// Output: (3, 2) [3 0 0 4 5 0] <nil>
}
