package schedule

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// This file puts lazy values in memory.

func (s *scheduler) newBuffer(role plan.Role, dtype tensor.DType, count sym.Expr) *plan.Buffer {
	b := &plan.Buffer{ID: len(s.plan.Buffers), Role: role, DType: dtype, Count: count}
	s.plan.Buffers = append(s.plan.Buffers, b)
	return b
}

func (s *scheduler) external(t ir.Type) plan.Operand {
	return plan.Whole(s.newBuffer(plan.External, t.DType, t.Count()), t.Shape)
}

// allocate returns a temporary whose axes lie in memory in the given order.
func (s *scheduler) allocate(dtype tensor.DType, shape []sym.Expr, order []int) plan.Operand {
	view := plan.Dense(plan.Permuted(shape, order)).Permute(plan.Inverse(order))
	return plan.Operand{Buffer: s.newBuffer(plan.Temporary, dtype, sym.Product(shape)), Shape: shape, View: view}
}

// write emits the step that computes v into an operand whose axes lie in the given order.
func (s *scheduler) write(v lazy, to plan.Operand, order []int) {
	v = v.permute(order)
	s.emit(&plan.Step{Op: plan.Map, Origin: v.origin, Shape: v.shape, Epilogue: v.program(),
		Output: plan.Operand{Buffer: to.Buffer, Shape: v.shape, View: to.Permute(order)}})
}

// copy stores v in a buffer of its own.
func (s *scheduler) copy(v lazy, order []int) plan.Operand {
	o := s.allocate(v.DType, v.shape, order)
	s.write(v, o, order)
	return o
}

// store returns v in memory, dense in the given order of axes, copying it only if it is not yet.
func (s *scheduler) store(v lazy, order []int) plan.Operand {
	candidates := s.copies[v.term]
	if o, ok := v.stored(); ok {
		candidates = append(candidates, o)
	}
	for _, o := range candidates {
		if slices.Equal(o.Shape, v.shape) && o.Permute(order).IsDense(plan.Permuted(o.Shape, order)) {
			return o
		}
	}
	o := s.copy(v, order)
	s.copies[v.term] = append(s.copies[v.term], o)
	return o
}

// dense returns v in memory, in row-major order.
func (s *scheduler) dense(v lazy) plan.Operand {
	o := s.store(v, ir.Axes(len(v.shape)))
	o.Strides = plan.Dense(o.Shape).Strides
	return o
}

// strided returns v in memory, in any layout.
func (s *scheduler) strided(v lazy) plan.Operand {
	if o, ok := v.stored(); ok {
		return o
	}
	return withoutRepeats(v, func(v lazy) plan.Operand { return s.store(v, v.memoryOrder()) })
}

// withoutRepeats stores v once along the axes on which it repeats.
func withoutRepeats(v lazy, store func(lazy) plan.Operand) plan.Operand {
	distinct := v
	distinct.shape = slices.Clone(v.shape)
	for axis, size := range v.shape {
		if v.repeatsAlong([]int{axis}) {
			distinct.shape[axis] = size.Min(sym.One)
		}
	}
	o := store(distinct)
	o.Shape, o.View = v.shape, o.Expand(distinct.shape, v.shape)
	return o
}

// repeatable returns v in a form whose elements are cheap to read many times.
func (s *scheduler) repeatable(v lazy) lazy {
	if v.trivial() {
		return v
	}
	return loadOf(s.strided(v))
}

// storeNarrow is for a v that is about to cost a store. If v widens what has just been rounded to
// 16 bits, it stores that instead, at half the size.
func (s *scheduler) storeNarrow(v lazy) lazy {
	if v.Kind != plan.Apply || v.Op != ir.Cast || !ir.IsNarrow(v.operands[0].DType) || v.trivial() {
		return v
	}
	narrow := loadOf(s.strided(lazy{v.operands[0], v.shape, v.origin}))
	v.term = &term{Instr: v.Instr, operands: []*term{narrow.term}}
	return v
}

// output gives v a buffer that the caller provides. Outputs are written only in the last segment,
// when their shapes are known.
func (s *scheduler) output(v lazy) plan.Operand {
	o := s.dense(v)
	written := s.writer[o.Buffer] != nil && o.Buffer.Role == plan.Temporary
	if !written || o.Offset != sym.Zero || o.Buffer.Count != sym.Product(o.Shape) {
		o = s.copy(loadOf(o), ir.Axes(len(o.Shape)))
	}
	o.Buffer.Role = plan.External
	return o
}
