package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// A suppression keeps each box that overlaps none of the better ones that it has kept. A task is one group.
type suppression struct {
	in               []operand // boxes, eligible, limit, and perhaps the most to keep
	out              operand
	widen, readLimit kernel.Func
}

func bindSuppress(c *Compiled, sizes []int64) Bound {
	s := &suppression{out: bindOperand(c.source.Output, sizes)}
	for _, o := range c.source.Inputs {
		s.in = append(s.in, bindOperand(o, sizes))
	}
	s.widen, s.readLimit = c.kernels.Cast(s.in[0].dtype, tensor.Float64), c.kernels.Cast(s.in[2].dtype, tensor.Float32)
	return s
}

func (s *suppression) run(m *Machine) {
	m.spread(s, s.out.axes[0].size, m.threadsFor(s.out.axes.count()*s.out.axes[1].size))
}

type box struct{ left, top, right, bottom float64 }

func (b box) area() float64 { return float64(max(b.right-b.left, 0) * max(b.bottom-b.top, 0)) }

// overlap returns the intersection over the union.
func (b box) overlap(c box) float32 {
	shared := box{max(b.left, c.left), max(b.top, c.top), min(b.right, c.right), min(b.bottom, c.bottom)}.area()
	return float32(shared / (b.area() + c.area() - shared))
}

func (b box) overlapsAny(others []box, limit float32) bool {
	for i := range others {
		c := &others[i]
		// Most pairs are apart. One test of all four sides is predictable, where four tests are not.
		gaps := number.Truth(c.right <= b.left) | number.Truth(b.right <= c.left) | number.Truth(c.bottom <= b.top) | number.Truth(b.bottom <= c.top)
		if (gaps == 0 || limit < 0) && c.overlap(b) > limit {
			return true
		}
	}
	return false
}

func (s *suppression) work(w *worker) {
	count := s.out.axes[1].size
	boxes, limit, most := space[box](w, 0, count), space[float32](w, 1, 1), int64(count)
	src := s.in[2].run(w.Memory, 0, 1)
	w.call(s.readLimit, kernel.Dense(limit, 0), src, src, 1, 1)
	if len(s.in) > 3 {
		most = elements[int64](&s.in[3], w.Memory)[0]
	}
	for group := range w.tasks() {
		src = s.in[0].run(w.Memory, 4*group*count, 4*count)
		w.call(s.widen, kernel.Tile{P: kernel.Dense(boxes, 0).P, Col: 8}, src, src, 1, 4*count)
		keep, eligible, kept := elements[bool](&s.out, w.Memory)[group*count:], elements[bool](&s.in[1], w.Memory)[group*count:], boxes[:0]
		for i, b := range boxes {
			if keep[i] = eligible[i] && int64(len(kept)) < most && !b.overlapsAny(kept, limit[0]); keep[i] {
				kept = append(kept, b)
			}
		}
	}
}
