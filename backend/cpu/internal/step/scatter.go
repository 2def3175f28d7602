package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
)

// A scatter merges updates in order. A task is one position along the outer axis, since only
// updates within one can collide.
type scatter struct {
	index, updates, out operand
	merge               kernel.Func
	replace             bool
}

func bindScatter(c *Compiled, sizes []int64) Bound {
	in := c.source.Inputs
	s := &scatter{index: bindOperand(in[0], sizes), updates: bindOperand(in[1], sizes), out: bindOperand(c.source.Output, sizes)}
	if s.updates.axes.count() == 0 {
		return nil
	}
	if s.replace = c.source.Combine == ir.Invalid; s.replace {
		s.merge = c.kernels.Move(s.out.dtype.Size())
	} else {
		s.merge = c.kernels.Elementwise(c.source.Combine, s.out.dtype)
	}
	return s
}

func (s *scatter) run(m *Machine) {
	m.spread(s, s.updates.axes[0].size, m.threadsFor(8*s.updates.axes.count()))
}

func (s *scatter) work(w *worker) {
	indices := elements[int64](&s.index, w.Memory)
	count, inner, size := s.updates.axes[1].size, s.updates.axes[2].size, s.out.axes[1].size
	for outer := range w.tasks() {
		for row := outer * count; row < (outer+1)*count; row++ {
			targets := indices[row*inner:][:inner]
			for start, end := 0, 0; start < inner; start = end {
				for end < inner && targets[end] == targets[start] {
					end++
				}
				dst := s.out.run(w.Memory, (outer*size+int(targets[start]))*inner+start, end-start)
				first, src := dst, s.updates.run(w.Memory, row*inner+start, end-start)
				if s.replace {
					first = src
				}
				w.call(s.merge, dst, first, src, 1, end-start)
			}
		}
	}
}
