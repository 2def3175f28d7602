package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/frontend/nn"
)

var complexOperators = map[string]operator{
	"view_as_complex":          viewAsComplex,
	"view_as_real":             viewAsReal,
	"complex":                  func(c *call) any { return newComplex(c.self(), readTensor(c.at(1))) },
	"polar":                    func(c *call) any { return polar(c.self(), readTensor(c.at(1))) },
	"real":                     func(c *call) any { return partOf(c.at(0), "", 0) },
	"imag":                     func(c *call) any { return partOf(c.at(0), "self", 1) },
	"angle":                    func(c *call) any { return c.complexAt(0).angle() },
	"conj _conj conj_physical": conjugate,
}

// complexForms holds what other operators do when an operand is complex. One that only moves or
// adds up elements has nil, and is applied to each part.
var complexForms = map[string]operator{
	"alias detach clone contiguous to _to_copy type_as lift_fresh resolve_conj resolve_neg view reshape _unsafe_view view_as reshape_as " +
		"flatten ravel unflatten squeeze unsqueeze permute transpose swapaxes t mT numpy_T movedim moveaxis expand expand_as broadcast_to " +
		"slice select narrow diagonal unbind split split_with_sizes chunk unfold slice_scatter select_scatter " +
		"copy cat concat stack hstack vstack flip roll repeat tile repeat_interleave pad constant_pad_nd tril triu diag diag_embed fft_fftshift fft_ifftshift " +
		"index index_select gather index_put take take_along_dim scatter_add masked_select where masked_fill neg sum mean cumsum diff trace " +
		"zeros new_zeros zeros_like zero empty new_empty empty_like full new_full full_like fill scalar_tensor": nil,

	"ones new_ones ones_like": ofRealPart(filled(int64(1))),
	"eye":                     ofRealPart(eye),
	"sym_size size":           func(c *call) any { return c.complexSelf()[0].Size(c.integer("dim")) },
	"sym_numel numel":         func(c *call) any { return c.complexSelf()[0].Len() },
	"linalg_vector_norm norm": func(c *call) any {
		lengths := c.complexAt(0).length()
		c.part = new(int) // which has the axes
		return c.reduced(lengths, vectorNorm(c.floatOr("ord", c.floatOr("p", 2))))
	},

	"mH":              func(c *call) any { return c.complexAt(0).conjugate().transposed() },
	"abs":             func(c *call) any { return c.complexAt(0).length() },
	"sgn":             func(c *call) any { return c.complexAt(0).direction() },
	"add":             func(c *call) any { return c.complexAt(0).each(frontend.Value.Add, c.complexAt(1)) },
	"sub":             func(c *call) any { return c.complexAt(0).each(frontend.Value.Sub, c.complexAt(1)) },
	"rsub":            func(c *call) any { return c.complexAt(1).each(frontend.Value.Sub, c.complexAt(0)) },
	"div true_divide": func(c *call) any { return c.complexAt(0).over(c.complexAt(1)) },
	"reciprocal":      func(c *call) any { return c.complexAt(0).reciprocal() },
	"exp":             func(c *call) any { return c.complexAt(0).exp() },
	"log":             func(c *call) any { return c.complexAt(0).log() },
	"sqrt":            func(c *call) any { return c.complexAt(0).raised(fromReal(frontend.Full(c.resultType(), 0.5))) },
	"pow":             func(c *call) any { return c.complexAt(0).raised(c.complexAt(1)) },
	"square":          func(c *call) any { return c.complexAt(0).times(c.complexAt(0)) },

	"mul": func(c *call) any {
		return c.multiplied([]any{c.at(0), c.at(1)}, func(x ...frontend.Value) frontend.Value { return x[0].Mul(x[1]) })
	},
	"matmul mm bmm mv dot": func(c *call) any { return c.multiplied([]any{c.at(0), c.at(1)}, matrixProduct) },
	"addmm baddbmm": func(c *call) any {
		return c.multiplied([]any{c.at(1), c.at(2)}, matrixProduct).each(frontend.Value.Add, c.complexAt(0))
	},
	"outer": func(c *call) any {
		return c.multiplied([]any{c.at(0), c.at(1)}, func(x ...frontend.Value) frontend.Value { return x[0].Unsqueeze(1).Mul(x[1]) })
	},
	"linear": complexLinear,
	"einsum": func(c *call) any {
		c.ignore("path")
		return c.multiplied(c.list("tensors"), func(x ...frontend.Value) frontend.Value { return compose.Einsum(c.text("equation", ""), x...) })
	},
}

