// Package compose holds the operators that several model formats have, written once over frontend.
// Like frontend's own ops, they run inside a trace and stop it on a mistake.
package compose

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

type (
	value = frontend.Value
	dim   = frontend.Dim
)

// Position resolves an axis that may count from the end.
func Position(axis, rank int) int {
	if axis < -rank || axis >= rank {
		frontend.Failf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank
}

// Along shapes v so that, when it is broadcast with x, its first axis lies along an axis of x.
// A scalar stays as it is.
func Along(v frontend.Value, axis int, x frontend.Value) frontend.Value {
	if v.Rank() == 0 {
		return v
	}
	return v.Reshape(v.Shape(), ones(x.Rank()-v.Rank()-Position(axis, x.Rank())))
}

// Positions returns each element's position along an axis, in a shape that broadcasts to x's.
func Positions(x frontend.Value, axis int) frontend.Value { return Along(count(x.Size(axis)), axis, x) }

// Widen returns a 16-bit float as float32, so that a composition of ops rounds only once.
func Widen(x frontend.Value) frontend.Value {
	if x.DType().IsFloat() && x.DType().Size() == 2 {
		return x.Cast(tensor.Float32)
	}
	return x
}

// Product multiplies sizes.
func Product(sizes []frontend.Dim) frontend.Dim {
	total := frontend.DimOf(1)
	for _, size := range sizes {
		total = total.Mul(size)
	}
	return total
}

func nodeOf(v value) *ir.Node { return trace.Value(v).Node() }

func valueOf(n *ir.Node) value { return value(trace.Finish(n)) }

// workingType is the type in which elements of x are interpolated.
func workingType(x value) tensor.DType {
	if x.DType() == tensor.Float64 {
		return tensor.Float64
	}
	return tensor.Float32
}

func count(n frontend.Size) value { return frontend.Range(0, n, 1) }

func ones(n int) []int { return slices.Repeat([]int{1}, max(n, 0)) }
