package step

import (
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// A scatter merges updates in order. A task is one position along the outer axis, since only updates
// within one can collide. Where those are too few and updates are rows, each task takes a share of
// the targets, and passes over the updates of the others.
type scatter struct {
	index, updates, out operand
	prologue            *program.Loop // if not nil, it computes the updates
	carries             bool          // it is a float32 sum that may be long
	merge               kernel.Func
	addPicked           kernel.Func // if the updates are rows of a table that it can add where they lie
	combine             ir.Op
	singly              func(s *scatter, w *worker, outer int) // if there is a loop for elements of this kind
	shares              int
}

func bindScatter(c *Compiled, sizes []int64) Bound {
	in := c.source.Inputs
	s := &scatter{index: bindOperand(in[0], sizes), out: bindOperand(c.source.Output, sizes)}
	if c.prologue == nil {
		s.updates = bindOperand(in[1], sizes)
	} else {
		s.prologue, s.updates.axes = c.prologue.Bind(sizes, nil).MergeRows(), axes{s.out.axes[0], s.index.axes[1], s.out.axes[2]}
	}
	if s.combine = c.source.Combine; s.updates.axes.count() == 0 {
		return nil
	}
	if dtype := s.out.dtype; s.combine == ir.Invalid {
		s.merge = c.kernels.Move(dtype.Size())
		s.singly = map[int]func(*scatter, *worker, int){1: singly[uint8], 2: singly[uint16], 4: singly[uint32], 8: singly[uint64]}[dtype.Size()]
	} else {
		s.merge = c.kernels.Elementwise(s.combine, dtype)
		s.singly = map[tensor.DType]func(*scatter, *worker, int){
			tensor.Float32: singly[float32], tensor.Float64: singly[float64], tensor.Int32: singly[int32], tensor.Int64: singly[int64],
		}[dtype]
	}
	s.carries = s.combine == ir.Add && s.out.dtype == tensor.Float32 && s.updates.axes[1].size >= termsPerCarry
	if s.prologue != nil && s.prologue.PicksRows() && c.source.Ascending && s.carries && s.out.axes[2].size%8 == 0 {
		s.addPicked = c.kernels.AddPicked
	}
	if s.inRows() {
		s.singly = nil
	} else if s.carries {
		s.singly = sumSingly
	}
	return s
}

// inRows reports whether each index stands for a run of updates that is worth a kernel's call.
func (s *scatter) inRows() bool {
	return s.prologue != nil || s.index.axes[2].size == 1 && s.updates.axes[2].size >= 8
}

func (s *scatter) run(m *Machine) {
	outer, threads := s.updates.axes[0].size, m.threadsFor(4*s.updates.axes.count())
	if s.shares = 1; s.inRows() {
		s.shares = ceilDiv(threads, outer)
	}
	m.spread(s, outer*s.shares, threads)
}

func (s *scatter) work(w *worker) {
	indices, width := elements[int64](&s.index, w.Memory), s.index.axes[2].size
	count, inner, size := s.updates.axes[1].size, s.updates.axes[2].size, s.out.axes[1].size
	for task := range w.tasks() {
		outer, share := task/s.shares, task%s.shares
		if s.singly != nil {
			s.singly(s, w, outer)
			continue
		}
		low, high, run := share*size/s.shares, (share+1)*size/s.shares, inner/width
		if width == 1 {
			s.mergeRows(w, outer, indices[outer*count%len(indices):][:count], low, high)
			continue
		}
		for row := outer * count; row < (outer+1)*count; row++ {
			targets := indices[row*width%len(indices):][:width]
			for start, end := 0, 0; start < width; start = end {
				for end < width && targets[end] == targets[start] {
					end++
				}
				if target := int(targets[start]); low <= target && target < high {
					dst := s.out.run(w.Memory, (outer*size+target)*inner+start, (end-start)*run)
					first, src := dst, s.updates.run(w.Memory, row*inner+start, (end-start)*run)
					if s.combine == ir.Invalid {
						first = src
					}
					w.call(s.merge, dst, first, src, 1, (end-start)*run)
				}
			}
		}
	}
}

// mergeRows merges the rows whose targets are from low up to high.
func (s *scatter) mergeRows(w *worker, outer int, targets []int64, low, high int) {
	inner, size := s.updates.axes[2].size, s.out.axes[1].size
	out := s.out.tile(w.Memory, (outer*size+low)*inner, axis{high - low, inner}, axis{inner, 1})
	if s.carries {
		w.sums.start(elements[float32](&s.out, w.Memory)[(outer*size+low)*inner:], high-low, inner)
		defer w.sums.finish()
	}
	if s.addPicked != nil && s.sumPicked(w, out, outer, targets, low, high) {
		return
	}
	if s.prologue != nil {
		s.mergeComputed(w, out, outer, targets, low, high)
		return
	}
	// Some rows are listed first, since a branch on each would often be mispredicted, and then they could not be fetched ahead.
	updates := s.updates.tile(w.Memory, outer*len(targets)*inner, axis{len(targets), inner}, axis{inner, 1})
	var own [256]int
	for start := 0; start < len(targets); start += len(own) {
		count := 0
		for row := start; row < min(start+len(own), len(targets)); row++ {
			own[count] = row
			count += int(number.Truth(uint64(targets[row]-int64(low)) < uint64(high-low)))
		}
		for _, row := range own[:count] {
			target := int(targets[row]) - low
			dst, src := out.At(target, 0), updates.At(row, 0)
			first := dst
			if s.combine == ir.Invalid {
				first = src
			}
			if w.call(s.merge, dst, first, src, 1, inner); s.carries {
				w.sums.added(target, 1)
			}
		}
	}
}

// nextRun returns the first target, counted from low, and how many rows in a run it can take at once.
func (s *scatter) nextRun(w *worker, targets []int64, low int) (target, run int) {
	target, run = int(targets[0])-low, 1
	most := len(targets)
	if s.carries {
		most = min(most, w.sums.room(target))
	}
	for run < most && targets[run] == targets[0] {
		run++
	}
	return target, run
}

// mergeComputed computes a tile of neighbouring rows at a time, and merges each run with one target in one call.
func (s *scatter) mergeComputed(w *worker, out kernel.Tile, outer int, targets []int64, low, high int) {
	inner := s.updates.axes[2].size
	height := max(1, program.TileSize/inner)
	spare := kernel.Tile{P: unsafe.Pointer(&space[byte](w, 0, height*out.Row)[0]), Row: out.Row, Col: out.Col}
	for start := 0; start < len(targets); {
		end := start
		for end < min(start+height, len(targets)) && int64(low) <= targets[end] && targets[end] < int64(high) {
			end++
		}
		if end == start {
			start++
			continue
		}
		updates := w.Fetch(s.prologue, program.Block{Row: outer*len(targets) + start, Rows: end - start, Cols: inner}, spare)
		for row := start; row < end; {
			target, run := s.nextRun(w, targets[row:end], low)
			dst, src := out.At(target, 0), updates.At(row-start, 0)
			dst.Row = 0
			first := dst
			if s.combine == ir.Invalid {
				first = src
			}
			if w.call(s.merge, dst, first, src, run, inner); s.carries {
				w.sums.added(target, run)
			}
			row += run
		}
		start = end
	}
}

// sumPicked is mergeComputed for the ascending targets of an embedding bag. It reports whether it could.
func (s *scatter) sumPicked(w *worker, out kernel.Tile, outer int, targets []int64, low, high int) bool {
	const ahead = 16 // rows, which are fetched while earlier ones are added
	start, _ := slices.BinarySearch(targets, int64(low))
	end, _ := slices.BinarySearch(targets, int64(high))
	if start == end {
		return true
	}
	table, list, ok := w.Picks(s.prologue, outer*len(targets)+start, end-start)
	if !ok {
		return false
	}
	targets = targets[start:end]
	for row := 0; row < len(targets); {
		target, run := s.nextRun(w, targets[row:], low)
		o := &w.operands
		o.Dst, o.A, o.Rows, o.Cols = out.At(target, 0), table, run, s.out.axes[2].size
		o.B, o.C = kernel.Dense(list[row:], 1), kernel.Dense(list[min(row+ahead, len(list)-run):], 1)
		s.addPicked(o)
		w.sums.added(target, run)
		row += run
	}
	return true
}

// singly merges one element at a time.
func singly[T uint8 | uint16 | uint32 | uint64 | int32 | int64 | float32 | float64](s *scatter, w *worker, outer int) {
	count, inner, size, width := s.updates.axes[1].size, s.updates.axes[2].size, s.out.axes[1].size, s.index.axes[2].size
	indices, out := elements[int64](&s.index, w.Memory)[outer%s.index.axes[0].size*count*width:], elements[T](&s.out, w.Memory)[outer*size*inner:][:size*inner]
	updates, combine, next, col := elements[T](&s.updates, w.Memory)[outer*count*inner:][:count*inner], s.combine, 0, 0
	if combine == ir.Add && inner == 1 { // as in a histogram, where the general loop's bookkeeping would be most of the work
		for i, x := range updates {
			out[indices[i]] += x
		}
		return
	}
	for _, x := range updates {
		switch dst := &out[int(indices[next])*inner+col]; combine {
		case ir.Invalid:
			*dst = x
		case ir.Add:
			*dst += x
		case ir.Mul:
			*dst *= x
		case ir.Max:
			*dst = max(*dst, x)
		default:
			*dst = min(*dst, x)
		}
		if col++; col == inner {
			col, next = 0, next+1
		} else if width > 1 {
			next++
		}
	}
}

// sumSingly is singly for sums that carry.
func sumSingly(s *scatter, w *worker, outer int) {
	count, inner, size, width := s.updates.axes[1].size, s.updates.axes[2].size, s.out.axes[1].size, s.index.axes[2].size
	indices, out := elements[int64](&s.index, w.Memory)[outer%s.index.axes[0].size*count*width:], elements[float32](&s.out, w.Memory)[outer*size*inner:]
	w.sums.start(out, size*inner, 1)
	next, col := 0, 0
	for _, x := range elements[float32](&s.updates, w.Memory)[outer*count*inner:][:count*inner] {
		target := int(indices[next])*inner + col
		out[target] += x
		w.sums.added(target, 1)
		if col++; col == inner {
			col, next = 0, next+1
		} else if width > 1 {
			next++
		}
	}
	w.sums.finish()
}
