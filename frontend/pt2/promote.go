package pt2

import (
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// inCommonType applies PyTorch's type promotion, for the operators whose result does not tell the type.
// Among operands of one category, a tensor with axes decides before one without, and that before a scalar.
func inCommonType(a, b any) (x, y frontend.Value) {
	if standing(a) < standing(b) {
		y, x = inCommonType(b, a)
		return x, y
	}
	dtype, other := typeOf(a), typeOf(b)
	switch {
	case standing(a) == standing(b):
		dtype = promote(dtype, other)
	case category(other) > category(dtype) && other.IsFloat() && standing(b) == 0:
		dtype = tensor.Float32
	case category(other) > category(dtype):
		dtype = other
	case standing(b) == 0 && dtype.IsInteger():
		dtype = tensor.Int64 // a scalar that the tensor's type cannot hold must not wrap around
	}
	return asTensor(a, dtype), asTensor(b, dtype)
}

func standing(operand any) int {
	if v, isTensor := operand.(*variable); isTensor {
		return 1 + min(v.value.Rank(), 1)
	}
	return 0
}

func category(dtype tensor.DType) int {
	switch {
	case dtype.IsFloat():
		return 2
	case dtype.IsInteger():
		return 1
	}
	return 0
}

// promote is torch.promote_types.
func promote(a, b tensor.DType) tensor.DType {
	switch {
	case category(a) < category(b) || category(a) == category(b) && a.Size() < b.Size():
		return b
	case a == b || category(a) > category(b) || a.Size() > b.Size():
		return a
	case a.IsFloat():
		return tensor.Float32
	}
	return tensor.Int16 // of int8 and uint8, the only other pair of one size that PyTorch promotes
}
