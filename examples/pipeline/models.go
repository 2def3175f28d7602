package main

import (
	"math"
	"math/rand/v2"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// A picture is a grid of square cells, some of which hold an object.
const (
	channels = 3
	grid     = 4
	cellSide = 16
	cellSize = channels * cellSide * cellSide
	classes  = 10
)

// weight returns seeded numbers between least and 1, over a divisor. Real models would load theirs.
func weight(name string, least, divisor float64, shape ...int) frontend.Value {
	t, _ := tensor.New(tensor.Float32, shape...)
	values, _ := tensor.Data[float32](t)
	random := rand.New(rand.NewPCG(1, uint64(len(values))))
	for i := range values {
		values[i] = float32((least + (1-least)*random.Float64()) / divisor)
	}
	return frontend.Weight(name, t)
}

// newDetector returns a model that cuts pictures into cells, and scores each by its brightness.
func newDetector() frontend.Model {
	features := weight("features", 0, cellSize/2, 32, channels, cellSide, cellSide)
	return frontend.Named(func(pictures frontend.Value) (scores, cells frontend.Value) {
		scores = pictures.Conv(features, 1, frontend.Window{Strides: []int{cellSide}}).Relu().Mean(1).Reshape(-1)
		cells = pictures.Reshape(-1, channels, grid, cellSide, grid, cellSide).Permute(0, 2, 4, 1, 3, 5)
		return scores, cells.Reshape(-1, channels, cellSide, cellSide)
	}, "pictures", "scores", "cells")
}

// newClassifier returns a model that gives each object a score for each class.
func newClassifier() frontend.Model {
	stem := weight("stem", -1, math.Sqrt(channels*9), 32, channels, 3, 3)
	body := weight("body", -1, math.Sqrt(32*9), 64, 32, 3, 3)
	head := weight("head", -1, math.Sqrt(64), 64, classes)
	halving := frontend.Window{Strides: []int{2}, Pads: []int{1}}
	return frontend.Named(func(objects frontend.Value) frontend.Value {
		return objects.Conv(stem, 1, halving).Relu().Conv(body, 1, halving).Relu().Mean(2, 3).MatMul(head)
	}, "objects", "logits")
}

// newPictures returns a batch of dark pictures, in which about a quarter of the cells are bright.
func newPictures(batch int, seed uint64) *tensor.Tensor {
	const side = grid * cellSide
	random := rand.New(rand.NewPCG(2, seed))
	brightness := make([]float32, batch*grid*grid)
	for i := range brightness {
		if brightness[i] = 0.1; random.IntN(4) == 0 {
			brightness[i] = 1
		}
	}
	pixels := make([]float32, batch*channels*side*side)
	for i := range pixels {
		picture, row, column := i/(channels*side*side), i/side%side/cellSide, i%side/cellSide
		pixels[i] = brightness[(picture*grid+row)*grid+column] * random.Float32()
	}
	pictures, _ := tensor.Of(pixels, batch, channels, side, side)
	return pictures
}
