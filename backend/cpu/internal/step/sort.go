package step

import (
	"math"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

type word interface{ uint32 | uint64 }

// An entry is an element of a row. The lowest key comes first, whatever the type and the direction.
type entry[K word] struct{ key, position K }

// fewToInsert is how many entries are sorted faster by insertion than by their digits.
const fewToInsert = 48

// A sorting orders each row of a dense matrix. It holds only a few times as many entries as are
// wanted: whenever it is full it drops all but the best, and from then on passes over what is no
// better than those.
type sorting[K word] struct {
	in, out operand
	grid    grid
	kernels *kernel.Set
	kind    tensor.DType // that the keys are made from
	widen   kernel.Func
	reverse K // all ones for descending order
}

func bindArgSort(c *Compiled, sizes []int64) Bound {
	switch in := bindOperand(c.source.Inputs[0], sizes); {
	case in.dtype.Size() > 4 || in.last(0).size > math.MaxInt32 || in.dtype == tensor.Uint32:
		return newSorting[uint64](c, sizes, tensor.Float64, tensor.Int64)
	default:
		return newSorting[uint32](c, sizes, tensor.Float32, tensor.Int32)
	}
}

func newSorting[K word](c *Compiled, sizes []int64, float, integer tensor.DType) Bound {
	s := &sorting[K]{in: bindOperand(c.source.Inputs[0], sizes), out: bindOperand(c.source.Output, sizes), kernels: c.kernels, kind: integer}
	if s.in.dtype.IsFloat() {
		s.kind = float
	} else if s.in.dtype == tensor.Uint64 {
		s.kind = tensor.Uint64
	}
	if s.grid, s.widen = wholeRows(&s.in), c.kernels.Cast(s.in.dtype, s.kind); c.source.Descending {
		s.reverse--
	}
	return s
}

func (s *sorting[K]) run(m *Machine) { m.spread(s, s.grid.count(), m.threadsFor(8*s.in.axes.count())) }

func (s *sorting[K]) work(w *worker) {
	wanted, results := s.out.last(0).size, elements[int64](&s.out, w.Memory)
	room := min(s.grid.cols, 2*wanted+fewToInsert)
	best := selection[K]{wanted: wanted}
	for task := range w.tasks() {
		b := s.grid.block(task)
		for row := b.Row; row < b.Row+b.Rows; row++ {
			best.entries, best.spare, best.full = space[entry[K]](w, 0, room)[:0:room], space[entry[K]](w, 1, room)[:room:room], false
			s.offerRow(w, &best, row)
			best.settle()
			for i, e := range best.entries {
				results[row*wanted+i] = int64(e.position)
			}
		}
	}
}

func (s *sorting[K]) offerRow(w *worker, best *selection[K], row int) {
	length, keys := s.grid.cols, space[K](w, 2, program.TileSize)
	// While more than one element in so many gets in, it is quicker to look at each than to search for the next.
	const rarely, run = 16, 256
	searches, taken := s.in.dtype == tensor.Float32 && s.kind == tensor.Float32, run
	for at := 0; at < length; at += run {
		if searches && best.full && taken*rarely < run && s.search(w, best, row, at) {
			return
		}
		count := min(length-at, run)
		src := s.in.run(w.Memory, row*length+at, count)
		w.call(s.widen, kernel.Dense(keys, 0), src, src, 1, count)
		s.makeKeys(keys[:count])
		taken = 0
		for i, key := range keys[:count] {
			if !best.full || key < best.worst.key {
				best.add(entry[K]{key, K(at + i)})
				taken++
			}
		}
	}
}

// search offers the rest of a row of float32, unless a NaN is among the best, which it cannot compare with.
func (s *sorting[K]) search(w *worker, best *selection[K], row, at int) (done bool) {
	values, sign := elements[float32](&s.in, w.Memory)[row*s.grid.cols:][:s.grid.cols], float32(-1)
	if s.reverse != 0 {
		sign = 1
	}
	if worst := values[best.worst.position]; worst != worst {
		return s.reverse != 0 // nothing is larger
	}
	for ; at < len(values); at++ {
		w.row = kernel.Row{Src: unsafe.Pointer(&values[at]), Len: len(values) - at, Scale: sign, Shift: sign * values[best.worst.position]}
		if at += s.kernels.Skip(&w.row); at == len(values) {
			break
		}
		if key := floatKey(K(math.Float32bits(values[at]))) ^ s.reverse; key < best.worst.key {
			best.add(entry[K]{key, K(at)})
		}
	}
	return true
}

func (s *sorting[K]) makeKeys(values []K) {
	flip := s.reverse
	switch {
	case s.kind.IsFloat():
		for i, bits := range values {
			values[i] = floatKey(bits) ^ flip
		}
		return
	case s.kind != tensor.Uint64:
		flip ^= ^(^K(0) >> 1)
	}
	for i := range values {
		values[i] ^= flip
	}
}

// floatKey orders the bits of floats, with the two zeros equal, and every NaN the largest.
func floatKey[K word](bits K) K {
	sign, infinity := ^(^K(0) >> 1), uint64(0x7f800000)
	if unsafe.Sizeof(bits) == 8 {
		infinity = 0x7ff << 52
	}
	magnitude, negative := bits&^sign, -(bits / sign)
	if magnitude > K(infinity) {
		return ^K(0)
	}
	return sign + (magnitude ^ negative - negative)
}

// A selection keeps the best entries of those that it is given, and of equal ones the first.
type selection[K word] struct {
	entries, spare []entry[K]
	wanted         int
	full           bool // only an entry better than worst can still be wanted
	worst          entry[K]
}

func (s *selection[K]) add(e entry[K]) {
	if s.wanted > fewToInsert {
		if len(s.entries) == cap(s.entries) {
			s.settle()
		}
		s.entries = append(s.entries, e)
		return
	}
	if !s.full {
		s.entries = append(s.entries, e)
	}
	entries, i := s.entries, len(s.entries)-1
	for ; i > 0 && entries[i-1].key > e.key; i-- {
		entries[i] = entries[i-1]
	}
	entries[i] = e
	s.full, s.worst = len(entries) == s.wanted, entries[len(entries)-1]
}

// settle leaves the wanted entries, in order. It is a radix sort, from the last byte of the keys to the first.
func (s *selection[K]) settle() {
	if s.wanted <= fewToInsert {
		return
	}
	var differing K
	for _, e := range s.entries {
		differing |= e.key ^ s.entries[0].key
	}
	for shift := uint(0); differing>>shift != 0; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var starts [256]K
		for _, e := range s.entries {
			starts[byte(e.key>>(shift&63))]++
		}
		var total K
		for digit, count := range starts {
			starts[digit], total = total, total+count
		}
		sorted := s.spare[:len(s.entries)]
		for _, e := range s.entries {
			start := &starts[byte(e.key>>(shift&63))]
			sorted[*start] = e
			*start++
		}
		s.entries, s.spare = sorted, s.entries
	}
	s.entries, s.worst, s.full = s.entries[:s.wanted], s.entries[s.wanted-1], true
}

// wholeRows cuts a dense matrix into blocks of about a tile, or of one row if that is longer.
func wholeRows(o *operand) grid {
	length := o.last(0).size
	return grid{o.axes.count() / length, length, max(1, program.TileSize/length), length}
}
