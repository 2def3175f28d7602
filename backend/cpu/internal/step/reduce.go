package step

import (
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// A reduction folds each result's elements in row-major order, sums and products of floats in
// float64. That order is the same whichever way the tiles lie, so they lie as the loads like best.
type reduction struct {
	prologue, epilogue *program.Loop
	kept               int  // the number of kept axes
	grid               grid // of results, whose columns are the last kept axis
	depth, depthStep   int  // elements for each result; and for each result in one tile

	identity            kernel.Tile
	size, wideSize      int
	start, fold, narrow kernel.Func
	prepare             kernel.Func // copies the prologue's values to the form that fold wants, if that differs
	preparedSize        int
}

func bindReduce(c *Compiled, sizes []int64) Bound {
	loop := c.prologue.Bind(sizes, nil)
	r := &reduction{prologue: loop, epilogue: c.bindEpilogue(sizes)}
	r.kept = loop.Merge(0, len(loop.Shape)-c.source.Reduced)
	loop.Merge(r.kept, len(loop.Shape))
	r.depth = program.Product(loop.Shape[r.kept:])
	r.layTiles()

	combine, dtype := c.source.Combine, c.source.Prologue.DType()
	wide := dtype
	if dtype.IsFloat() && (combine == ir.Add || combine == ir.Mul) {
		wide = tensor.Float64
	}
	r.identity = kernel.Tile{P: unsafe.Pointer(&ir.Identity(combine, wide).Bytes()[0])}
	r.size, r.wideSize = dtype.Size(), wide.Size()
	r.start, r.fold, r.narrow = c.kernels.Move(wide.Size()), c.kernels.Elementwise(combine, wide), c.kernels.Cast(wide, dtype)
	switch {
	case dtype == tensor.Float32 && combine != ir.Mul:
		if combine == ir.Add {
			r.fold = c.kernels.Accumulate()
		}
		if loop.ColAxis >= r.kept && r.grid.width >= 8 { // transposing is cheaper than folding without vectors
			r.prepare, r.preparedSize = c.kernels.Move32, r.size
		}
	case dtype != wide:
		r.prepare, r.preparedSize = c.kernels.Cast(dtype, wide), r.wideSize
	}
	return r
}

// layTiles chooses the axes of the tiles. The results of one block are always consecutive.
func (r *reduction) layTiles() {
	loop := r.prologue
	lastKept, lastReduced := r.kept-1, len(loop.Shape)-1
	cols, inner := loop.Shape[lastKept], max(1, loop.Shape[lastReduced])
	r.grid = grid{rows: program.Product(loop.Shape[:lastKept]), cols: cols, height: 1}
	switch {
	case inner >= 8 && (cols < 8 || loop.Scattered(lastReduced) < loop.Scattered(lastKept)):
		loop.RowAxis, loop.ColAxis = lastKept, lastReduced
		r.grid.width = min(cols, max(1, program.TileSize/inner/kernel.MaxLanes)*kernel.MaxLanes)
		r.depthStep = program.TileSize / r.grid.width
	case lastKept > 0 && min(loop.Shape[lastKept-1], program.TileSize/cols) > inner:
		loop.RowAxis, loop.ColAxis = lastKept-1, lastKept
		r.grid.height, r.grid.width = program.TileSize/cols, cols
		r.depthStep = 1
	default:
		loop.RowAxis, loop.ColAxis = lastReduced, lastKept
		r.grid.width = min(cols, evenly(cols, max(256, program.TileSize/2/inner), kernel.MaxLanes))
		r.depthStep = program.TileSize / r.grid.width
	}
}

func (r *reduction) run(m *Machine) {
	m.spread(r, r.grid.count(), m.threadsFor(r.prologue.Count()*r.prologue.Cost()))
}

func (r *reduction) work(w *worker) {
	for task := range w.tasks() {
		for b := r.grid.block(task); b.Rows > 0; {
			rows := r.foldRows(w, b)
			b.Row, b.Rows = b.Row+rows, b.Rows-rows
		}
	}
}

// foldRows finishes as many rows of a block as lie along one axis, and returns how many.
func (r *reduction) foldRows(w *worker, b program.Block) int {
	loop, last := r.prologue, len(r.prologue.Shape)-1
	w.Enter(loop)
	w.Seek(0, r.kept, b.Row*r.grid.cols+b.Col)
	if loop.RowAxis < r.kept-1 {
		b.Rows = min(b.Rows, loop.Shape[loop.RowAxis]-w.Index[loop.RowAxis])
	}
	count := b.Rows * b.Cols
	totals := kernel.Tile{P: unsafe.Pointer(&space[uint64](w, 0, count)[0]), Col: r.wideSize}
	spare := unsafe.Pointer(&space[uint64](w, 1, program.TileSize)[0])
	w.call(r.start, totals, r.identity, r.identity, 1, count)
	for done := 0; done < r.depth; {
		w.Seek(r.kept, last+1, done)
		step := min(r.depthStep, loop.Shape[last]-w.Index[last])
		into, rows := totals, step
		var values kernel.Tile
		switch {
		case loop.ColAxis == last:
			values = w.Evaluate(b.Cols, step).Transposed()
		case loop.RowAxis == last:
			values = w.Evaluate(step, b.Cols)
		default:
			values, into.Row, rows = w.Evaluate(b.Rows, b.Cols), b.Cols*r.wideSize, b.Rows
		}
		if r.prepare != nil {
			prepared := kernel.Tile{P: spare, Row: b.Cols * r.preparedSize, Col: r.preparedSize}
			w.call(r.prepare, prepared, values, values, rows, b.Cols)
			values = prepared
		}
		w.call(r.fold, into, into, values, rows, b.Cols)
		done += step
	}
	results := totals
	if r.size != r.wideSize {
		results = kernel.Tile{P: spare, Col: r.size}
		w.call(r.narrow, results, totals, totals, 1, count)
	}
	w.StoreRun(r.epilogue, b.Row*r.grid.cols+b.Col, count, results)
	return b.Rows
}
