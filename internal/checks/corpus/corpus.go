// Package corpus holds the models that tests run on every back end: small architectures, a case
// for each kind of kernel, and random graphs.
package corpus

import (
	"math/rand/v2"

	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// A Case is a model with the ranges of its inputs.
type Case struct {
	Name   string
	Model  frontend.Model
	Inputs []Input
}

// An Input is a name, a type, and for each axis an int or a Dim.
type Input struct {
	Name  string
	DType tensor.DType
	Axes  []any
	Below int64 // integers are drawn from 0 up to this
}

// A Dim is a dynamic axis.
type Dim struct {
	Name     string
	Min, Max int
}

// X returns the only input of a model, as float32.
func X(axes ...any) []Input { return []Input{{Name: "x", DType: tensor.Float32, Axes: axes}} }

// Shape returns the input's shape, given the size of each Dim.
func (in Input) Shape(size func(Dim) int) []int {
	shape := make([]int, len(in.Axes))
	for axis, a := range in.Axes {
		if d, dynamic := a.(Dim); dynamic {
			a = size(d)
		}
		shape[axis], _ = a.(int)
	}
	return shape
}

// Sample returns seeded inputs, given the size of each Dim.
func (c Case) Sample(seed uint64, size func(Dim) int) ([]*tensor.Tensor, error) {
	var inputs []*tensor.Tensor
	for i, in := range c.Inputs {
		t, err := tensor.Random(seed+uint64(i)<<32, in.DType, in.Shape(size)...)
		if err != nil {
			return nil, err
		}
		if ids, err := tensor.Data[int64](t); err == nil && in.Below > 0 {
			source := rand.New(rand.NewPCG(seed, uint64(i)))
			for j := range ids {
				ids[j] = source.Int64N(in.Below)
			}
		}
		inputs = append(inputs, t)
	}
	return inputs, nil
}

// Export traces the case over its whole range.
func (c Case) Export() (*export.Program, error) {
	examples, err := c.Sample(0, func(d Dim) int { return d.Max })
	if err != nil {
		return nil, err
	}
	shapes := export.Shapes{}
	for _, in := range c.Inputs {
		shapes[in.Name] = map[int]export.Dim{}
		for axis, a := range in.Axes {
			if d, dynamic := a.(Dim); dynamic {
				shapes[in.Name][axis] = export.NewDim(d.Name, d.Min, d.Max)
			}
		}
	}
	return export.Export(c.Model, examples, shapes)
}

// Trace returns the case's graph and symbols, as Export traces them.
func (c Case) Trace() (*program.Program, error) {
	p, err := c.Export()
	return (*program.Handle)(p).Program(), err
}
