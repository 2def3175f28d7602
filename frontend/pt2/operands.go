package pt2

import (
	"fmt"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

// These methods give an operator its operands, by their names in ATen's schema. The file leaves
// out those that have their defaults.

func describe(operand any) string {
	switch x := operand.(type) {
	case nil:
		return "None"
	case *variable:
		return x.value.String()
	case []any:
		return "a list"
	case varyingFloat:
		return "a float that changes between calls"
	case complexVariable:
		return "a complex tensor"
	case *graph:
		return "a graph"
	}
	return fmt.Sprintf("%v", operand)
}

// at returns an operand by position.
func (c *call) at(position int) any {
	if position >= len(c.node.Inputs) {
		frontend.Failf("operand %d is missing", position)
	}
	c.used[position] = true
	input := c.node.Inputs[position]
	if c.part != nil {
		return partOf(c.resolve(input.Arg), input.Name, *c.part)
	}
	return c.resolve(input.Arg)
}

// from returns the operands from a position on.
func (c *call) from(position int) (operands []any) {
	for i := position; i < len(c.node.Inputs); i++ {
		operands = append(operands, c.at(i))
	}
	return operands
}

// arg returns the operand with one of the names, or nil.
func (c *call) arg(names ...string) any {
	for _, name := range names {
		for i, input := range c.node.Inputs {
			if input.Name == name {
				return c.at(i)
			}
		}
	}
	return nil
}

// argOr returns an operand, or its default.
func (c *call) argOr(name string, fallback any) any {
	if operand := c.arg(name); operand != nil {
		return operand
	}
	return fallback
}

func (c *call) has(name string) bool { return c.arg(name) != nil }

// ignore marks operands as having no bearing on the result.
func (c *call) ignore(names ...string) {
	for _, name := range names {
		c.arg(name)
	}
}

func as[T any](operand any, what string) T {
	typed, ok := operand.(T)
	if !ok && isComplex(operand) {
		refuseComplex()
	} else if !ok {
		frontend.Failf("%s was expected, not %s", what, describe(operand))
	}
	return typed
}

func readTensor(operand any) frontend.Value { return as[*variable](operand, "a tensor").read() }

// target returns the first operand, which in-place operators write to and views refer to.
func (c *call) target() *variable { return as[*variable](c.at(0), "a tensor") }

// self returns the first operand.
func (c *call) self() frontend.Value { return c.target().read() }

// selfMeta returns what PyTorch recorded of the first operand.
func (c *call) selfMeta() tensorMeta {
	c.target()
	return c.graph.Tensors[c.node.Inputs[0].Arg.name()]
}

// resultMeta returns what PyTorch recorded of the first result.
func (c *call) resultMeta() tensorMeta {
	return c.graph.Tensors[c.firstOutput()]
}

func (c *call) resultType() tensor.DType { return c.typeAt(0) }

// workingType is the type in which PyTorch does arithmetic toward the result: never a 16-bit float.
func (c *call) workingType() tensor.DType {
	if dtype := c.resultType(); !dtype.IsFloat() || dtype == tensor.Float64 {
		return dtype
	}
	return tensor.Float32
}

// promoted returns the operand at a position, a tensor or a scalar, in the result's type.
func (c *call) promoted(position int) frontend.Value { return asTensor(c.at(position), c.resultType()) }

// working returns the operand at a position, a tensor or a scalar, in the working type.
func (c *call) working(position int) frontend.Value { return asTensor(c.at(position), c.workingType()) }

// number returns an optional scalar in the working type.
func (c *call) number(name string, fallback float64) frontend.Value {
	return asTensor(c.argOr(name, fallback), c.workingType())
}

func (c *call) tensor(names ...string) frontend.Value { return readTensor(c.arg(names...)) }

// optional returns a tensor in the given type, or the zero Value.
func (c *call) optional(name string, dtype tensor.DType) frontend.Value {
	if !c.has(name) {
		return frontend.Value{}
	}
	return c.tensor(name).Cast(dtype)
}

func (c *call) tensors(name string) []frontend.Value { return mapSlice(c.list(name), readTensor) }

// list returns a list, which is empty if it is absent. One item may stand for a list of it.
func (c *call) list(names ...string) []any { return spread(c.arg(names...)) }

func (c *call) size(names ...string) frontend.Dim { return asDim(c.arg(names...)) }

func (c *call) sizeOr(name string, fallback int64) frontend.Dim {
	return asDim(c.argOr(name, fallback))
}

func (c *call) sizes(names ...string) []frontend.Dim { return mapSlice(c.list(names...), asDim) }

func asInt(operand any) int {
	n, static := asDim(operand).Static()
	if !static {
		frontend.Failf("a fixed integer was expected, not %s", describe(operand))
	}
	return n
}

func (c *call) integer(name string) int { return asInt(c.arg(name)) }

func (c *call) integerOr(name string, fallback int64) int { return asInt(c.argOr(name, fallback)) }

func (c *call) integers(names ...string) []int { return mapSlice(c.list(names...), asInt) }

func asFixedFloat(operand any) float64 {
	switch x := operand.(type) {
	case float64:
		return x
	case varyingFloat:
		if data, static := x.value.Static(); static {
			values, _ := tensor.Data[float64](data)
			return values[0]
		}
	}
	return float64(asInt(operand))
}

func (c *call) floatOr(name string, fallback float64) float64 {
	return asFixedFloat(c.argOr(name, fallback))
}

func (c *call) flag(name string, fallback bool) bool { return asInt(c.argOr(name, fallback)) != 0 }

func (c *call) text(name, fallback string) string {
	return as[string](c.argOr(name, fallback), "a string")
}

// axis returns the operand dim, as an axis of the first operand.
func (c *call) axis(fallback int64) int {
	return compose.Position(c.integerOr("dim", fallback), c.self().Rank())
}

// option returns the entry of a table that a string operand names.
func option[T any](c *call, name, fallback string, table map[string]T) T {
	chosen, known := table[c.text(name, fallback)]
	if !known {
		frontend.Failf("%s=%q is not supported", name, c.text(name, fallback))
	}
	return chosen
}
