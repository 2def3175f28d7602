package step

import (
	"math"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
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

// A stencil cuts each axis of a group's boxes into 32 bands. Most pairs of boxes share no band on one
// of them, which takes an instruction or two to see.
type stencil struct{ left, top, across, down float64 }

func stencilOf(boxes []box) stencil {
	all := boxes[0]
	for _, b := range boxes[:min(len(boxes), 64)] { // the outer bands take whatever lies beyond
		all = box{min(all.left, b.left), min(all.top, b.top), max(all.right, b.right), max(all.bottom, b.bottom)}
	}
	return stencil{all.left, all.top, 32 / (all.right - all.left), 32 / (all.bottom - all.top)}
}

func (s stencil) bands(b box) uint64 {
	between := func(low, high float64) uint64 {
		if !(low <= high) { // the box or the stencil is not finite, or is inside out
			return math.MaxUint32
		}
		return 2<<uint(min(max(high, 0), 31)) - 1<<uint(min(max(low, 0), 31))
	}
	return between((b.left-s.left)*s.across, (b.right-s.left)*s.across)<<32 | between((b.top-s.top)*s.down, (b.bottom-s.top)*s.down)
}

func (b box) overlapsAny(own uint64, others []box, bands []uint64, limit float32) bool {
	for i, theirs := range bands {
		if shared := own & theirs; (shared>>32)*(shared&math.MaxUint32) != 0 && others[i].overlap(b) > limit {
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
		stencil, bands := stencilOf(boxes), space[uint64](w, 2, count)[:0]
		if limit[0] < 0 { // even boxes that are apart exceed it
			stencil.across, stencil.down = 0, 0
		}
		for i, b := range boxes {
			if keep[i] = false; !eligible[i] || int64(len(kept)) >= most {
				continue
			}
			if own := stencil.bands(b); !b.overlapsAny(own, kept, bands, limit[0]) {
				keep[i], kept, bands = true, append(kept, b), append(bands, own)
			}
		}
	}
}
