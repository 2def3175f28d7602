package pt2

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
)

// A complexTensor is a real part and an imaginary one, of one shape. Trident has no complex type,
// but rotary positions, spectrograms and state-space kernels pass through one between real tensors.
type complexTensor [2]frontend.Value

// A complexVariable is a complex tensor that has a name. Its views are views of its parts.
type complexVariable [2]*variable

// partTypes holds the type of the parts of PyTorch's complex types.
var partTypes = map[scalarType]scalarType{9: 6, 10: 7, 11: 8}

func (z complexTensor) variable() complexVariable {
	return complexVariable{{value: z[0]}, {value: z[1]}}
}

func (z complexVariable) read() complexTensor { return complexTensor{z[0].read(), z[1].read()} }

func isComplex(operand any) bool {
	switch x := operand.(type) {
	case complexVariable, complex128:
		return true
	case []any:
		return slices.ContainsFunc(x, isComplex)
	}
	return false
}

// withComplexForm extends an operator to complex operands and results.
func withComplexForm(op, form operator) operator {
	return func(c *call) any {
		switch {
		case !c.givesComplex() && !c.takesComplex():
			return op(c)
		case form != nil:
			return form(c)
		}
		return c.onEachPart(op)
	}
}

func (c *call) takesComplex() bool {
	return slices.ContainsFunc(c.node.Inputs, func(input namedArgument) bool { return isComplex(c.resolve(input.Arg)) })
}

// refuseComplex stops an operator that has met a complex tensor, and has no form for one.
func refuseComplex() {
	frontend.Failf("it does not support complex tensors: compute with their .real and .imag, or with torch.view_as_real of them")
}

func (c *call) givesComplex() bool { return partTypes[c.resultMeta().DType] != 0 }

// onEachPart runs an operator twice, with a part in the place of each operand.
func (c *call) onEachPart(op operator) any {
	var parts [2][]any
	for i := range parts {
		c.inParts, c.part = true, &i
		parts[i] = spread(op(c))
	}
	if c.part = nil; !c.givesComplex() {
		return asVariable(parts[0][0]).read()
	}
	results := make([]any, len(parts[0]))
	for i := range results {
		results[i] = complexVariable{asVariable(parts[0][i]), asVariable(parts[1][i])}
		if re, isNew := parts[0][i].(frontend.Value); isNew {
			results[i] = complexTensor{re, parts[1][i].(frontend.Value)}
		}
	}
	return results
}

// asVariable takes any form in which an operator gives a real tensor.
func asVariable(result any) *variable {
	switch r := result.(type) {
	case view:
		return r.variable()
	case frontend.Value:
		return &variable{value: r}
	}
	return as[*variable](result, "a tensor")
}

// elementOperands names the operands that hold elements, rather than sizes, positions or masks.
var elementOperands = []string{"self", "other", "tensors", "src", "values", "value", "fill_value", "s", "prepend", "append"}

// partOf returns the real part of an operand for 0, and the imaginary one for 1.
func partOf(operand any, name string, part int) any {
	switch x := operand.(type) {
	case complexVariable:
		return x[part]
	case complex128:
		return [2]float64{real(x), imag(x)}[part]
	case []any:
		return mapSlice(x, func(item any) any { return partOf(item, name, part) })
	}
	switch v, isTensor := operand.(*variable); {
	case operand == nil || !slices.Contains(elementOperands, name) || !isTensor && part == 0:
		return operand
	case !isTensor:
		return 0.0
	case part == 0:
		return &variable{value: v.read()} // a complex result is no view of a real operand
	default:
		return &variable{value: frontend.Full(v.value.DType(), 0, v.value.Shape())}
	}
}

// complexAt returns any operand as a complex tensor, in the precision of the result.
func (c *call) complexAt(position int) complexTensor {
	parts := c.ownParts(c.at(position))
	if len(parts) == 1 {
		return fromReal(parts[0])
	}
	return complexTensor(parts)
}

// ownParts returns the one part of a real operand or the two of a complex one, in the precision of the result.
func (c *call) ownParts(operand any) []frontend.Value {
	c.inParts = true
	parts := []frontend.Value{asTensor(partOf(operand, "", 0), c.resultType())}
	if isComplex(operand) {
		parts = append(parts, asTensor(partOf(operand, "", 1), c.resultType()))
	}
	return parts
}

// writeComplex gives an in-place operator's result to its first operand, which it returns.
func (c *call) writeComplex(z complexTensor) complexVariable {
	target := as[complexVariable](c.at(0), "a complex tensor")
	for i, part := range target {
		part.write(z[i].Cast(part.value.DType()))
	}
	return target
}

// asPairs describes a stored complex tensor as a real one with a last axis of two.
func (t tensorMeta) asPairs() tensorMeta {
	doubled := func(s symInt) symInt { return symInt{Int: 2 * s.Int} }
	return tensorMeta{
		DType: partTypes[t.DType], Offset: doubled(t.Offset),
		Sizes: append(t.Sizes[:len(t.Sizes):len(t.Sizes)], symInt{Int: 2}), Strides: append(mapSlice(t.Strides, doubled), symInt{Int: 1}),
	}
}
