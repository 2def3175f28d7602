package program

import (
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/tensor"
)

// InOrder returns the tensors that have the names, which must be all that are given.
func InOrder(names []string, given map[string]*tensor.Tensor) ([]*tensor.Tensor, error) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			return nil, &diag.ShapeError{Kind: diag.WrongInput, Input: name, Axis: -1,
				Problem: fmt.Sprintf("the model has no input %q", name), Fix: "use its names: " + Quoted(names)}
		}
	}
	inputs := make([]*tensor.Tensor, len(names))
	for i, name := range names {
		if inputs[i] = given[name]; inputs[i] == nil {
			return nil, &diag.ShapeError{Kind: diag.WrongInput, Input: name, Axis: -1,
				Problem: fmt.Sprintf("input %q is missing", name), Fix: "give each of " + Quoted(names)}
		}
	}
	return inputs, nil
}

// Alias returns an output's second name, or "". One that is another output's first name is none.
func (p *Program) Alias(output int) string {
	if output >= len(p.Aliases) || slices.Contains(p.Outputs, p.Aliases[output]) {
		return ""
	}
	return p.Aliases[output]
}

// ByName returns a call's results under all of their names.
func (p *Program) ByName(outputs []*tensor.Tensor) map[string]*tensor.Tensor {
	named := map[string]*tensor.Tensor{}
	for i, t := range outputs {
		if named[p.Outputs[i]] = t; p.Alias(i) != "" {
			named[p.Alias(i)] = t
		}
	}
	return named
}
