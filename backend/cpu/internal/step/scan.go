package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// A scan works along each row of a dense matrix, floats in float64. A task is a tile's
// worth of rows, or one long row.
type scan[T float64 | int32 | int64 | uint64] struct {
	in, out       operand
	grid          grid
	combine       ir.Op
	widen, narrow kernel.Func
	sum           func(in, out *operand, memory [][]byte, b program.Block) // if there is a loop for sums of this type
}

func bindScan(c *Compiled, sizes []int64) Bound {
	if c.source.Inputs[0].Buffer.DType.IsFloat() {
		return newScan[float64](c, sizes, tensor.Float64)
	}
	if c.source.Inputs[0].Buffer.DType == tensor.Uint64 {
		return newScan[uint64](c, sizes, tensor.Uint64)
	}
	if c.source.Inputs[0].Buffer.DType == tensor.Int32 {
		return newScan[int32](c, sizes, tensor.Int32)
	}
	return newScan[int64](c, sizes, tensor.Int64)
}

func newScan[T float64 | int32 | int64 | uint64](c *Compiled, sizes []int64, wide tensor.DType) Bound {
	s := &scan[T]{in: bindOperand(c.source.Inputs[0], sizes), out: bindOperand(c.source.Output, sizes), combine: c.source.Combine}
	s.grid = wholeRows(&s.in)
	s.widen, s.narrow = c.kernels.Cast(s.in.dtype, wide), c.kernels.Cast(wide, s.out.dtype)
	if s.combine == ir.Add {
		s.sum = map[tensor.DType]func(in, out *operand, memory [][]byte, b program.Block){
			tensor.Float32: sumRows[float32, float64], tensor.Int32: sumRows[int32, int32], tensor.Int64: sumRows[int64, int64],
		}[s.in.dtype]
	}
	return s
}

// wholeRows cuts a dense matrix into blocks of about a tile, or of one row if that is longer.
func wholeRows(o *operand) grid {
	length := o.last(0).size
	return grid{o.axes.count() / length, length, max(1, program.TileSize/length), length}
}

func (s *scan[T]) run(m *Machine) { m.spread(s, s.grid.count(), m.threadsFor(16*s.in.axes.count())) }

func (s *scan[T]) work(w *worker) {
	values, length := space[T](w, 0, program.TileSize), s.grid.cols
	wide := kernel.Dense(values, 0)
	for task := range w.tasks() {
		b := s.grid.block(task)
		if s.sum != nil {
			s.sum(&s.in, &s.out, w.Memory, b)
			continue
		}
		var total T
		for at, end := b.Row*length, (b.Row+b.Rows)*length; at < end; at += len(values) {
			count := min(len(values), end-at)
			src := s.in.run(w.Memory, at, count)
			w.call(s.widen, wide, src, src, 1, count)
			for start := 0; start < count; start += length {
				part := values[start:min(count, start+length)]
				if (at+start)%length == 0 {
					total, part = part[0], part[1:]
				}
				total = s.runOn(total, part)
			}
			w.call(s.narrow, s.out.run(w.Memory, at, count), wide, wide, 1, count)
		}
	}
}

// sumRows makes one pass. Its conversions and stores happen while each addition waits for the last.
func sumRows[E float32 | int32 | int64, T float64 | int32 | int64](in, out *operand, memory [][]byte, b program.Block) {
	terms, sums := elements[E](in, memory), elements[E](out, memory)
	for row := b.Row; row < b.Row+b.Rows; row++ {
		from, to := terms[row*b.Cols:][:b.Cols], sums[row*b.Cols:][:b.Cols]
		total := T(from[0])
		to[0] = from[0]
		for i := 1; i < len(from); i++ {
			total += T(from[i])
			to[i] = E(total)
		}
	}
}

func (s *scan[T]) runOn(total T, values []T) T {
	switch s.combine {
	case ir.Add:
		for i, x := range values {
			total += x
			values[i] = total
		}
	case ir.Mul:
		for i, x := range values {
			total *= x
			values[i] = total
		}
	case ir.Max:
		for i, x := range values {
			total = max(total, x)
			values[i] = total
		}
	default:
		for i, x := range values {
			total = min(total, x)
			values[i] = total
		}
	}
	return total
}
