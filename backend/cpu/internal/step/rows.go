package step

import (
	"math"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
)

// A normalization is a Norm or a softmax. Each task holds a few whole rows.
type normalization struct {
	*Compiled
	in, out *program.Loop
	grid    grid
	cost    int
	short   *shortSoftmax
}

func bindRows(c *Compiled, sizes []int64) Bound {
	n := &normalization{Compiled: c, in: c.prologue.Bind(sizes, nil).MergeRows(), out: c.bindEpilogue(sizes)}
	length := n.in.Shape[n.in.ColAxis]
	n.grid = grid{n.in.Count() / length, length, max(1, program.TileSize/length), length}
	if n.in.Scattered(n.in.ColAxis) > 0 && length <= 1<<14 {
		n.grid.height = roundUp(n.grid.height, 16) // whole cache lines of a transposed load
	}
	if c.source.Op != ir.Norm && length <= mostShortClasses {
		n.short = newShortSoftmax(c.kernels, c.source.Op == ir.LogSoftmax)
	}
	n.cost = n.in.Count() * (n.in.Cost() + 4 + n.out.Cost())
	return n
}

func (n *normalization) run(m *Machine) { m.spread(n, n.grid.count(), m.threadsFor(n.cost)) }

func (n *normalization) work(w *worker) {
	length := n.grid.cols
	results := kernel.Dense(space[float32](w, 0, min(n.grid.height, n.grid.rows)*length), length)
	for task := range w.tasks() {
		b := n.grid.block(task)
		values := w.Fetch(n.in, b, results)
		if n.short != nil {
			n.short.run(w, results, values, b.Rows, length)
		} else {
			n.eachRow(w, results, values, b.Rows)
		}
		w.Store(n.out, b, results)
	}
}

func (n *normalization) eachRow(w *worker, results, values kernel.Tile, rows int) {
	for i := range rows {
		switch dst, src := results.At(i, 0), values.At(i, 0); n.source.Op {
		case ir.Softmax:
			n.softmax(w, dst, src)
		case ir.LogSoftmax:
			n.logSoftmax(w, dst, src)
		default:
			n.norm(w, dst, src)
		}
	}
}

func (n *normalization) softmax(w *worker, dst, src kernel.Tile) {
	length := n.grid.cols
	w.row = kernel.Row{Src: src.P, Len: length}
	sum := w.total(n.kernels.Exponentiate, dst, src, length, n.kernels.Largest(&w.row))
	w.row = kernel.Row{Dst: dst.P, Src: dst.P, Len: length, Scale: float32(1 / sum)}
	n.kernels.Rescale(&w.row)
}

// logSoftmax subtracts twice, since the logarithm would lose its low bits in a sum with the largest.
func (n *normalization) logSoftmax(w *worker, dst, src kernel.Tile) {
	length := n.grid.cols
	w.row = kernel.Row{Dst: dst.P, Src: src.P, Len: length, Scale: 1}
	w.row.Shift = n.kernels.Largest(&w.row)
	n.kernels.Rescale(&w.row)
	sum := w.total(n.kernels.Exponentiate, kernel.Dense(space[float32](w, 1, length), length), dst, length, 0)
	w.row = kernel.Row{Dst: dst.P, Src: dst.P, Len: length, Shift: float32(math.Log(sum)), Scale: 1}
	n.kernels.Rescale(&w.row)
}

func (n *normalization) norm(w *worker, dst, src kernel.Tile) {
	length, mean := n.grid.cols, float32(0)
	if n.source.Centered {
		mean = float32(w.total(n.kernels.Sum, dst, src, length, 0) / float64(length))
	}
	variance := w.total(n.kernels.SumSquares, dst, src, length, mean) / float64(length)
	w.row = kernel.Row{Dst: dst.P, Src: src.P, Len: length, Shift: mean, Scale: float32(1 / math.Sqrt(variance+n.source.Scalar))}
	n.kernels.Rescale(&w.row)
}

// total runs a summing kernel over a row, in pieces short enough for its float32 sums to be accurate.
func (w *worker) total(sum func(*kernel.Row) float32, dst, src kernel.Tile, length int, shift float32) float64 {
	const piece = 1024
	total := 0.0
	for start := 0; start < length; start += piece {
		w.row = kernel.Row{Dst: dst.At(0, start).P, Src: src.At(0, start).P, Len: min(piece, length-start), Shift: shift}
		total += float64(sum(&w.row))
	}
	return total
}