// multiplied extends a function that is linear in each operand: it adds up its results for each choice of their parts.
func (c *call) multiplied(operands []any, f func(...frontend.Value) frontend.Value) complexTensor {
	const mostOperands = 6
	if len(operands) > mostOperands || !isComplex(operands) {
		frontend.Failf("a complex product takes up to %d operands, one of them complex", mostOperands)
	}
	var sum complexTensor
	var choose func(chosen []frontend.Value, power int) // of i
	choose = func(chosen []frontend.Value, power int) {
		if len(chosen) < len(operands) {
			for i, part := range c.ownParts(operands[len(chosen)]) {
				choose(append(chosen, part), power+i)
			}
			return
		}
		switch total := &sum[power%2]; {
		case total.IsZero(): // the powers 0 and 1 come first
			*total = f(chosen...)
		case power%4 < 2:
			*total = total.Add(f(chosen...))
		default:
			*total = total.Sub(f(chosen...))
		}
	}
	choose(nil, 0)
	return sum
}

func matrixProduct(x ...frontend.Value) frontend.Value { return x[0].MatMul(x[1]) }

func complexLinear(c *call) any {
	y := c.multiplied([]any{c.at(0), c.at(1)}, func(x ...frontend.Value) frontend.Value { return nn.Linear{Weight: x[1]}.Forward(x[0]) })
	if c.has("bias") {
		return y.each(frontend.Value.Add, c.complexAt(2))
	}
	return y
}

// ofRealPart makes the complex form of an operator whose results have no imaginary part.
func ofRealPart(op operator) operator {
	return func(c *call) any {
		c.inParts, c.part = true, new(int)
		x := asVariable(op(c)).read().Cast(c.resultType())
		if c.part = nil; c.givesComplex() {
			return fromReal(x)
		}
		return x
	}
}

func (c *call) complexSelf() complexTensor {
	return as[complexVariable](c.at(0), "a complex tensor").read()
}

func viewAsComplex(c *call) any {
	last := c.self().Rank() - 1
	return complexVariable{c.selected(last, frontend.DimOf(0)).variable(), c.selected(last, frontend.DimOf(1)).variable()}
}

func viewAsReal(c *call) any {
	z := as[complexVariable](c.at(0), "a complex tensor")
	return view{
		base:   z[0],
		derive: func(re frontend.Value) frontend.Value { return complexTensor{re, z[1].read()}.pairs() },
		merge: func(_, pairs frontend.Value) frontend.Value {
			z[1].write(pairs.Index(-1, 1))
			return pairs.Index(-1, 0)
		},
	}
}

func conjugate(c *call) any {
	if isComplex(c.at(0)) {
		return c.complexAt(0).conjugate()
	}
	return c.target()
}

func newComplex(re, im frontend.Value) complexTensor {
	return complexTensor(frontend.Broadcast(re, im))
}

func fromReal(x frontend.Value) complexTensor { return newComplex(x, frontend.Full(x.DType(), 0)) }

func polar(length, angle frontend.Value) complexTensor {
	return complexTensor{length.Mul(angle.Cos()), length.Mul(angle.Sin())}
}

func fromPairs(x frontend.Value) complexTensor { return complexTensor{x.Index(-1, 0), x.Index(-1, 1)} }

func (z complexTensor) pairs() frontend.Value { return frontend.Stack(-1, z[0], z[1]) }

func (z complexTensor) conjugate() complexTensor { return complexTensor{z[0], z[1].Neg()} }

func (z complexTensor) transposed() complexTensor {
	return complexTensor{z[0].Transpose(-1, -2), z[1].Transpose(-1, -2)}
}

func (z complexTensor) squaredLength() frontend.Value { return square(z[0]).Add(square(z[1])) }

func (z complexTensor) length() frontend.Value { return z.squaredLength().Sqrt() }

func (z complexTensor) direction() complexTensor {
	length := frontend.Where(z.length().Equal(0), 1, z.length())
	return z.each(frontend.Value.Div, complexTensor{length, length})
}

func (z complexTensor) angle() frontend.Value { return z[1].Atan2(z[0]) }

func (z complexTensor) each(f binaryFunc, w complexTensor) complexTensor {
	return complexTensor{f(z[0], w[0]), f(z[1], w[1])}
}

func (z complexTensor) times(w complexTensor) complexTensor {
	return complexTensor{z[0].Mul(w[0]).Sub(z[1].Mul(w[1])), z[0].Mul(w[1]).Add(z[1].Mul(w[0]))}
}

func (z complexTensor) over(w complexTensor) complexTensor {
	length := w.squaredLength()
	return z.times(w.conjugate()).each(frontend.Value.Div, complexTensor{length, length})
}

func (z complexTensor) reciprocal() complexTensor {
	return fromReal(frontend.Full(z[0].DType(), 1)).over(z)
}

func (z complexTensor) exp() complexTensor { return polar(z[0].Exp(), z[1]) }

func (z complexTensor) log() complexTensor {
	return complexTensor{z.squaredLength().Log().Mul(0.5), z.angle()}
}

func (z complexTensor) raised(power complexTensor) complexTensor {
	logarithm := z.log()
	// With a finite logarithm of 0, its powers come out as 0, and as 1 for the power 0.
	logarithm[0] = logarithm[0].Max(-math.Sqrt(math.MaxFloat32))
	return logarithm.times(power).exp()
}
