package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

type (
	value = frontend.Value
	dim   = frontend.Dim
)

// A tracing is what all the scopes of one trace share.
type tracing struct {
	module *module
	refit  *refit // or nil
	// sequences holds lists of tensors, each under a Value that stands for it. So a sequence passes
	// through functions and subgraphs as a tensor does.
	sequences  map[value]sequence
	starts     map[value]filled                        // the pasts and presents that lie in caches
	nibbles    map[value]*onnxproto.Tensor             // initializers of four bits, under their unpacked values
	packed     map[value]func() frontend.PackedWeights // for the matrices that are dequantized from those
	float8s    map[value]onnxproto.ElementType         // the uint8 that hold the bits of such
	nodes      int
	cases      *compose.Cases // nil in a refit, which must visit each node once, and where the past is state
	calls      []string       // the nodes whose functions are being traced
	iterations []value        // of the loops that are being traced
	pooled     bool           // a MaxPool has given its indices
}

func (m *module) trace(inputs []value, r *refit, starts map[value]filled) []value {
	t := &tracing{module: m, refit: r, starts: starts, sequences: map[value]sequence{}, float8s: map[value]onnxproto.ElementType{}}
	t.nibbles, t.packed = map[value]*onnxproto.Tensor{}, map[value]func() frontend.PackedWeights{}
	return (&scope{tracing: t, opsets: m.model.Opsets}).run(m.model.Graph, inputs)
}

func (t *tracing) isSequence(v value) bool {
	_, ok := t.sequences[v]
	return ok
}

// withMembers returns values, and the tensors of those that are sequences.
func (t *tracing) withMembers(values []value) []value {
	all := slices.Clone(values)
	for _, v := range values {
		if s, ok := t.sequences[v]; ok {
			all = append(append(all, s.head, s.packed.elements, s.packed.table), s.items[max(len(s.items)-1, 0):]...)
		}
	}
	return all
}

// A scope holds the values of one graph while it is traced.
type scope struct {
	*tracing
	outer     *scope // for a subgraph, which sees the values around it
	opsets    map[string]int
	arguments map[string]*onnxproto.Attribute // inside a function, the attributes of its call
	depth     int
	values    map[string]value
	lengths   map[value]dim
	lacking   map[string]*node // the outputs that their operators do not give, which is fine until one is used
}

// run traces g in a new scope inside s.
func (s *scope) run(g *onnxproto.Graph, inputs []value) []value {
	if len(inputs) != len(g.Inputs) {
		frontend.Failf("the graph takes %d inputs, but it is given %d", len(g.Inputs), len(inputs))
	}
	if s.depth > onnxproto.MaxNesting {
		frontend.Failf(tooDeep, onnxproto.MaxNesting)
	}
	if s.nodes += 1 + len(g.Nodes); s.nodes > onnxproto.MaxNodes {
		trace.FailForGood(&diag.ModelError{Problem: fmt.Sprintf(tooManyNodes, onnxproto.MaxNodes)})
	}
	inner := &scope{
		tracing: s.tracing, outer: s, opsets: s.opsets, arguments: s.arguments, depth: s.depth + 1,
		values: make(map[string]value, len(g.Nodes)), lengths: map[value]dim{}, lacking: map[string]*node{},
	}
	for i, in := range g.Inputs {
		inner.values[in.Name] = inputs[i]
	}
	for _, t := range g.Initializers {
		inner.values[t.Name] = frontend.Scope(fmt.Sprintf("initializer %q", t.Name), func() []value { return []value{s.initializer(t)} })[0]
	}
	step := func(i int) {
		frontend.Scope(describe(g.Nodes[i]), func() []value { return s.withMembers(inner.apply(g.Nodes[i])) })
	}
	if s.depth == 0 && s.refit == nil && s.starts == nil {
		s.cases = &compose.Cases{
			Steps: len(g.Nodes), Step: step, Results: func() []value { return inner.modelOutputs(g) },
			Save: func() func() { return func() { clear(inner.lengths) } }, // a node only replaces its own values
		}
		return s.cases.Trace()
	}
	for i := range g.Nodes {
		step(i)
	}
	if s.depth == 0 {
		return inner.modelOutputs(g)
	}
	return inner.outputs(g)
}

