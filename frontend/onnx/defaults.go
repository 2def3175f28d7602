package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
)

// An input that is also an initializer has a default. It is a weight unless a caller asks for it.

// Given makes inputs of some that have defaults, in the order of the file. The entry points do that
// by themselves for one that is named in a range, and for all when a call has a tensor for each.
func Given(names ...string) Option {
	return func(m *module) error {
		for _, name := range names {
			if !slices.ContainsFunc(m.declared, func(in onnxproto.Input) bool { return in.Name == name }) {
				return &diag.ShapeError{Kind: diag.BadRequest, Input: name, Axis: -1,
					Problem: fmt.Sprintf("the model has no input %q", name), Fix: fmt.Sprintf("use one of its inputs that have defaults: %q", m.Defaults())}
			}
		}
		if m.past != nil && len(names) > 0 {
			return errors.New("an input with a default cannot be added once the past is kept\n  fix: put onnx.Given before onnx.KeepPast")
		}
		before, graph, model := m.signature.Inputs, *m.model.Graph, *m.model
		position := func(name string) int {
			return slices.IndexFunc(before, func(in frontend.Input) bool { return in.Name == name })
		}
		graph.Inputs = slices.DeleteFunc(slices.Clone(m.declared), func(in onnxproto.Input) bool { return position(in.Name) < 0 && !slices.Contains(names, in.Name) })
		graph.Initializers = slices.DeleteFunc(slices.Clone(graph.Initializers), func(t *onnxproto.Tensor) bool { return slices.Contains(names, t.Name) })
		signature, err := signatureOf(&graph)
		var freed []freedAxis
		for i, in := range signature.Inputs {
			if old := position(in.Name); old >= 0 {
				signature.Inputs[i] = before[old]
			}
			for _, f := range m.freed {
				if f.input == position(in.Name) {
					freed = append(freed, freedAxis{i, f.axis, f.size})
				}
			}
		}
		model.Graph = &graph
		m.model, m.signature, m.freed = &model, signature, freed
		return err
	}
}

// Defaults lists the inputs that take their defaults.
func (m *module) Defaults() (names []string) {
	for _, in := range m.declared {
		if !slices.ContainsFunc(m.signature.Inputs, func(given frontend.Input) bool { return given.Name == in.Name }) {
			names = append(names, in.Name)
		}
	}
	return names
}

// Given returns a copy of m with the option of that name.
func (m *module) Given(names ...string) (frontend.Module, error) {
	widened := *m
	return &widened, Given(names...)(&widened)
}
