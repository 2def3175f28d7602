package step

import (
	"math"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// attention takes a block of one head's queries at a time, so that their scores never leave the cache.
type attention struct {
	kernels    *kernel.Set
	q, k, v    operand
	bias, mask *operand
	ir.Masking
	offset        int // of a causal band
	group         int // the heads of q that share one of k and v
	keys, values  panels
	heads         int
	queries       int
	block         int // of queries
	scale         float32
	epilogue      *program.Loop
	times, plus   kernel.Func
	blocksPerHead int
}

func bindAttention(c *Compiled, sizes []int64) Bound {
	const blockScores = 6 << 10
	in := c.source.Inputs
	a := &attention{
		kernels: c.kernels, q: bindOperand(in[0], sizes), k: bindOperand(in[1], sizes), v: bindOperand(in[2], sizes),
		scale: float32(c.source.Scalar), Masking: c.source.Masking,
		times: c.kernels.Elementwise(ir.Mul, tensor.Float32), plus: c.kernels.Elementwise(ir.Add, tensor.Float32),
	}
	bias, mask := c.source.BiasAndMask()
	if bias != nil {
		a.bias = new(bindOperand(*bias, sizes))
	}
	if mask != nil {
		a.mask = new(bindOperand(*mask, sizes))
	}
	if a.Causal {
		a.offset = int(c.source.Sizes[0].Eval(sizes))
	}
	a.group = a.q.axes[1].size / a.k.axes[1].size
	keys := a.k.last(1).size
	a.heads, a.queries = a.q.axes[1].size, a.q.last(1).size
	a.epilogue = c.bindEpilogue(sizes).SpaceRows(a.heads) // the heads of one query are neighbours
	a.keys, a.values = panels{c.kernels, a.k.last(0).size, keys}, panels{c.kernels, keys, a.v.last(0).size}
	a.block = evenly(a.queries, max(4*kernel.MaxRows, blockScores/max(keys, 1)), kernel.MaxRows)
	a.blocksPerHead = ceilDiv(a.queries, a.block)
	return a
}

func (a *attention) run(m *Machine) {
	heads := a.q.axes[:2].count()
	work := heads * (a.queries + 8) * a.keys.cols * (a.keys.depth + a.values.cols + 32) / flopsPerOp
	m.spread(a, heads*a.blocksPerHead, m.threadsFor(work))
}

// matrix returns rows of one head of an operand.
func (o *operand) matrix(memory [][]byte, head, row, rows int) kernel.Tile {
	return o.tile(memory, o.axes[:2].offset(head)+row*o.last(1).stride, axis{rows, o.last(1).stride}, o.last(0))
}

func (a *attention) work(w *worker) {
	length, width := a.keys.cols, a.values.cols
	keys, values := space[float32](w, 0, a.keys.size()), space[float32](w, 1, a.values.size())
	stride := roundUp(length, kernel.MaxLanes) | kernel.MaxLanes // odd, to use all cache sets
	scores := kernel.Dense(space[float32](w, 2, a.block*stride), stride)
	rest := space[float32](w, 3, a.block*(width+1))
	results, reciprocals := kernel.Dense(rest, width), rest[a.block*width:]
	held := -1
	for task := range w.tasks() {
		head, row := task/a.blocksPerHead, task%a.blocksPerHead*a.block
		rows := min(a.block, a.queries-row)
		if shared := head / a.group; shared != held {
			a.keys.fillAll(w, keys, a.k.matrix(w.Memory, shared, 0, length).Transposed())
			a.values.fillAll(w, values, a.v.matrix(w.Memory, shared, 0, length))
			held = shared
		}
		queries := a.q.matrix(w.Memory, head, row, rows)
		w.multiply(&multiplication{dst: scores, sums: scores, a: queries, b: keys, layout: a.keys, rows: rows, cols: length})
		w.call(a.times, scores, scores, kernel.Tile{P: unsafe.Pointer(&a.scale)}, rows, length)
		if a.bias != nil {
			w.call(a.plus, scores, scores, a.bias.matrix(w.Memory, head, row, rows), rows, length)
		}
		for i := range rows {
			a.hide(w, head, row+i, floatRow(scores, i, length))
			reciprocals[i] = a.exponentiate(w, scores.At(i, 0))
		}
		w.multiply(&multiplication{dst: results, sums: results, a: scores, b: values, layout: a.values, rows: rows, cols: width})
		w.call(a.times, results, results, kernel.Dense(reciprocals, 0).Transposed(), rows, width)
		for i := 0; i < rows && (a.Causal || a.mask != nil || a.bias != nil); i++ {
			if result := floatRow(results, i, width); slices.ContainsFunc(result, func(x float32) bool { return x != x }) {
				a.attendCarefully(w, head, row+i, floatRow(scores, i, length), result)
			}
		}
		first := (head/a.heads*a.queries+row)*a.heads + head%a.heads
		w.Store(a.epilogue, program.Block{Row: first, Rows: rows, Cols: width}, results)
	}
}

// exponentiate turns a row of scores into weights, and returns what scales their sum to 1.
func (a *attention) exponentiate(w *worker, scores kernel.Tile) float32 {
	length := a.keys.cols
	if length == 0 {
		return 0
	}
	w.row = kernel.Row{Src: scores.P, Len: length}
	largest := a.kernels.Largest(&w.row)
	if a.ZeroIfBlind && math.IsInf(float64(largest), -1) {
		largest = 0
	}
	if sum := w.total(a.kernels.Exponentiate, scores, scores, length, largest); sum != 0 {
		return float32(1 / sum)
	}
	return 0
}
