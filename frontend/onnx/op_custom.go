package onnx

import (
	"github.com/trident-compiler/trident/frontend/custom"
)

// applyCustom hands a node to the operator that the user registered under its name.
func applyCustom(n *node) []value {
	attributes := map[string]any{}
	for _, declared := range n.Attributes {
		a := n.attribute(declared.Name)
		n.refuse(a.Tensor != nil || a.Graph != nil, "a tensor or graph attribute of a custom operator")
		switch {
		case a.Floats != nil:
			attributes[declared.Name] = a.Floats
		case a.Strings != nil:
			attributes[declared.Name] = a.Strings
		default:
			attributes[declared.Name] = a.Ints
		}
	}
	inputs := n.from(0)
	for len(inputs) > 0 && inputs[len(inputs)-1].IsZero() {
		inputs = inputs[:len(inputs)-1]
	}
	return custom.Apply(qualifiedName(n.Node), attributes, inputs...)
}
