package pt2

import (
	"github.com/trident-compiler/trident/frontend"
)

// A complexTensor is a real part and an imaginary one, of one shape. Trident has no complex type,
// but rotary positions and spectrograms pass through one between real tensors. It cannot be written to.
type complexTensor [2]frontend.Value

// partTypes holds the type of the parts of PyTorch's complex types.
var partTypes = map[scalarType]scalarType{9: 6, 10: 7, 11: 8}

var complexOperators = map[string]operator{
	"view_as_complex": func(c *call) any { return fromPairs(c.self()) },
	"view_as_real":    func(c *call) any { return c.complexAt(0).pairs() },
	"complex":         func(c *call) any { return newComplex(c.self(), readTensor(c.at(1))) },
	"polar":           func(c *call) any { return polar(c.self(), readTensor(c.at(1))) },
	"real":            func(c *call) any { return c.complexAt(0)[0] },
	"imag":            func(c *call) any { return c.complexAt(0)[1] },
	"angle":           func(c *call) any { return c.complexAt(0)[1].Atan2(c.complexAt(0)[0]) },
	"conj _conj":      conjugate,
}

// complexForms holds what other operators do when an operand is complex. One that only moves or
// adds up the elements of one tensor has nil, and is applied to each part.
var complexForms = map[string]operator{
	"alias detach clone contiguous to _to_copy type_as lift_fresh resolve_conj view reshape _unsafe_view flatten unflatten " +
		"squeeze unsqueeze permute transpose expand slice select narrow index index_select flip roll repeat neg sum mean": nil,

	"abs": func(c *call) any { return c.complexAt(0).squaredLength().Sqrt() },
	"add": func(c *call) any { return c.complexAt(0).each(frontend.Value.Add, c.complexAt(1)) },
	"sub": func(c *call) any { return c.complexAt(0).each(frontend.Value.Sub, c.complexAt(1)) },
	"mul": func(c *call) any { return c.complexAt(0).times(c.complexAt(1)) },
	"div": func(c *call) any {
		divisor := c.complexAt(1)
		length := divisor.squaredLength()
		return c.complexAt(0).times(divisor.conjugate()).each(frontend.Value.Div, complexTensor{length, length})
	},
}

// withComplexForm extends an operator to complex operands and results.
func withComplexForm(op, form operator) operator {
	return func(c *call) any {
		switch {
		case !c.isComplex():
			return op(c)
		case form != nil:
			return form(c)
		}
		return c.onEachPart(op)
	}
}

func (c *call) isComplex() bool {
	for _, input := range c.node.Inputs {
		if _, isComplex := c.values[input.Arg.name()].(complexTensor); isComplex {
			return true
		}
	}
	return c.givesComplex()
}

func (c *call) givesComplex() bool {
	return partTypes[c.resultMeta().DType] != 0
}

// onEachPart runs an operator twice, with a part in the place of its first operand.
func (c *call) onEachPart(op operator) any {
	whole, name := c.complexAt(0), c.node.Inputs[0].Arg.name()
	defer func(original any) { c.values[name] = original }(c.values[name])
	var result complexTensor
	for i, part := range whole {
		c.values[name] = &variable{value: part}
		result[i] = spread(copying(op)(c))[0].(frontend.Value)
	}
	if !c.givesComplex() {
		return result[0]
	}
	return result
}

// complexAt returns any operand as a complex tensor, in the precision of the result.
func (c *call) complexAt(position int) complexTensor {
	c.inParts = true
	dtype := c.resultType()
	if z, isComplex := c.at(position).(complexTensor); isComplex {
		return complexTensor{z[0].Cast(dtype), z[1].Cast(dtype)}
	}
	return newComplex(c.promoted(position), frontend.Full(dtype, 0))
}

func newComplex(re, im frontend.Value) complexTensor {
	return complexTensor(frontend.Broadcast(re, im))
}

func polar(length, angle frontend.Value) complexTensor {
	return complexTensor{length.Mul(angle.Cos()), length.Mul(angle.Sin())}
}

func fromPairs(x frontend.Value) complexTensor { return complexTensor{x.Index(-1, 0), x.Index(-1, 1)} }

func (z complexTensor) pairs() frontend.Value { return frontend.Stack(-1, z[0], z[1]) }

func (z complexTensor) conjugate() complexTensor { return complexTensor{z[0], z[1].Neg()} }

func (z complexTensor) squaredLength() frontend.Value { return square(z[0]).Add(square(z[1])) }

func (z complexTensor) each(f binaryFunc, w complexTensor) complexTensor {
	return complexTensor{f(z[0], w[0]), f(z[1], w[1])}
}

func (z complexTensor) times(w complexTensor) complexTensor {
	return complexTensor{z[0].Mul(w[0]).Sub(z[1].Mul(w[1])), z[0].Mul(w[1]).Add(z[1].Mul(w[0]))}
}

func conjugate(c *call) any {
	if z, isComplex := c.at(0).(complexTensor); isComplex {
		return z.conjugate()
	}
	return c.target()
}

// asPairs describes a stored complex tensor as a real one with a last axis of two.
func (t tensorMeta) asPairs() tensorMeta {
	doubled := func(s symInt) symInt { return symInt{Int: 2 * s.Int} }
	return tensorMeta{
		DType: partTypes[t.DType], Offset: doubled(t.Offset),
		Sizes: append(t.Sizes[:len(t.Sizes):len(t.Sizes)], symInt{Int: 2}), Strides: append(mapSlice(t.Strides, doubled), symInt{Int: 1}),
	}
}
