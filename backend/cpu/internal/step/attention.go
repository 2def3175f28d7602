package step

import (
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// keyTile is how many keys are skipped or visited together. Values are summed a tile at a time, so
// it fixes the rounding, and skipping a hidden tile changes no bit.
const keyTile = 128

// attention takes a block of queries at a time, so that their scores never leave the cache.
type attention struct {
	kernels    *kernel.Set
	q, k, v    operand
	bias, mask *operand
	starts     *operand // nil unless its sequences may differ in length
	ir.Masking
	offset             int // of a causal band
	heads, queries     int
	keys, depth, width int
	group              int // the heads of q that share one of k and v
	scale              float32
	epilogue           *program.Loop
	times, plus, widen kernel.Func

	// A block has so many queries of each of so many heads, all of one group.
	blockQueries, blockHeads int
}

func acceptsAttention(n *ir.Node) error {
	if n.Cap != 0 {
		return errors.New("the CPU's kernel does not cap scores")
	}
	if a := n.Attending(); n.DType == tensor.Float32 && (a.Q.DType == tensor.Float32 || ir.IsNarrow(a.Q.DType)) && (a.Bias == nil || a.Bias.DType == tensor.Float32) {
		return nil
	}
	return inFloat32(n)
}

func bindAttention(c *Compiled, sizes []int64) Bound {
	const blockScores = 6 << 10
	in := c.source.Inputs
	sequences := func(i int) operand { return bindOperand(c.source.Unragged(in[i]), sizes) }
	a := &attention{
		kernels: c.kernels, q: sequences(0), k: sequences(1), v: sequences(2),
		scale: float32(c.source.Scalar), Masking: c.source.Masking, widen: c.kernels.Cast(in[0].Buffer.DType, tensor.Float32),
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
	a.heads, a.queries, a.group = a.q.axes[1].size, a.q.last(1).size, a.q.axes[1].size/a.k.axes[1].size
	a.keys, a.depth, a.width = a.k.last(1).size, a.k.last(0).size, a.v.last(0).size
	if starts := c.source.Starts(); starts != nil && int(in[0].Shape[2].Eval(sizes)) < a.q.axes[0].size*a.queries {
		a.starts = new(bindOperand(*starts, sizes))
	}
	a.epilogue = c.bindEpilogue(sizes).SpaceRows(a.heads) // the heads of one query are neighbours
	least := max(4*kernel.MaxRows, (a.depth+a.width)/20)  // each block reads all keys and values again
	a.blockQueries = min(a.queries, evenly(a.queries, max(least, blockScores/max(a.keys, 1)), kernel.MaxRows))
	return a
}

func (a *attention) run(m *Machine) {
	heads := a.q.axes[:2].count()
	threads := m.threadsFor(heads * (a.queries + 8) * a.keys * (a.depth + a.width + 32) / flopsPerOp)
	// With few queries the time goes into reading the keys, so heads that share them go together.
	for a.blockHeads = a.group; a.blockHeads > 1; a.blockHeads-- {
		if a.group%a.blockHeads == 0 && a.blockHeads*a.queries <= 4*kernel.MaxRows && heads/a.blockHeads >= threads {
			break
		}
	}
	m.spread(a, heads/a.blockHeads*ceilDiv(a.queries, a.blockQueries), threads)
}

// matrix returns rows of one head of an operand.
func (o *operand) matrix(memory [][]byte, head, row, rows int) kernel.Tile {
	return o.tile(memory, o.axes[:2].offset(head)+row*o.last(1).stride, axis{rows, o.last(1).stride}, o.last(0))
}

// A queryBlock is one task of an attention, with its worker's memory. Its rows are the queries of
// its first head, then those of the next, and so on.
type queryBlock struct {
	*attention
	*worker
	head, query int // the first
	count, rows int // of queries in each head, and in all
	shift, keys int // of its sequence: how far it lies from where it would if none were shorter, and its length

	sight
	cache                  keyCache
	asked, scores, results kernel.Tile
	reciprocals            []float32
}

func (a *attention) work(w *worker) {
	most, tiles := a.blockHeads*a.blockQueries, ceilDiv(a.keys, keyTile)
	stride := roundUp(a.keys, kernel.MaxLanes) | kernel.MaxLanes // odd, to use all cache sets
	rest, flags := space[float32](w, 3, most*(1+a.width+a.depth)+keyTile*max(a.depth, a.width)), space[bool](w, 4, 2*tiles)
	take := func(count int) (taken []float32) {
		taken, rest = rest[:count], rest[count:]
		return taken
	}
	b := queryBlock{attention: a, worker: w, scores: kernel.Dense(space[float32](w, 2, most*stride), stride), sight: sight{tiles: flags[:tiles]},
		results: kernel.Dense(take(most*a.width), a.width), asked: kernel.Dense(take(most*a.depth), a.depth), reciprocals: take(most)}
	b.cache = a.newKeyCache(w, flags[tiles:], rest)
	blocksPerHead := ceilDiv(a.queries, a.blockQueries)
	for task := range w.tasks() {
		b.head, b.query = task/blocksPerHead*a.blockHeads, task%blocksPerHead*a.blockQueries
		b.count, b.keys = min(a.blockQueries, a.queries-b.query), a.keys
		if a.starts != nil {
			starts, sequence := elements[int64](a.starts, w.Memory), b.head/a.heads
			b.shift, b.keys = int(starts[sequence])-sequence*a.queries, min(int(starts[sequence+1]-starts[sequence]), a.keys)
			b.count = min(b.count, b.keys-b.query)
		}
		if b.rows = b.count * a.blockHeads; b.rows > 0 {
			b.attend()
		}
	}
}

func (b *queryBlock) attend() {
	b.turnTo(b.head / b.group)
	for h := range b.blockHeads {
		b.call(b.widen, b.asked.At(h*b.count, 0), b.q.matrix(b.Memory, b.head+h, b.shift+b.query, b.count), kernel.Zeros(), b.count, b.depth)
	}
	if b.look(b.mask); !b.weigh() {
		b.look(nil)
		b.weigh()
	}
	clear(floatRow(b.results, 0, b.rows*b.width))
	for first, count := range b.visible() {
		b.addValues(first, count)
	}
	b.call(b.times, b.results, b.results, kernel.Dense(b.reciprocals, 0).Transposed(), b.rows, b.width)
	for row := 0; row < b.rows && (b.Causal || b.mask != nil || b.bias != nil); row++ {
		if slices.ContainsFunc(floatRow(b.results, row, b.width), func(x float32) bool { return x != x }) {
			b.attendCarefully(row)
		}
	}
	for h := range b.blockHeads {
		first := (b.head/b.heads*b.queries+b.shift+b.query)*b.heads + b.head%b.heads + h
		b.Store(b.epilogue, program.Block{Row: first, Rows: b.count, Cols: b.width}, b.results.At(h*b.count, 0))
	}
}

// weigh leaves each row's weights in scores. It reports whether they are right for the keys out of
// sight too, which they are not if a Filler gives those a weight.
func (b *queryBlock) weigh() (complete bool) {
	const vanishing = 200 // how far below the largest score the weight is 0
	for first, count := range b.visible() {
		b.score(first, count)
		scores := b.scores.At(0, first)
		b.call(b.times, scores, scores, kernel.Tile{P: unsafe.Pointer(&b.scale)}, b.rows, count)
		for h := 0; h < b.blockHeads && b.bias != nil; h++ {
			own := scores.At(h*b.count, 0)
			b.call(b.plus, own, own, b.bias.matrix(b.Memory, b.head+h, b.query, b.count).At(0, first), b.count, count)
		}
	}
	complete = true
	for row := range b.rows {
		b.hide(row)
		largest := b.exponentiate(row)
		complete = complete && (b.Filler == 0 || b.mask == nil || float64(largest)-b.Filler > vanishing)
	}
	return complete
}

// exponentiate turns a row of scores into weights, and notes what scales their sum to 1.
func (b *queryBlock) exponentiate(row int) (largest float32) {
	if b.reciprocals[row] = 0; b.keys == 0 {
		return 0
	}
	start, end := b.aligned()
	b.row = kernel.Row{Src: b.scores.At(row, start).P, Len: end - start}
	largest = b.kernels.Largest(&b.row)
	shift, sum := largest, 0.0
	if b.ZeroIfBlind && math.IsInf(float64(largest), -1) {
		shift = 0
	}
	const piece = 8 * keyTile // each is summed alone, wherever the visible keys begin
	for at := start - start%piece; at < end; at += piece {
		scores := b.scores.At(row, max(at, start))
		sum += b.total(b.kernels.Exponentiate, scores, scores, min(at+piece, end)-max(at, start), shift)
	}
	if sum != 0 {
		b.reciprocals[row] = float32(1 / sum)
	}
	return largest
}