func (s *scope) modelOutputs(g *onnxproto.Graph) []value {
	outputs := s.outputs(g)
	if i := slices.IndexFunc(outputs, s.isSequence); i >= 0 {
		frontend.Failf("the output %q is a sequence, not a tensor", g.Outputs[i])
	}
	return s.refuseFloat8(g, outputs)
}

func (s *scope) outputs(g *onnxproto.Graph) []value {
	outputs := make([]value, len(g.Outputs))
	for i, name := range g.Outputs {
		if outputs[i] = s.value(name); outputs[i].IsZero() {
			frontend.Failf("the output %q is not supported", name)
		}
	}
	return outputs
}

// value returns the zero Value for an omitted input.
func (s *scope) value(name string) value {
	for ; s != nil && name != ""; s = s.outer {
		if v, ok := s.values[name]; ok {
			return v
		}
		if n := s.lacking[name]; n != nil {
			n.reject("export the model without that output", "output %d, %q, is not supported", slices.Index(n.Outputs, name), name)
		}
	}
	return value{}
}

func (s *scope) apply(proto *onnxproto.Node) (results []value) {
	n := &node{Node: proto, scope: s, opset: cmp.Or(s.opsets[proto.Domain], 1), inputs: make([]value, len(proto.Inputs))}
	n.read = &reading{inputs: make([]bool, len(proto.Inputs))}
	for i, name := range proto.Inputs {
		n.inputs[i] = s.value(name)
	}
	op, function := s.module.resolve(proto)
	if function != nil {
		results = n.call(function)
	} else {
		results = n.build(op)
	}
	for i, name := range proto.Outputs {
		switch {
		case name == "":
		case i >= len(results):
			frontend.Failf("output %d, %q, is not supported", i, name)
		case results[i].IsZero() && function == nil && proto.Op != "Identity":
			s.lacking[name] = n
		default:
			s.values[name] = results[i]
		}
	}
	return results
}

func (n *node) build(op operator) (results []value) {
	n.checkNibbles()
	if op.build == nil {
		trace.Fail(unsupported(qualifiedName(n.Node)))
	}
	if n.checkOpset(); n.scope.refit != nil {
		results = n.scope.refit.build(op, n)
	} else {
		results = op.build(n)
	}
	n.checkAllRead()
	n.followFloat8(results)
	return results
}

// call traces one of the model's own functions in place.
func (n *node) call(f *onnxproto.Function) []value {
	callee := &scope{
		tracing: n.scope.tracing, depth: n.scope.depth,
		opsets: maps.Clone(n.scope.opsets), arguments: map[string]*onnxproto.Attribute{},
	}
	maps.Copy(callee.opsets, f.Opsets)
	for _, a := range f.Defaults {
		callee.arguments[a.Name] = a
	}
	for _, a := range n.Attributes {
		if given := n.scope.substitute(a); given != nil {
			callee.arguments[a.Name] = given
		}
	}
	defer func(outer []string) { n.scope.calls = outer }(n.scope.calls)
	n.scope.calls = append(n.scope.calls, cmp.Or(n.Outputs...))
	omitted := make([]value, max(len(f.Body.Inputs)-len(n.inputs), 0))
	return callee.run(&f.Body, append(n.inputs, omitted...))
}

// substitute returns the attribute that a stands for, which is nil if the function's caller left it out.
func (s *scope) substitute(a *onnxproto.Attribute) *onnxproto.Attribute {
	if a.Ref != "" {
		return s.arguments[a.Ref]
	}
	return a
}

// constantOf returns a tensor of the file, as a weight if it is given a name.
func constantOf(t *onnxproto.Tensor, name string) value {
	if t.Values != nil {
		values, indices := constantOf(t.Values, name), constantOf(t.Indices, "")
		dense := frontend.Full(values.DType(), 0, t.Shape)
		if indices.Rank() == 1 {
			return dense.Flatten(0, -1).PutAt(frontend.MergeReplace, values, indices).Reshape(t.Shape)
		}
		return dense.PutAt(frontend.MergeReplace, values, unstack(indices, -1)...)
	}
	v := frontend.Weight(name, t.Data)
	if v.IsZero() {
		frontend.Failf("a tensor of type %v and rank %d is not supported", t.Element, len(t.Shape))
	}
	return v
}

func scalar[T tensor.Element](x T) value {
	t, _ := tensor.Of([]T{x})
	return frontend.Const(t)
}

func vector[T tensor.Element](elements []T) value {
	t, _ := tensor.Of(elements, len(elements))
	return frontend.Const(t)
}
