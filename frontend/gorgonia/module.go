package gorgonia

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

type (
	value = frontend.Value
	dim   = frontend.Dim
)

// A module is a graph as plain data. It keeps nothing of Gorgonia's, so the graph may change later.
type module struct {
	steps       []*step // the inputs, and then each step after those that it reads
	inputs      int
	outputs     []int
	outputNames []string
}

// A step is one node.
type step struct {
	form
	shape   []size
	numbers map[string][]size // the op's integer and boolean parameters
	data    []*tensor.Tensor  // a weight's value, or an op's state
}

// A form is what no batch size may change of a step.
type form struct {
	label    string // for messages; Gorgonia's default names hold sizes, so it is not compared
	kind     string // the op's key in the table, or empty for an input or a weight
	operands []int
	dtype    tensor.DType
	epsilon  float64
}

// A size is perBatch*batch + offset.
type size struct{ perBatch, offset int }

func (s size) at(batch dim) dim { return batch.Mul(s.perBatch).Add(s.offset) }

func (m *module) Signature() frontend.Signature {
	signature := frontend.Signature{Outputs: slices.Clone(m.outputNames)}
	for _, s := range m.steps[:m.inputs] {
		in := frontend.Input{Name: s.label, DType: s.dtype}
		for _, size := range s.shape {
			axis := frontend.Axis{Size: size.offset}
			if size.perBatch != 0 {
				axis = frontend.Axis{Dynamic: true, Name: "batch", Scale: size.perBatch, Offset: size.offset}
			}
			in.Shape = append(in.Shape, axis)
		}
		signature.Inputs = append(signature.Inputs, in)
	}
	return signature
}

// StaticAxisFix is the fix in an error about a static axis.
func (*module) StaticAxisFix(string, int) string {
	return "use gorgonia.ImportDynamic, with a function that sizes that axis from its argument"
}

// batchAxis returns an axis of an input that follows the batch.
func (m *module) batchAxis() (input, axis int, found bool) {
	for input, s := range m.steps[:m.inputs] {
		if axis := slices.IndexFunc(s.shape, func(s size) bool { return s.perBatch > 0 }); axis >= 0 {
			return input, axis, true
		}
	}
	return 0, 0, false
}

func (m *module) Trace(inputs []value) (outputs []value) {
	var batch dim
	if input, axis, found := m.batchAxis(); found {
		size := m.steps[input].shape[axis]
		batch = inputs[input].Size(axis).Sub(size.offset).Div(size.perBatch)
	}
	nodes := make([]*node, len(m.steps))
	for i, s := range m.steps {
		n := &node{step: s, batch: batch}
		for _, operand := range s.operands {
			n.from = append(n.from, nodes[operand])
		}
		if nodes[i] = n; i < m.inputs {
			n.result = inputs[i]
			continue
		}
		n.result = frontend.Scope("node "+s.label, func() []value { return []value{n.translate()} })[0]
	}
	for _, i := range m.outputs {
		outputs = append(outputs, nodes[i].result)
	}
	return outputs
}

// A node is a step during one trace, and is what an op's function is given.
type node struct {
	*step
	batch  dim
	from   []*node
	result value
}

func (n *node) translate() value {
	declared := n.resolve(n.shape)
	if n.kind == "" {
		return frontend.Weight(n.label, n.data[0]).Expand(declared)
	}
	// Gorgonia drops and keeps axes of size 1 by rules of its own, so its shape has the last word on them.
	y := operators[n.kind].build(n)
	if !slices.Equal(withoutOnes(y.Shape()), withoutOnes(declared)) {
		frontend.Failf("the result is %v, but Gorgonia declares the shape %v", y, declared)
	}
	return y.Reshape(declared).Cast(n.dtype)
}

var one = frontend.DimOf(1)

func withoutOnes(shape []dim) []dim {
	return slices.DeleteFunc(slices.Clone(shape), func(d dim) bool { return d == one })
}

func (n *node) resolve(sizes []size) []dim {
	dims := make([]dim, len(sizes))
	for i, s := range sizes {
		dims[i] = s.at(n.batch)
	}
	return dims
}

func (n *node) in(i int) value { return n.from[i].result }

// dim returns a parameter that may follow the batch.
func (n *node) dim(name string) dim { return n.numbers[name][0].at(n.batch) }

// ints returns the elements of parameters that must not follow the batch.
func (n *node) ints(names ...string) (ints []int) {
	for _, name := range names {
		for _, s := range n.numbers[name] {
			if s.perBatch != 0 {
				frontend.Failf("the parameter %s changes with the batch", name)
			}
			ints = append(ints, s.offset)
		}
	}
	return ints
}

func (n *node) int(name string) int { return n.ints(name)[0] }

func (n *node) flag(name string) bool { return n.int(name) != 0 }
