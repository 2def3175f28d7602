package reference

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func move(n *ir.Node, args []*tensor.Tensor, shape, sizes []int) *tensor.Tensor {
	x := args[0]
	from, start := x.Shape(), 0
	dense := rowMajor(from)
	strides := slices.Clone(dense)
	switch n.Op {
	case ir.Reshape:
		return must(x.Reshape(shape...))
	case ir.Concat:
		return concat(args, n.Axis(), shape)
	case ir.Pad:
		return pad(x, args[1], n.Axis(), sizes[0], shape)
	case ir.Transpose:
		for i, axis := range n.Axes {
			strides[i] = dense[axis]
		}
	case ir.Expand:
		for axis, size := range from {
			if size == 1 {
				strides[axis] = 0
			}
		}
	case ir.Slice:
		start = sizes[0] * dense[n.Axis()]
		strides[n.Axis()] *= sizes[1]
	case ir.Windows:
		strides[n.Axis()] *= sizes[0]
		strides = append(strides, sizes[1]*dense[n.Axis()])
	}
	out := must(tensor.New(x.DType(), shape...))
	each(shape, strides, func(i, offset int) { copyElement(out, i, x, start+offset) })
	return out
}

func copyElement(dst *tensor.Tensor, i int, src *tensor.Tensor, j int) {
	size := dst.DType().Size()
	copy(dst.Bytes()[i*size:(i+1)*size], src.Bytes()[j*size:(j+1)*size])
}

func concat(parts []*tensor.Tensor, axis int, shape []int) *tensor.Tensor {
	out := must(tensor.New(parts[0].DType(), shape...))
	rest, outer := out.Bytes(), product(shape[:axis])
	for row := range outer {
		for _, p := range parts {
			size := len(p.Bytes()) / outer
			rest = rest[copy(rest, p.Bytes()[row*size:(row+1)*size]):]
		}
	}
	return out
}

// split returns the position along an axis of element i, and those before and after that axis.
func split(i int, shape []int, axis int) (outer, along, inner, innerCount int) {
	innerCount = product(shape[axis+1:])
	return i / innerCount / shape[axis], i / innerCount % shape[axis], i % innerCount, innerCount
}

// moved returns where element i of shape lies when its axis has another length and it is at position there.
func moved(i int, shape []int, axis, length, position int) int {
	outer, _, inner, innerCount := split(i, shape, axis)
	return (outer*length+position)*innerCount + inner
}

func pad(x, filler *tensor.Tensor, axis, before int, shape []int) *tensor.Tensor {
	out := must(tensor.New(x.DType(), shape...))
	for i := range out.Len() {
		_, along, _, _ := split(i, shape, axis)
		if along -= before; along >= 0 && along < x.Size(axis) {
			copyElement(out, i, x, moved(i, shape, axis, x.Size(axis), along))
		} else {
			copyElement(out, i, filler, 0)
		}
	}
	return out
}

func gatherElements(x, index *tensor.Tensor, axis int) *tensor.Tensor {
	shape := index.Shape()
	out := must(tensor.New(x.DType(), shape...))
	for i, position := range ints(index) {
		copyElement(out, i, x, moved(i, shape, axis, x.Size(axis), int(position)))
	}
	return out
}

// special evaluates the elementwise ops that have no Go form in the op table.
func special(n *ir.Node, args []*tensor.Tensor, sizes []int) *tensor.Tensor {
	x := args[0]
	switch n.Op {
	case ir.Cast:
		return must(x.Convert(n.DType))
	case ir.Bitcast:
		return must(tensor.FromBytes(n.DType, x.Bytes(), x.Shape()...))
	case ir.Saturate:
		values := slices.Clone(floats(x))
		least, most := ir.ByteRange(n.DType)
		for i, v := range values {
			values[i] = max(least, min(most, math.RoundToEven(v)))
		}
		return narrow(values, n.DType, x.Shape())
	case ir.CheckIndex:
		indices, size := slices.Clone(ints(x)), int64(sizes[0])
		for i, index := range indices {
			if index < -size || index >= size {
				panic(failure{&diag.IndexError{Node: n.Origin, Index: index, Size: size}})
			}
			indices[i] = (index + size) % size
		}
		return narrow(indices, n.DType, x.Shape())
	}
	out := must(tensor.New(n.DType, x.Shape()...))
	for i, condition := range ints(x) {
		copyElement(out, i, args[2-condition], i)
	}
	return out
}
