package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/tensor"
)

// A suppression drops each box that overlaps a better one that was kept. A task is one group.
type suppression struct {
	boxes, eligible, limit, out operand
	widen, readLimit            kernel.Func
}

func bindSuppress(c *Compiled, sizes []int64) Bound {
	in := c.source.Inputs
	s := &suppression{
		boxes: bindOperand(in[0], sizes), eligible: bindOperand(in[1], sizes), limit: bindOperand(in[2], sizes),
		out: bindOperand(c.source.Output, sizes),
	}
	s.widen, s.readLimit = c.kernels.Cast(s.boxes.dtype, tensor.Float64), c.kernels.Cast(s.limit.dtype, tensor.Float32)
	return s
}

func (s *suppression) run(m *Machine) {
	m.spread(s, s.boxes.axes[0].size, m.threadsFor(s.boxes.axes.count()*s.boxes.axes[1].size))
}

type box struct{ left, top, right, bottom float64 }

func (b box) area() float64 { return float64(max(b.right-b.left, 0) * max(b.bottom-b.top, 0)) }

// overlap returns the intersection over the union.
func (b box) overlap(c box) float32 {
	shared := box{max(b.left, c.left), max(b.top, c.top), min(b.right, c.right), min(b.bottom, c.bottom)}.area()
	return float32(shared / (b.area() + c.area() - shared))
}

func (s *suppression) work(w *worker) {
	count := s.boxes.axes[1].size
	boxes, limit := space[box](w, 0, count), space[float32](w, 1, 1)
	src := s.limit.run(w.Memory, 0, 1)
	w.call(s.readLimit, kernel.Dense(limit, 0), src, src, 1, 1)
	for group := range w.tasks() {
		src = s.boxes.run(w.Memory, 4*group*count, 4*count)
		w.call(s.widen, kernel.Tile{P: kernel.Dense(boxes, 0).P, Col: 8}, src, src, 1, 4*count)
		keep := elements[uint8](&s.out, w.Memory)[group*count:][:count]
		copy(keep, elements[uint8](&s.eligible, w.Memory)[group*count:])
		for i, best := range boxes {
			for j := i + 1; j < count && keep[i] != 0; j++ {
				if keep[j] != 0 && best.overlap(boxes[j]) > limit[0] {
					keep[j] = 0
				}
			}
		}
	}
}
