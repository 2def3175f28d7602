package pt2

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/custom"
)

// applyCustom hands a node to the operator that the user registered under its name. Its tensors are
// the inputs, a size that varies is an int64 scalar among them, and the rest are attributes.
func applyCustom(c *call) any {
	var inputs []frontend.Value
	attributes := map[string]any{}
	for i, input := range c.node.Inputs {
		var constants []any
		for _, operand := range spread(c.at(i)) {
			switch x := operand.(type) {
			case nil:
			case *variable:
				inputs = append(inputs, x.read())
			case float64, string, bool:
				constants = append(constants, x)
			default:
				if n, static := asDim(x).Static(); static {
					constants = append(constants, n)
				} else {
					inputs = append(inputs, asDim(x).Value())
				}
			}
		}
		attributes[input.Name] = constants
	}
	return mapSlice(custom.Apply(operatorName(c.node.Target), attributes, inputs...), func(v frontend.Value) any { return v })
}
