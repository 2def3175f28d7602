package onnx

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/tensor"
)

var constantOperators = table{
	"BitCast":         one(bitCast),
	"Cast":            one(cast).noting("no strings or types under 8 bits"),
	"CastLike":        one(castLike),
	"Constant":        one(constant),
	"ConstantOfShape": one(constantOfShape),
	"EyeLike":         one(eyeLike),
	"Identity":        one(identity),
	"Range":           one(arange),
}

func identity(n *node) value { return n.optional(0) }

func bitCast(n *node) value { return n.in(0).Bitcast(n.dtype("to", 0)) }

func cast(n *node) value {
	if to := onnxproto.ElementType(n.int("to", 0)); isFloat8(to) {
		return n.toFloat8(n.widened(0), to)
	}
	return n.widened(0).Cast(n.dtype("to", 0))
}

func castLike(n *node) value {
	if to := n.scope.float8s[n.in(1)]; to != 0 {
		return n.toFloat8(n.widened(0), to)
	}
	return n.widened(0).Cast(n.in(1).DType())
}

// asFloat returns x in a type for arithmetic with fractions, of at least 32 bits.
func asFloat(x value) value {
	if !x.DType().IsFloat() {
		return x.Cast(tensor.Float64)
	}
	return compose.Widen(x)
}

func asDoubles(t *tensor.Tensor) []float64 { return elements[float64](t, tensor.Float64) }

func constant(n *node) value {
	for _, name := range []string{"value", "sparse_value"} {
		if t := n.attribute(name).Tensor; t != nil {
			return n.scope.constant(t, "")
		}
	}
	switch {
	case n.has("value_int"):
		return scalar(int64(n.int("value_int", 0)))
	case n.has("value_float"):
		return scalar(float32(n.float("value_float", 0)))
	case n.has("value_ints"):
		return vector(n.attribute("value_ints").Ints)
	case !n.has("value_floats"):
		frontend.Failf("only constants that hold numbers are supported")
	}
	return vector(n.attribute("value_floats").Floats)
}

func constantOfShape(n *node) value {
	filler := scalar[float32](0)
	if t := n.attribute("value").Tensor; t != nil {
		filler = constantOf(t, "").Reshape()
	}
	return filler.Expand(n.in(0).Dims())
}

func eyeLike(n *node) value {
	x := n.in(0)
	rows, columns := frontend.Range(0, x.Size(0), 1), frontend.Range(0, x.Size(1), 1)
	return rows.Unsqueeze(1).Add(n.int("k", 0)).Equal(columns).Cast(n.dtype("dtype", x.DType()))
}

func arange(n *node) value {
	dtype := n.in(0).DType()
	if !dtype.IsFloat() {
		return frontend.Range(n.size(0), n.size(1), n.size(2)).Cast(dtype)
	}
	operand := func(i int) value { return compose.Widen(n.in(i)).Reshape() }
	return compose.FloatRange(operand(0), operand(1), operand(2)).Cast(dtype)
}
