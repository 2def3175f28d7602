package step

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

type wide interface{ float64 | int64 | uint64 }

// A sequence is a step that works along each row of a dense matrix, in the widest type of its kind.
type sequence[T wide] struct {
	in, out       operand
	rows, length  int
	widen, narrow kernel.Func
	each          func(s *sequence[T], w *worker, row int, values []T)
}

func newSequence[T wide](c *Compiled, sizes []int64, dtype tensor.DType, each func(*sequence[T], *worker, int, []T)) Bound {
	s := &sequence[T]{in: bindOperand(c.source.Inputs[0], sizes), out: bindOperand(c.source.Output, sizes), each: each}
	s.length = s.in.last(0).size
	s.rows = s.in.axes.count() / s.length
	s.widen, s.narrow = c.kernels.Cast(s.in.dtype, dtype), c.kernels.Cast(dtype, s.out.dtype)
	return s
}

func (s *sequence[T]) run(m *Machine) { m.spread(s, s.rows, m.threadsFor(32*s.rows*s.length)) }

func (s *sequence[T]) work(w *worker) {
	values := space[T](w, 0, s.length)
	for row := range w.tasks() {
		src := s.in.run(w.Memory, row*s.length, s.length)
		w.call(s.widen, kernel.Dense(values, 0), src, src, 1, s.length)
		s.each(s, w, row, values)
	}
}

func bindScan(c *Compiled, sizes []int64) Bound {
	product := c.source.Combine == ir.Mul
	if c.source.Inputs[0].Buffer.DType.IsFloat() {
		return newSequence(c, sizes, tensor.Float64, scanner[float64](product))
	}
	return newSequence(c, sizes, tensor.Int64, scanner[int64](product))
}

func scanner[T wide](product bool) func(*sequence[T], *worker, int, []T) {
	return func(s *sequence[T], w *worker, row int, values []T) {
		for i := 1; i < len(values); i++ {
			if product {
				values[i] *= values[i-1]
			} else {
				values[i] += values[i-1]
			}
		}
		src := kernel.Dense(values, 0)
		w.call(s.narrow, s.out.run(w.Memory, row*s.length, s.length), src, src, 1, s.length)
	}
}

func bindArgSort(c *Compiled, sizes []int64) Bound {
	switch dtype := c.source.Inputs[0].Buffer.DType; {
	case dtype.IsFloat():
		return newSequence(c, sizes, tensor.Float64, sorter[float64](c.source.Descending))
	case dtype == tensor.Uint64:
		return newSequence(c, sizes, tensor.Uint64, sorter[uint64](c.source.Descending))
	}
	return newSequence(c, sizes, tensor.Int64, sorter[int64](c.source.Descending))
}

func sorter[T wide](descending bool) func(*sequence[T], *worker, int, []T) {
	return func(s *sequence[T], w *worker, row int, values []T) {
		order, wanted := space[int64](w, 1, s.length), s.out.last(0).size
		for i := range order {
			order[i] = int64(i)
		}
		slices.SortFunc(order, func(i, j int64) int {
			a, b := values[i], values[j]
			// NaN counts as the largest here, and as the smallest in package cmp.
			if hasNaN := a != a || b != b; hasNaN != descending {
				a, b = b, a
			}
			return cmp.Or(cmp.Compare(a, b), cmp.Compare(i, j))
		})
		copy(elements[int64](&s.out, w.Memory)[row*wanted:], order[:wanted])
	}
}
