// Package gorgonia imports Gorgonia's expression graphs, for any of the entry points, and converts
// the tensors of gorgonia.org/tensor.
//
// An imported model computes what Gorgonia's tape machine does. It holds a copy of the weights as
// they were at the import. docs/go-ecosystem.md lists the ops.
package gorgonia

import (
	"errors"
	"fmt"

	gg "gorgonia.org/gorgonia"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/dense"
	"github.com/trident-compiler/trident/tensor"
)

// A Graph is an expression graph, and the part of it that is the model.
type Graph struct {
	ExprGraph *gg.ExprGraph
	// Inputs are by default the variables that have no value, oldest first. Any other variable is a weight.
	Inputs gg.Nodes
	// Outputs are by default the results that nothing uses, oldest first. Give them to leave out a
	// cost and its gradients.
	Outputs gg.Nodes
	// EvalMode is like Gorgonia's option of that name: BatchNorm uses its running statistics, and
	// Dropout does nothing. Without it, either op is refused while it is in training mode.
	EvalMode bool
}

// Import returns a model for the shapes that the graph has.
//
// It returns a [diag.UnsupportedError] that lists every op which it cannot translate.
//
// [diag.UnsupportedError]: https://pkg.go.dev/github.com/trident-compiler/trident/diag#UnsupportedError
func Import(g Graph) (_ frontend.Module, err error) {
	defer dense.Contain(&err)
	m, err := read(g)
	if err != nil {
		return nil, err
	}
	return m, nil
}

// ImportDynamic returns a model with one dynamic size, named "batch". A Gorgonia graph has fixed
// shapes, so build is called for the sizes 5 and 7, which show how each size in the graph follows
// from the batch, and for 11, which must confirm it. Every call must give the same ops and weights.
func ImportDynamic(build func(batch int) (Graph, error)) (_ frontend.Module, err error) {
	defer dense.Contain(&err)
	if build == nil {
		return nil, errors.New("the builder is nil")
	}
	var samples [len(sampleSizes)]*module
	for i, batch := range sampleSizes {
		g, err := build(batch)
		if err != nil {
			return nil, fmt.Errorf("building the graph for a batch of %d: %w", batch, err)
		}
		if samples[i], err = read(g); err != nil {
			return nil, err
		}
	}
	return generalize(samples)
}

// FromTensor returns a dense tensor's elements. It shares their memory if they lie there in
// row-major order, and copies those of a transposed, strided or column-major tensor. Go's int
// becomes int64.
func FromTensor(t gt.Tensor) (*tensor.Tensor, error) { return dense.From(t) }

// ToTensor returns a dense tensor that shares t's memory. It copies a tensor that is on a GPU, and
// one of 16-bit floats, which Gorgonia lacks, to float32.
func ToTensor(t *tensor.Tensor) (*gt.Dense, error) { return dense.To(t) }
