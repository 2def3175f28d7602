package ir

import (
	"math"

	"github.com/trident-compiler/trident/tensor"
)

// Identity returns the scalar that a Reduce starts from, and gives for an empty axis.
func Identity(combine Op, dtype tensor.DType) *tensor.Tensor {
	sign := 1
	switch combine {
	case Add:
		return NewScalar(dtype, int64(0)).Data
	case Mul:
		return NewScalar(dtype, int64(1)).Data
	case Max:
		sign = -1
	}
	if dtype.IsFloat() {
		return NewScalar(dtype, math.Inf(sign)).Data
	}
	lowest := int64(0)
	if dtype.IsInteger() && !dtype.IsUnsigned() {
		lowest = -1 << (8*dtype.Size() - 1)
	}
	if combine == Max {
		return NewScalar(dtype, lowest).Data
	}
	return NewScalar(dtype, ^lowest).Data
}
