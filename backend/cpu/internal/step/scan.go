package step

import (
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// A scan folds the terms of each line in order, floats in float64. A task takes lines side by side,
// in vectors. Lines that are few, or dense in the output, are faster one at a time.
type scan struct {
	in                        *program.Loop
	out                       operand
	grid                      grid // of lines
	length, inner             int
	wideSize                  int
	widen, fold, narrow, move kernel.Func
	combine                   ir.Op
	alone                     lineScanner // if lines are taken one at a time
}

func bindScan(c *Compiled, sizes []int64) Bound {
	s := &scan{in: c.prologue.Bind(sizes, nil), out: bindOperand(c.source.Output, sizes), combine: c.source.Combine}
	dtype, wide := s.out.dtype, s.out.dtype
	if dtype.IsFloat() {
		wide = tensor.Float64
	}
	s.length, s.inner, s.wideSize = s.out.axes[1].size, s.out.axes[2].size, wide.Size()
	s.widen, s.narrow = c.kernels.Cast(dtype, wide), c.kernels.Cast(wide, dtype)
	s.fold, s.move = c.kernels.Elementwise(s.combine, wide), c.kernels.Move(wide.Size())
	s.layTiles()
	return s
}

// layTiles chooses the axes of the tiles. The lines of a task lie along the last axis before the terms'.
func (s *scan) layTiles() {
	const fewLines, sideBySide = 8, 256
	loop, outer := s.in, len(s.in.Shape)-1
	for count := 1; count < s.inner; count *= loop.Shape[outer] {
		outer--
	}
	if outer = loop.Merge(0, outer); s.inner > 1 {
		loop.Merge(outer, len(loop.Shape)-1)
	}
	lines := loop.Shape[loop.RowAxis]
	s.grid = grid{loop.Count() / s.length / lines, lines, 1, max(1, program.TileSize/s.length)}
	if s.inner == 1 || lines < fewLines {
		s.alone = lineScanners[s.out.dtype]
	}
	if s.alone == nil {
		loop.RowAxis, loop.ColAxis = loop.ColAxis, loop.RowAxis
		s.grid.width = evenly(lines, sideBySide, kernel.MaxLanes)
	}
}

func (s *scan) run(m *Machine) {
	m.spread(s, s.grid.count(), m.threadsFor(s.in.Count()*(8+s.in.Cost())))
}

func (s *scan) work(w *worker) {
	w.Enter(s.in)
	last := len(s.in.Shape) - 1
	for task := range w.tasks() {
		b := s.grid.block(task)
		first, apart := b.Row*s.grid.cols+b.Col, 1
		if s.inner == 1 {
			apart = s.length
		}
		results := s.out.tile(w.Memory, first/s.inner*s.length*s.inner+first%s.inner, axis{s.length, s.inner}, axis{b.Cols, apart})
		// The first row holds the totals so far.
		totals := kernel.Tile{P: unsafe.Pointer(&space[uint64](w, 0, 2*program.TileSize)[0]), Row: b.Cols * s.wideSize, Col: s.wideSize}
		w.Seek(0, last, first)
		for done, most := 0, program.TileSize/b.Cols; done < s.length; done += most {
			w.Index[last] = done
			if terms := min(most, s.length-done); s.alone != nil {
				s.foldAlong(w, results.At(done, 0), totals, terms, b.Cols, done == 0)
			} else {
				s.foldDown(w, results.At(done, 0), totals, terms, b.Cols, done == 0)
			}
		}
	}
}

func (s *scan) foldAlong(w *worker, results, totals kernel.Tile, terms, lines int, starts bool) {
	values := w.Evaluate(lines, terms)
	for line := range lines {
		s.alone(s.combine, results.Transposed().At(line, 0), values.At(line, 0), terms, totals.At(0, line).P, starts)
	}
}

// A lineScanner continues one line from the total that is carried, or starts it.
type lineScanner func(combine ir.Op, out, in kernel.Tile, count int, carried unsafe.Pointer, starts bool)

var lineScanners = map[tensor.DType]lineScanner{
	tensor.Float32: scanLine[float32, float64], tensor.Float64: scanLine[float64, float64],
	tensor.Int32: scanLine[int32, int32], tensor.Int64: scanLine[int64, int64],
}

// scanLine makes one pass. Its conversions and stores happen while each step waits for the last.
func scanLine[E, T float32 | float64 | int32 | int64](combine ir.Op, out, in kernel.Tile, count int, carried unsafe.Pointer, starts bool) {
	total, from, to, end := *(*T)(carried), 0, 0, count*out.Col
	if starts {
		*(*E)(out.P), total, from, to = *(*E)(in.P), T(*(*E)(in.P)), in.Col, out.Col
	}
	for ; combine == ir.Add && to != end; from, to = from+in.Col, to+out.Col {
		total += T(*(*E)(unsafe.Add(in.P, from)))
		*(*E)(unsafe.Add(out.P, to)) = E(total)
	}
	for ; to != end; from, to = from+in.Col, to+out.Col {
		switch x := T(*(*E)(unsafe.Add(in.P, from))); combine {
		case ir.Mul:
			total *= x
		case ir.Max:
			total = max(total, x)
		default:
			total = min(total, x)
		}
		*(*E)(unsafe.Add(out.P, to)) = E(total)
	}
	*(*T)(carried) = total
}

// foldDown relies on a kernel's doing its rows in order: each reads the one that it has just stored.
func (s *scan) foldDown(w *worker, results, totals kernel.Tile, terms, lines int, starts bool) {
	values, running := w.Evaluate(terms, lines), totals.At(1, 0)
	w.call(s.widen, running, values, values, terms, lines)
	if starts {
		w.call(s.fold, running.At(1, 0), running, running.At(1, 0), terms-1, lines)
	} else {
		w.call(s.fold, running, totals, running, terms, lines)
	}
	w.call(s.narrow, results, running, running, terms, lines)
	w.call(s.move, totals, totals.At(terms, 0), totals, 1, lines)
}
