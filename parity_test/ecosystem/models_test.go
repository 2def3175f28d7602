package ecosystem

import (
	"errors"
	"fmt"
	"math"

	gg "gorgonia.org/gorgonia"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/frontend/gorgonia"
	"github.com/trident-compiler/trident/tensor"
)

type node = *gg.Node

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A model is Gorgonia code over an input of the shape [batch, row...].
type model struct {
	name    string
	row     []int
	forward func(x node) node
}

var models = []model{
	{"class token", []int{tokens, width}, classToken},
	{"mlp", []int{784}, mlp},
	{"convnet", []int{3, 28, 28}, convnet},
	{"attention", []int{32, 128}, attention},
}

func (m model) build(batch int) (gorgonia.Graph, error) {
	g := gg.NewGraph()
	x := gg.NewTensor(g, gg.Float32, len(m.row)+1, gg.WithShape(append([]int{batch}, m.row...)...), gg.WithName("x"))
	return gorgonia.Graph{ExprGraph: g, Inputs: gg.Nodes{x}, Outputs: gg.Nodes{m.forward(x)}, EvalMode: true}, nil
}

// random returns seeded numbers, scaled for a sum of fanIn products.
func random(seed uint64, fanIn int, shape ...int) *tensor.Tensor {
	t := must(tensor.Random(seed, tensor.Float32, shape...))
	values := must(tensor.Data[float32](t))
	for i := range values {
		values[i] /= float32(math.Sqrt(float64(fanIn)))
	}
	return t
}

func weight(x node, seed uint64, fanIn int, shape ...int) node {
	value := must(gorgonia.ToTensor(random(seed, fanIn, shape...)))
	return gg.NewTensor(x.Graph(), gg.Float32, len(shape), gg.WithShape(shape...), gg.WithValue(value), gg.WithName(fmt.Sprint("w", seed)))
}

func reshape(x node, shape ...int) node { return gg.Must(gg.Reshape(x, shape)) }

// linear uses two seeds.
func linear(x node, seed uint64, out int) node {
	in := x.Shape()[1]
	return gg.Must(gg.BroadcastAdd(gg.Must(gg.Mul(x, weight(x, seed, in, in, out))), weight(x, seed+1, in, 1, out), nil, []byte{0}))
}

const tokens, width = 20, 96

func classToken(x node) node {
	batch := x.Shape()[0]
	token, _, err := gg.Broadcast(weight(x, 1, 1, 1, 1, width), x, gg.NewBroadcastPattern([]byte{0}, nil))
	rows := reshape(gg.Must(gg.Concat(1, must(token, err), x)), batch*(tokens+1), width)
	return reshape(linear(rows, 2, 3*width), batch, tokens+1, 3, 12, width/12)
}

func mlp(x node) node {
	x = gg.Must(gg.Dropout(gg.Must(gg.Rectify(linear(x, 1, 512))), 0.2))
	return gg.Must(gg.SoftMax(linear(gg.Must(gg.Tanh(linear(x, 3, 256))), 5, 10)))
}

func convnet(x node) node {
	for layer, channels := range []int{16, 32} {
		seed, in := uint64(10*layer), x.Shape()[1]
		x = gg.Must(gg.Conv2d(x, weight(x, seed, 9*in, channels, in, 3, 3), gt.Shape{3, 3}, []int{1, 1}, []int{1, 1}, []int{1, 1}))
		y, _, _, op, err := gg.BatchNorm(x, weight(x, seed+1, 1, 1, channels, 1, 1), weight(x, seed+2, 1, 1, channels, 1, 1), 0.9, 1e-5)
		mean, spread := must(gorgonia.ToTensor(random(seed+3, 9, channels))), must(gorgonia.ToTensor(random(seed+4, 9, channels)))
		x = gg.Must(gg.Rectify(must(y, errors.Join(err, op.SetStats(mean, must(gt.Exp(spread)))))))
		x = gg.Must(gg.MaxPool2D(x, gt.Shape{2, 2}, []int{0, 0}, []int{2, 2}))
	}
	return linear(reshape(x, x.Shape()[0], 32*7*7), 20, 10)
}

func attention(x node) node {
	const heads = 4
	batch, length, size := x.Shape()[0], x.Shape()[1], x.Shape()[2]/heads
	rows := reshape(x, batch*length, heads*size)
	project := func(seed uint64) node {
		return reshape(gg.Must(gg.Transpose(reshape(linear(rows, seed, heads*size), batch, length, heads, size), 0, 2, 1, 3)), batch*heads, length, size)
	}
	scores := gg.Must(gg.BatchedMatMul(project(1), gg.Must(gg.Transpose(project(3), 0, 2, 1))))
	scores = gg.Must(gg.Mul(scores, gg.NewConstant(float32(1/math.Sqrt(float64(size))))))
	mixed := reshape(gg.Must(gg.BatchedMatMul(gg.Must(gg.SoftMax(scores)), project(5))), batch, heads, length, size)
	mixed = reshape(gg.Must(gg.Transpose(mixed, 0, 2, 1, 3)), batch*length, heads*size)
	return reshape(gg.Must(gg.Add(rows, linear(mixed, 7, heads*size))), batch, length, heads*size)
}
