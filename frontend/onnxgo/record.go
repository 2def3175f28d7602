package onnxgo

import (
	"fmt"
	"slices"

	onnxgo "github.com/owulveryck/onnx-go"
	"gonum.org/v1/gonum/graph"
	"gonum.org/v1/gonum/graph/simple"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/frontend/internal/dense"
)

// A recorder works out a model from the calls of onnx-go's decoder. That makes a node for each input,
// typed inner value and output, in this order, each with a tensor of zeros; then sets the
// initializers; and then, for each operation, adds edges from its results to its operands and applies it.
type recorder struct {
	*simple.WeightedDirectedGraph
	owner      *Graph
	nodes      []*node
	operands   []string // of the operation whose edges are being added
	operations []operation
	produced   map[string]bool
}

type operation struct {
	onnxgo.Operation
	inputs, outputs []string
}

// A node is a value of the model. Several may have one name, and are then the same value.
type node struct {
	recorder *recorder
	id       int64
	name     string
	declared bool // it is older than every edge
	tensor   gt.Tensor
	writes   int  // by the decoder
	fed      bool // by the program
}

func (r *recorder) NewNode() graph.Node {
	n := &node{recorder: r, id: int64(len(r.nodes)), declared: r.operands == nil && r.operations == nil}
	r.nodes = append(r.nodes, n)
	return n
}

// SetWeightedEdge keeps the operands apart from the graph, which has one edge where an operand is used twice.
func (r *recorder) SetWeightedEdge(e graph.WeightedEdge) {
	if operand, ok := e.To().(*node); ok && e.Weight() == float64(len(r.operands)) {
		r.operands = append(r.operands, operand.name)
	}
	if e.From().ID() != e.To().ID() { // an omitted result and an omitted operand are one node
		r.WeightedDirectedGraph.SetWeightedEdge(e)
	}
}

func (r *recorder) apply(op onnxgo.Operation, outputs []graph.Node) error {
	recorded := operation{Operation: op, inputs: r.operands}
	if r.operands = nil; op.Name == "Constant" {
		recorded.inputs = nil // the decoder makes one up
	}
	if r.produced == nil {
		r.produced = map[string]bool{}
	}
	for _, output := range outputs {
		n, ok := output.(*node)
		if !ok {
			return fmt.Errorf("a result of %s is a node of another graph", op.Name)
		}
		recorded.outputs, r.produced[n.name] = append(recorded.outputs, n.name), n.name != ""
	}
	r.operations = append(r.operations, recorded)
	return nil
}

// leaves returns the values that no operation makes.
func (r *recorder) leaves() (inputs, weights []*node) {
	firstResult := slices.IndexFunc(r.nodes, func(n *node) bool { return r.produced[n.name] })
	isWeight := func(n *node) bool { return !n.fed && (n.writes > 1 || n.writes == 1 && n.id > int64(firstResult)) }
	chosen := map[string]*node{}
	for _, n := range r.nodes {
		if earlier := chosen[n.name]; earlier == nil || n.fed || !earlier.fed && n.writes > 1 {
			chosen[n.name] = n
		}
	}
	for _, n := range r.nodes {
		switch {
		case chosen[n.name] != n || n.tensor == nil || r.produced[n.name]:
		case isWeight(n):
			weights = append(weights, n)
		default:
			inputs = append(inputs, n)
		}
	}
	return inputs, weights
}

// sinks returns the declared results that no operation reads, or else the model's last result.
func (r *recorder) sinks() (names []string) {
	taken := map[string]bool{}
	for _, op := range r.operations {
		for _, name := range op.inputs {
			taken[name] = true
		}
	}
	for _, n := range r.nodes {
		if n.declared && r.produced[n.name] && !taken[n.name] {
			names, taken[n.name] = append(names, n.name), true
		}
	}
	if last := r.operations[len(r.operations)-1].outputs; names == nil && len(last) > 0 {
		return []string{last[0]}
	}
	return names
}

func (n *node) ID() int64           { return n.id }
func (n *node) SetName(name string) { n.name = name }
func (n *node) GetName() string     { return n.name }

func (n *node) SetTensor(t gt.Tensor) error {
	n.tensor = t
	if n.recorder.operations == nil {
		n.writes++
		return nil
	}
	g := n.recorder.owner
	if n.fed = true; slices.Contains(g.inputs, n) {
		return nil
	}
	g.results = nil
	return g.Close() // a weight has become an input
}

// GetTensor returns nil for a result that cannot be computed: onnx-go's interface has no error.
func (n *node) GetTensor() gt.Tensor {
	g := n.recorder.owner
	if g.results == nil || !n.recorder.produced[n.name] {
		return n.tensor
	}
	result, err := g.result(n.recorder, n.name)
	if err != nil {
		return nil
	}
	converted, err := dense.To(result)
	if err != nil {
		return nil
	}
	return converted
}
