package step

import (
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// The order in which a result's elements are folded, which follows from their number alone. They are
// taken in row-major order and cut into segments. Unless they are few, those of a segment are dealt
// in turn to lanes, which are then folded by halves. Last, the segments are folded in order.
const (
	segmentLength = 1 << 16
	laneCount     = 32
	fewForLanes   = 256
)

// A reduction folds sums and products of floats in float64. Its order is the same whichever way the
// tiles lie, so they lie as the loads like best. A task is one segment of a block of results.
type reduction struct {
	prologue, epilogue *program.Loop
	kept               int  // the number of kept axes
	grid               grid // of results, whose columns are the last kept axis
	depth, depthStep   int  // elements for each result; and for each result in one tile
	lanes, segments    int
	partials           kernel.Tile // [segment, result], if there are several segments
	rounds             bool        // so the order matters
	joining            bool        // the tasks fold the partials

	identity                 kernel.Tile
	size, wideSize           int
	move, fold, join, narrow kernel.Func
	prepare                  kernel.Func // copies the prologue's values to the form that fold wants, if that differs
	preparedSize             int
}

func bindReduce(c *Compiled, sizes []int64) Bound {
	loop := c.prologue.Bind(sizes, nil)
	r := &reduction{prologue: loop, epilogue: c.bindEpilogue(sizes), lanes: 1}
	r.kept = loop.Merge(0, len(loop.Shape)-c.source.Reduced)
	loop.Merge(r.kept, len(loop.Shape))
	r.depth = program.Product(loop.Shape[r.kept:])

	combine, dtype := c.source.Combine, c.source.Prologue.DType()
	wide := dtype
	if r.rounds = dtype.IsFloat() && (combine == ir.Add || combine == ir.Mul); r.rounds {
		wide = tensor.Float64
	}
	if r.depth >= fewForLanes {
		r.lanes = laneCount
	}
	switch r.layTiles(); {
	case r.rounds: // the others give the same in any order
	case loop.ColAxis < r.kept && r.grid.width >= laneCount:
		r.lanes = 1
	case r.depth >= 16*fewForLanes:
		r.lanes *= 4
	}
	r.identity = kernel.Tile{P: unsafe.Pointer(&ir.Identity(combine, wide).Bytes()[0])}
	r.size, r.wideSize = dtype.Size(), wide.Size()
	r.move, r.join, r.narrow = c.kernels.Move(wide.Size()), c.kernels.Elementwise(combine, wide), c.kernels.Cast(wide, dtype)
	switch r.fold = r.join; {
	case dtype == tensor.Float32 && combine != ir.Mul:
		if combine == ir.Add {
			r.fold = c.kernels.Accumulate()
		}
		if loop.ColAxis >= r.kept && r.lanes == 1 && r.grid.width >= 8 { // transposing is cheaper than folding without vectors
			r.prepare, r.preparedSize = c.kernels.Move32, r.size
		}
	case dtype != wide:
		r.prepare, r.preparedSize = c.kernels.Cast(dtype, wide), r.wideSize
	}
	if r.segments = max(1, ceilDiv(r.depth, segmentLength)); r.segments > 1 {
		results := r.grid.rows * r.grid.cols
		hostmemory.Reserve(int64(min(8*float64(r.segments)*float64(results), 1<<62)))
		r.partials = kernel.Tile{P: unsafe.Pointer(&make([]uint64, r.segments*results)[0]), Row: results * r.wideSize, Col: r.wideSize}
	}
	return r
}

// layTiles chooses the axes of the tiles. The results of one block are always consecutive.
func (r *reduction) layTiles() {
	loop := r.prologue
	lastKept, lastReduced := r.kept-1, len(loop.Shape)-1
	cols, inner := loop.Shape[lastKept], max(1, loop.Shape[lastReduced])
	r.grid = grid{rows: program.Product(loop.Shape[:lastKept]), cols: cols, height: 1}
	byRows := func() {
		loop.RowAxis, loop.ColAxis = lastKept-1, lastKept
		r.grid.height, r.grid.width, r.depthStep = program.TileSize/cols, cols, 1
	}
	switch denser := loop.Scattered(lastKept) - loop.Scattered(lastReduced); {
	case cols >= 256 && loop.SharesIndices(lastKept): // one run at a time, which is read where it lies
		loop.RowAxis, loop.ColAxis = lastReduced, lastKept
		r.grid.width, r.depthStep = min(cols, evenly(cols, program.TileSize/2, kernel.MaxLanes)), 1
	case lastKept > 0 && min(loop.Shape[lastKept-1], program.TileSize/cols) >= 2 && loop.SharesIndices(lastKept-1):
		byRows()
	case inner >= 8 && (denser > 0 || cols < 8 && (denser == 0 || r.lanes == 1)):
		loop.RowAxis, loop.ColAxis = lastKept, lastReduced
		if r.grid.width = max(1, program.TileSize/inner); r.lanes == 1 {
			r.grid.width = max(1, r.grid.width/kernel.MaxLanes) * kernel.MaxLanes
		}
		r.grid.width = min(cols, r.grid.width)
		r.depthStep = program.TileSize / r.grid.width
	case lastKept > 0 && min(loop.Shape[lastKept-1], program.TileSize/cols) > inner:
		byRows()
	default:
		loop.RowAxis, loop.ColAxis = lastReduced, lastKept
		r.grid.width = min(cols, evenly(cols, max(256, program.TileSize/2/inner), kernel.MaxLanes))
		r.depthStep = program.TileSize / r.grid.width
	}
}

func (r *reduction) run(m *Machine) {
	r.joining = false
	m.spread(r, r.grid.count()*r.segments, m.threadsFor(r.prologue.Count()*r.prologue.Cost()))
	if r.joining = r.segments > 1; r.joining {
		m.spread(r, r.grid.count(), 1)
	}
}

func (r *reduction) work(w *worker) {
	blocks := r.grid.count()
	for task := range w.tasks() {
		b := r.grid.block(task % blocks)
		if first, count := b.Row*r.grid.cols+b.Col, b.Rows*b.Cols; r.joining {
			totals := r.partials.At(0, first)
			totals.Row = 0
			w.call(r.join, totals, totals, r.partials.At(1, first), r.segments-1, count)
			r.store(w, first, count, totals)
			continue
		}
		for b.Rows > 0 {
			rows := r.foldRows(w, b, task/blocks)
			b.Row, b.Rows = b.Row+rows, b.Rows-rows
		}
	}
}

// foldRows folds a segment for as many rows of a block as lie along one axis, and returns how many.
func (r *reduction) foldRows(w *worker, b program.Block, segment int) int {
	loop, last, first := r.prologue, len(r.prologue.Shape)-1, b.Row*r.grid.cols+b.Col
	w.Enter(loop)
	w.Seek(0, r.kept, first)
	if loop.RowAxis < r.kept-1 {
		b.Rows = min(b.Rows, loop.Shape[loop.RowAxis]-w.Index[loop.RowAxis])
	}
	count := b.Rows * b.Cols
	totals := kernel.Tile{P: unsafe.Pointer(&space[uint64](w, 0, r.lanes*count)[0]), Row: count * r.wideSize, Col: r.wideSize} // [lane, result]
	w.call(r.move, totals, r.identity, r.identity, 1, r.lanes*count)
	alongLanes := loop.ColAxis == last && r.lanes > 1
	if alongLanes {
		totals.Row, totals.Col = r.wideSize, r.lanes*r.wideSize
	}
	for done, end := segment*segmentLength, min(r.depth, (segment+1)*segmentLength); done < end; {
		w.Seek(r.kept, last+1, done)
		step, lane := min(r.depthStep, loop.Shape[last]-w.Index[last], end-done), done&(r.lanes-1)
		switch {
		case alongLanes:
			values := r.prepared(w, w.Evaluate(count, step), count, step)
			for result := range count {
				r.deal(w, totals.At(0, result).Transposed(), values.At(result, 0), lane, step, 1)
			}
		case loop.ColAxis == last:
			values, left := r.halved(w, w.Evaluate(count, step), count, step)
			r.foldDown(w, totals, values.Transposed(), lane, left, count)
		case loop.RowAxis == last:
			r.foldDown(w, totals, w.Evaluate(step, count), lane, step, count)
		default:
			into := totals.At(lane, 0)
			into.Row = b.Cols * r.wideSize
			w.call(r.fold, into, into, r.prepared(w, w.Evaluate(b.Rows, b.Cols), b.Rows, b.Cols), b.Rows, b.Cols)
		}
		done += step
	}
	for half := r.lanes / 2; half > 0; half /= 2 {
		if alongLanes {
			w.call(r.join, totals.Transposed(), totals.Transposed(), totals.At(half, 0).Transposed(), count, half)
		} else {
			w.call(r.join, totals, totals, totals.At(half, 0), 1, half*count)
		}
	}
	if r.segments > 1 {
		w.call(r.move, r.partials.At(segment, first), totals, totals, 1, count)
	} else {
		r.store(w, first, count, totals)
	}
	return b.Rows
}

// halved folds short rows in two while their halves fill vectors, if any order will do.
func (r *reduction) halved(w *worker, values kernel.Tile, rows, cols int) (kernel.Tile, int) {
	halves := kernel.Tile{P: unsafe.Pointer(&space[uint64](w, 2, program.TileSize)[0]), Row: cols / 2 * r.size, Col: r.size}
	for ; !r.rounds && cols%16 == 0; values, cols = halves, cols/2 {
		w.call(r.join, halves, values, values.At(0, cols/2), rows, cols/2)
	}
	return values, cols
}

func (r *reduction) prepared(w *worker, values kernel.Tile, rows, cols int) kernel.Tile {
	if r.prepare == nil {
		return values
	}
	copied := kernel.Tile{P: unsafe.Pointer(&space[uint64](w, 1, program.TileSize)[0]), Row: cols * r.preparedSize, Col: r.preparedSize}
	w.call(r.prepare, copied, values, values, rows, cols)
	return copied
}

// foldDown folds values, [steps, count], into totals, [lane, count].
func (r *reduction) foldDown(w *worker, totals, values kernel.Tile, lane, steps, count int) {
	switch values = r.prepared(w, values, steps, count); {
	case r.lanes == 1:
		totals.Row = 0
		width := count
		if r.rounds && count%laneCount == 0 && steps >= 8 {
			width = laneCount // so many totals stay in registers
		}
		for col := 0; col < count; col += width {
			w.call(r.fold, totals.At(0, col), totals.At(0, col), values.At(0, col), steps, width)
		}
	case values.Row == count*values.Col:
		r.deal(w, totals, values, lane, steps, count)
	default:
		for done := 0; done < steps; lane = 0 {
			rows := min(steps-done, r.lanes-lane)
			w.call(r.fold, totals.At(lane, 0), totals.At(lane, 0), values.At(done, 0), rows, count)
			done += rows
		}
	}
}

// deal folds a row of steps*width values into a row of lanes*width totals, from a lane on, and round again.
func (r *reduction) deal(w *worker, totals, values kernel.Tile, lane, steps, width int) {
	totals.Row, values.Row = 0, r.lanes*width*values.Col
	head := min(steps, (r.lanes-lane)&(r.lanes-1))
	rounds, tail := (steps-head)/r.lanes, (steps-head)&(r.lanes-1)
	w.call(r.fold, totals.At(0, lane*width), totals.At(0, lane*width), values, 1, head*width)
	if rounds > 0 {
		w.call(r.fold, totals, totals, values.At(0, head*width), rounds, r.lanes*width)
	}
	if tail > 0 {
		w.call(r.fold, totals, totals, values.At(rounds, head*width), 1, tail*width)
	}
}

// store finishes a row of consecutive results.
func (r *reduction) store(w *worker, first, count int, totals kernel.Tile) {
	if r.size != totals.Col {
		results := kernel.Tile{P: unsafe.Pointer(&space[uint64](w, 1, program.TileSize)[0]), Col: r.size}
		w.call(r.narrow, results, totals, totals, 1, count)
		totals = results
	}
	w.StoreRun(r.epilogue, first, count, totals)
}
