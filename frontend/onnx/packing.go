package onnx

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// A packing holds any number of tensors of one rank, with any sizes, in two. It is how a sequence
// goes through a branch or a loop that decides its length during the run.
type packing struct {
	kind
	elements value // of all the tensors, end to end
	table    value // int64: a row for each tensor, with the position of its first element and then its sizes
}

// A kind is what the tensors of a sequence have in common. The zero kind is that of no tensors.
type kind struct {
	dtype tensor.DType
	sizes []int // -1 where they differ, or are dynamic
}

func kindOf(dtype tensor.DType, shape []dim) kind {
	k := kind{dtype, make([]int, len(shape))}
	for axis, size := range shape {
		var static bool
		if k.sizes[axis], static = size.Static(); !static {
			k.sizes[axis] = -1
		}
	}
	return k
}

func (k kind) with(other kind) kind {
	if k.dtype == 0 {
		return other
	}
	if other.dtype != 0 && (other.dtype != k.dtype || len(other.sizes) != len(k.sizes)) {
		frontend.Failf("the tensors of a sequence whose length is found during the run must have one type and rank")
	}
	k.sizes = slices.Clone(k.sizes)
	for axis, size := range other.sizes {
		if size != k.sizes[axis] {
			k.sizes[axis] = -1
		}
	}
	return k
}

func (s sequence) isPacked() bool { return !s.packed.table.IsZero() }

// stacks returns what is not packed, as tensors along the first axis of each.
func (s sequence) stacks() (stacks []value) {
	if !s.head.IsZero() {
		stacks = append(stacks, s.head)
	}
	for _, x := range s.items {
		stacks = append(stacks, x.Unsqueeze(0))
	}
	return stacks
}

// isUniform reports whether the tensors are known to have one shape.
func (s sequence) isUniform() bool { return !s.isPacked() && haveOneShape(s.stacks()) }

func haveOneShape(stacks []value) bool {
	return !slices.ContainsFunc(stacks, func(x value) bool { return !slices.Equal(x.Shape()[1:], stacks[0].Shape()[1:]) })
}

func (s sequence) kind() kind {
	k := s.packed.kind
	for _, x := range s.stacks() {
		k = k.with(kindOf(x.DType(), x.Shape()[1:]))
	}
	return k
}

func (s sequence) repacked() packing { return s.packedAs(s.kind()) }

func (s sequence) packedAs(k kind) packing {
	if !s.earlier.IsZero() {
		trace.Fail(mustCarry{})
	}
	p := s.packed
	if p.kind = k; !s.isPacked() {
		p.elements, p.table = frontend.Full(cmp.Or(k.dtype, tensor.Float32), 0, 0), frontend.Full(tensor.Int64, 0, 0, 1+len(k.sizes))
	}
	elements, tables, end := []value{p.elements}, []value{p.table}, p.elements.Len()
	for _, x := range s.stacks() {
		starts := frontend.Range(0, x.Size(0), 1).Mul(compose.Product(x.Shape()[1:])).Add(end)
		tables = append(tables, frontend.Cat(1, starts.Unsqueeze(1), vectorOfSizes(x.Shape()[1:]).Expand(x.Size(0), -1)))
		elements, end = append(elements, x.Flatten(0, -1)), end.Add(x.Len())
	}
	return packing{k, frontend.Cat(0, elements...), frontend.Cat(0, tables...)}
}

func measured(size value) dim { return size.Measure(0, math.MaxInt) }

// shapeIn returns the sizes in a row of the table.
func (p packing) shapeIn(row value) []dim {
	shape := dimsOf(p.sizes...)
	for axis, size := range p.sizes {
		if size < 0 {
			shape[axis] = measured(row.Index(0, 1+axis))
		}
	}
	return shape
}

func (p packing) at(position value) value {
	row := p.table.Take(0, position)
	shape := p.shapeIn(row)
	return p.elements.Narrow(0, measured(row.Index(0, 0)), compose.Product(shape)).Reshape(shape)
}

// common returns the elements, and the shape that all the tensors must have but for one axis, or -1.
func (p packing) common(except int) (value, []dim) {
	elements, least, most := p.elements, p.table.MinOf(0), p.table.MaxOf(0)
	shape := p.shapeIn(most)
	for axis, size := range p.sizes {
		if size < 0 && axis != except {
			elements = elements.RequireAtLeast(measured(least.Index(0, 1+axis)), shape[axis], fmt.Sprintf("the tensors to have one size along axis %d", axis))
		}
	}
	return elements, shape
}

func (p packing) stacked() value {
	elements, shape := p.common(-1)
	return elements.Reshape(p.table.Size(0), shape)
}

func (p packing) joined(axis int) value {
	axis = compose.Position(axis, len(p.sizes))
	elements, shape := p.common(axis)
	lengths := p.table.Index(1, 1+axis)
	shape[axis] = measured(lengths.Sum(0))
	outer, inner := compose.Product(shape[:axis]), compose.Product(shape[axis+1:])
	if outer != dimOne {
		elements = elements.Reshape(outer.Mul(shape[axis]), inner).Take(0, packedRows(outer, shape[axis], lengths))
	}
	return elements.Reshape(shape)
}

// packedRows returns, for [outer, total] rows whose second axis is cut into parts, where each row
// lies once the parts are end to end.
func packedRows(outer, total dim, lengths value) value {
	ends := lengths.CumSum(0)
	part := frontend.Full(tensor.Int64, 0, total.Add(1)).PutAt(frontend.MergeAdd, scalar[int64](1), ends).CumSum(0).Narrow(0, 0, total)
	starts := ends.Sub(lengths).Take(0, part)
	return frontend.Range(0, outer, 1).Unsqueeze(1).Mul(lengths.Take(0, part)).Add(starts.Mul(outer.Sub(1))).Add(frontend.Range(0, total, 1))
}

// packParts cuts an axis into parts whose number is dynamic.
func packParts(x value, axis int, lengths value) packing {
	shape, total := x.Shape(), x.Size(axis)
	outer, inner := compose.Product(shape[:axis]), compose.Product(shape[axis+1:])
	x = x.RequireEqual(measured(lengths.Abs().Sum(0)), total, "the parts to add up to the size of the axis")
	if outer != dimOne {
		x = x.Reshape(outer.Mul(total), inner).PutAt(frontend.MergeReplace, x.Reshape(outer, total, inner), packedRows(outer, total, lengths))
	}
	columns := []value{lengths.CumSum(0).Sub(lengths).Mul(outer.Mul(inner))}
	for _, size := range shape {
		columns = append(columns, size.Value().Expand(lengths.Len()))
	}
	k := kindOf(x.DType(), shape)
	k.sizes[axis], columns[1+axis] = -1, lengths
	return packing{k, x.Flatten(0, -1), frontend.Stack(1, columns...)}
}
