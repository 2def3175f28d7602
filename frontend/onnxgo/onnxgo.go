// Package onnxgo makes Trident a back end of onnx-go (github.com/owulveryck/onnx-go). A program
// changes one line:
//
//	backend := onnxgo.NewGraph() // was gorgonnx.NewGraph()
//
// The operators are those of package frontend/onnx. onnx-go's decoder drops a model's opset and
// symbolic dims, and refuses subgraphs, float16 and external data, so a new program should use
// that package directly.
package onnxgo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	onnxgo "github.com/owulveryck/onnx-go"
	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/dense"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Graph is an onnx-go ComputationBackend, which holds one model. Like onnx-go's own, it is not
// safe for concurrent use. Make one with [NewGraph].
type Graph struct {
	builder
	opset  int
	target target.Target

	lazy    *jit.Lazy // nil until the first Run, and after the inputs or outputs become other nodes
	inputs  []*node
	outputs []string
	last    []*tensor.Tensor // the inputs of the last Run that succeeded
	results map[string]*tensor.Tensor
}

// builder is an alias so that the embedded field is not exported.
type builder = graph.DirectedWeightedBuilder

// An Option changes how a Graph runs its model.
type Option func(*Graph)

// WithTarget sets the device, the precision and every other compile setting.
func WithTarget(t target.Target) Option { return func(g *Graph) { g.target = t } }

// WithOpset states the model's opset, which onnx-go does not pass on. Without it, the opset is 12,
// as in onnx-go's own back end, unless a node has a form that only another opset allows. It matters
// chiefly to a Softmax, LogSoftmax or Hardmax that is not along the last axis.
func WithOpset(version int) Option { return func(g *Graph) { g.opset = version } }

// NewGraph returns a back end to give to onnx-go's NewModel.
func NewGraph(options ...Option) *Graph {
	g := &Graph{}
	g.builder = &recorder{WeightedDirectedGraph: simple.NewWeightedDirectedGraph(0, -1), owner: g}
	for _, option := range options {
		if option != nil {
			option(g)
		}
	}
	return g
}

var errNoModel = errors.New("the graph holds no model\n  fix: make it with NewGraph, give it to onnx-go's NewModel, and call UnmarshalBinary")

func (g *Graph) recorded() (*recorder, error) {
	g = cmp.Or(g, &Graph{})
	if r, ok := g.builder.(*recorder); ok && len(r.operations) > 0 {
		return r, nil
	}
	return nil, errNoModel
}

// ApplyOperation records an operation. onnx-go's decoder calls it.
func (g *Graph) ApplyOperation(op onnxgo.Operation, outputs ...graph.Node) error {
	g = cmp.Or(g, &Graph{})
	r, ok := g.builder.(*recorder)
	if !ok {
		return errNoModel
	}
	return r.apply(op, outputs)
}

// Module returns the model for jit, aot or export. Its inputs take any shape, and its outputs are
// the declared results that no operation reads.
func (g *Graph) Module() (frontend.Module, error) {
	r, err := g.recorded()
	if err != nil {
		return nil, err
	}
	module, _, err := g.module(r, r.sinks())
	return module, err
}

func (g *Graph) module(r *recorder, outputs []string) (frontend.Module, []*node, error) {
	inputs, weights := r.leaves()
	data, err := encode(g.opset, inputs, weights, r.operations, outputs)
	if err != nil {
		return nil, nil, err
	}
	module, err := onnx.Parse(data)
	return module, inputs, err
}

// Run computes the outputs for the tensors that were set. It compiles as package jit does: on the
// first call, and once more when an axis is seen to change. An operator that Trident lacks gives
// onnx-go's ErrNotImplemented.
func (g *Graph) Run() error {
	r, err := g.recorded()
	if err != nil {
		return err
	}
	g.results, g.last = nil, nil
	if g.outputs == nil {
		g.outputs = r.sinks()
	}
	if err := g.prepare(r); err != nil {
		return err
	}
	inputs := make([]*tensor.Tensor, len(g.inputs))
	for i, n := range g.inputs {
		if inputs[i], err = dense.From(n.tensor); err != nil {
			return fmt.Errorf("input %q: %w", n.name, err)
		}
	}
	return g.compute(inputs)
}

func (g *Graph) prepare(r *recorder) error {
	if g.lazy != nil {
		return nil
	}
	module, inputs, err := g.module(r, g.outputs)
	if unsupported, ok := errors.AsType[*diag.UnsupportedError](err); ok {
		return &onnxgo.ErrNotImplemented{Operator: strings.Join(unsupported.Operators, ", "), Message: err.Error()}
	} else if err != nil {
		return err
	}
	g.lazy, g.inputs = jit.Compile(module, jit.WithTarget(g.target)), inputs
	return nil
}

func (g *Graph) compute(inputs []*tensor.Tensor) error {
	outputs, err := g.lazy.Run(context.Background(), inputs...)
	if err != nil {
		return err
	}
	g.last, g.results = inputs, map[string]*tensor.Tensor{}
	for i, name := range g.outputs {
		g.results[name] = outputs[i]
	}
	return nil
}

// result returns a value of the last Run. The decoder does not say which values are outputs, so one
// that is also read by an operation becomes an output only when it is first asked for.
func (g *Graph) result(r *recorder, name string) (*tensor.Tensor, error) {
	if t := g.results[name]; t != nil {
		return t, nil
	}
	if err := g.Close(); err != nil {
		return nil, err
	}
	g.outputs = append(g.outputs, name)
	if err := g.prepare(r); err != nil {
		return nil, err
	}
	err := g.compute(g.last)
	return g.results[name], err
}

// Close releases what was compiled. A later Run compiles again.
func (g *Graph) Close() error {
	g = cmp.Or(g, &Graph{})
	lazy := g.lazy
	if g.lazy = nil; lazy == nil {
		return nil
	}
	return lazy.Close()
}
