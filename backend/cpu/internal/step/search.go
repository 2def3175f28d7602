package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

type wide interface{ float64 | int64 | uint64 }

// A search finds each value's place in its sorted row. A task is a piece of one row's values.
type search[T wide] struct {
	sorted, values, out operand
	widen               kernel.Func
	orEqual             bool
}

const searchPiece = 4096

func bindSearch(c *Compiled, sizes []int64) Bound {
	switch dtype := c.source.Compute; {
	case dtype.IsFloat():
		return newSearch[float64](c, sizes, tensor.Float64)
	case dtype == tensor.Uint64:
		return newSearch[uint64](c, sizes, dtype)
	}
	return newSearch[int64](c, sizes, tensor.Int64)
}

func newSearch[T wide](c *Compiled, sizes []int64, dtype tensor.DType) Bound {
	s := &c.source
	return &search[T]{bindOperand(s.Inputs[0], sizes), bindOperand(s.Inputs[1], sizes), bindOperand(s.Output, sizes), c.kernels.Cast(s.Compute, dtype), s.Combine == ir.LessEqual}
}

func (s *search[T]) pieces() int { return ceilDiv(s.out.last(0).size, searchPiece) }

func (s *search[T]) run(m *Machine) {
	m.spread(s, s.out.last(1).size*s.pieces(), m.threadsFor(64*s.out.axes.count()))
}

func (s *search[T]) work(w *worker) {
	length, perRow := s.sorted.last(0).size, s.out.last(0).size
	values := space[T](w, 0, searchPiece)
	for task := range w.tasks() {
		row, start := task/s.pieces(), task%s.pieces()*searchPiece
		count := min(searchPiece, perRow-start)
		src := s.values.run(w.Memory, row*perRow+start, count)
		w.call(s.widen, kernel.Dense(values, 0), src, src, 1, count)
		places := elements[int64](&s.out, w.Memory)[row*perRow+start:][:count]
		switch s.sorted.dtype {
		case tensor.Float32:
			place(places, elements[float32](&s.sorted, w.Memory)[row*length:][:length], values, s.orEqual)
		case tensor.Int32:
			if sorted := elements[int32](&s.sorted, w.Memory)[row*length:][:length]; !placeConsecutive(places, sorted, values, s.orEqual) {
				place(places, sorted, values, s.orEqual)
			}
		case tensor.Float64, tensor.Int64, tensor.Uint64:
			place(places, elements[T](&s.sorted, w.Memory)[row*length:][:length], values, s.orEqual)
		default:
			widened, src := space[T](w, 1, length), s.sorted.run(w.Memory, row*length, length)
			w.call(s.widen, kernel.Dense(widened, 0), src, src, 1, length)
			place(places, widened, values, s.orEqual)
		}
	}
}

// place looks first just after the last answer, where the next is if the values ascend.
func place[E float32 | int32 | wide, T wide](places []int64, sorted []E, values []T, orEqual bool) {
	const near = 32
	last := 0
	for i := range places {
		v := values[i]
		before := func(at int) bool {
			e := T(sorted[at])
			return e < v || orEqual && e == v || v != v && (orEqual || e == e)
		}
		first, count := 0, len(sorted)
		if last > 0 && last+near < count && before(last-1) && !before(last+near) {
			for before(last) { // quicker than halving, whose loads wait for one another
				last++
			}
			places[i] = int64(last)
			continue
		}
		for ; count > 1; count -= count / 2 {
			first += count / 2 * int(number.Truth(before(first+count/2-1)))
		}
		last = first + int(number.Truth(count == 1 && before(first)))
		places[i] = int64(last)
	}
}

// placeConsecutive is place for integers that count up by one, as when the kept elements of a mask are found in its
// running count. Each element then says where it belongs, with no branch to mispredict. It reports whether it applied.
func placeConsecutive[T wide](places []int64, sorted []int32, values []T, orEqual bool) bool {
	const sparse = 32 // elements for each value, from which halving is quicker
	last := len(places) - 1
	for i := range places {
		if values[i] != values[0]+T(i) {
			return false
		}
	}
	place(places[:1], sorted, values, orEqual)
	place(places[last:], sorted, values[last:], orEqual)
	from, to := places[0], places[last]
	if to < from || to-from > int64(sparse*last) {
		return false
	}
	clear(places)
	origin := int64(values[0]) - number.Truth(!orEqual)
	for i, e := range sorted[from:to] {
		if at := uint64(int64(e) - origin); at < uint64(len(places)) { // always, if they really are sorted
			places[at] = from + int64(i) + 1
		}
	}
	for i, own := range places {
		from = max(from, own)
		places[i] = from
	}
	return true
}
