package step

import (
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// The blocking of a product. A block of the second operand stays in the second-level cache while
// the rows of the first, which need no packing, stream past it.
const (
	maxDepth     = 768      // of one run of sums; it fixes the rounding
	blockWeights = 48 << 10 // elements of the second operand in one block
	blockColumns = 64       // a block's width is a multiple of this
	blockRows    = 264
	// flopsPerOp is how many multiply-adds take as long as one of the operations that grain counts.
	flopsPerOp = 4
)

// A multiplication is dst = a x some columns of b, finished.
type multiplication struct {
	dst, a    kernel.Tile
	b         []float32
	layout    panels
	format    kernel.Format
	spills    [][]kernel.Spill // by panel
	unpacked  kernel.Tile      // if present, it stands for b
	initial   kernel.Tile      // if present, a row that all sums start from
	rows      int
	col, cols int
	finish    kernel.Finish
	sums      kernel.Tile // holds the sums between runs of depth; it may be dst
	ahead     []float32   // the weights that come next

	// If there is an epilogue, dst holds one strip of rows at a time, on its way to block.
	epilogue *program.Loop
	block    program.Block
}

func (w *worker) multiply(m *multiplication) {
	p, depth := &w.product, m.layout.depth
	run, strip := max(depth, 1), stripRows(m.format, m.cols)
	if splitsDepth(m.format, depth) {
		run = evenly(depth, maxDepth, 16)
	}
	if m.epilogue == nil && m.cols <= m.layout.kernels.Panel {
		strip = m.rows
	}
	p.Format, p.Partial, p.Finish = m.format, kernel.Tile{}, kernel.Finish{}
	for start := 0; start < max(depth, 1); start += run {
		p.Depth = min(run, depth-start)
		m.lookAhead(p, start+p.Depth)
		for top := 0; top < m.rows; top += strip {
			rows := min(strip, m.rows-top)
			if m.epilogue == nil || start+run < depth {
				m.multiplyStrip(p, start, top, rows)
				continue
			}
			block := program.Block{Row: m.block.Row + top, Col: m.block.Col, Rows: rows, Cols: m.cols}
			w.Prefetch(m.epilogue, block)
			m.multiplyStrip(p, start, top, rows)
			w.Store(m.epilogue, block, m.dst)
		}
	}
}

// splitsDepth reports whether sums are made in several runs. Those of integers lose nothing in one.
func splitsDepth(f kernel.Format, depth int) bool { return depth > maxDepth && !f.IsInteger() }

// multiplyStrip does one run of depth for some rows.
func (m *multiplication) multiplyStrip(p *kernel.Product, start, top, rows int) {
	k, dst := m.layout.kernels, m.dst
	if m.epilogue == nil {
		dst = dst.At(top, 0)
	}
	for col := 0; col < m.cols; col += p.Cols {
		p.B, p.Cols, p.NextPanel = m.panel(m.col + col)
		if p.Spills = nil; m.spills != nil {
			p.Spills = m.spills[(m.col+col)/k.Panel]
		}
		if rows == 1 && k.Wide && m.cols-col >= kernel.RowWidth && !m.spillsIn(m.col+col) {
			p.Cols = kernel.RowWidth
		}
		if p.B = p.B.At(start, 0); m.initial.P != nil {
			p.Partial = m.initial.At(0, m.col+col)
		}
		for row := 0; row < rows; row += p.Rows {
			p.Rows, p.A, p.Dst = nextRows(rows-row), m.a.At(top+row, start), m.sums.At(top+row, col)
			if start > 0 {
				p.Partial = p.Dst
			}
			if start+p.Depth == m.layout.depth {
				p.Dst, p.Finish = dst.At(row, col), m.finish.At(top+row, col)
			}
			k.Multiply(p)
		}
	}
}

// panel returns the panel that starts at a column, how many columns it has, and the bytes to the next.
func (m *multiplication) panel(col int) (t kernel.Tile, cols, next int) {
	if width := m.layout.kernels.Panel; m.unpacked.P != nil {
		return m.unpacked.At(0, col), min(width, m.layout.cols-col), 4 * width
	}
	t, cols = m.layout.panelIn(m.format, m.b, col)
	return t, cols, t.Row * m.layout.depth
}

// spillsIn reports whether there are spills in any panel of the widest product from a column on.
func (m *multiplication) spillsIn(col int) bool {
	width := m.layout.kernels.Panel
	return m.spills != nil && slices.ContainsFunc(m.spills[col/width:][:kernel.RowWidth/width], func(s []kernel.Spill) bool { return s != nil })
}

// nextRows returns how many of the rows that are left go into one product. It avoids leaving so
// few for the last that it waits on its loads.
func nextRows(left int) int {
	whole, rest := left/kernel.MaxRows*kernel.MaxRows, left%kernel.MaxRows
	switch {
	case whole == 0:
		return rest
	case rest == 0 || rest > 2:
		return whole
	case whole > kernel.MaxRows:
		return whole - kernel.MaxRows
	}
	return (left + 1) / 2
}

// aheadStep shares the fetching of so many bytes for each unit of depth among the products of so many rows, a cache line at most.
func aheadStep(bytes, rows int) int { return min(64, ceilDiv(bytes, ceilDiv(rows, kernel.MaxRows))) }

// lookAhead spreads the fetching of the next block of weights over the products of this one.
// Weights are usually too many for any cache, and the first rows would otherwise wait for memory.
func (m *multiplication) lookAhead(p *kernel.Product, nextDepth int) {
	next := unsafe.Pointer(unsafe.SliceData(m.ahead))
	if nextDepth < m.layout.depth {
		panel, _, _ := m.panel(m.col)
		next = panel.At(nextDepth, 0).P
	}
	p.Ahead, p.AheadStep = uintptr(next), aheadStep(m.format.Bytes()*m.layout.kernels.Panel, m.rows)
	if next == nil {
		p.Ahead, p.AheadStep = uintptr(m.a.P), 0
	}
}

// A rowSource provides the first operand of a gemm.
type rowSource interface {
	// rows returns some rows of one matrix. They last until the worker's next call.
	rows(w *worker, matrix, row, count int) kernel.Tile
}

// A gemm is a batch of matrix products, with an epilogue.
type gemm struct {
	source     rowSource
	weights    *packer
	layout     panels
	format     kernel.Format
	spills     [][]kernel.Spill
	unpacked   *operand // the second operand, if it is read where it lies
	each       int      // words from one packed matrix to the next
	batch      axes     // its strides count packed matrices
	rows       int
	sideBySide bool // the results of the batch are groups of columns, rather than of rows
	maxRows    int  // in one block

	epilogue *program.Loop
	head     *program.Head
	packed   []float32
	grid     grid
}

// newGemm returns the product by some packed matrices. The caller describes its first operand.
func (c *Compiled) newGemm(p packing, weights operand, sizes []int64) *gemm {
	g := &gemm{weights: c.newPacker(1, p, weights), format: c.format, spills: c.spills, maxRows: blockRows, epilogue: c.bindEpilogue(sizes)}
	switch p := p.(type) {
	case *matrices:
		g.layout, g.each = p.layout, p.layout.size()
	case *compactMatrices:
		g.layout, g.each = p.layout, p.each()
	}
	g.head = g.epilogue.TakeHead()
	return g
}

// copiedElements keeps a block of rows that were copied in the second-level cache, beside a block of weights.
const copiedElements = 112 << 10

// copying takes a source that makes its rows in the worker's memory.
func (g *gemm) copying(source rowSource) {
	g.source, g.maxRows = source, min(blockRows, max(4*kernel.MaxRows, copiedElements/max(1, g.layout.depth)))
}

// reading takes rows that lie in memory, and converts them if they are not float32.
func (g *gemm) reading(c *Compiled, rows *stridedRows) {
	if g.source = rows; rows.dtype != tensor.Float32 {
		stage, _ := c.stage()
		g.copying(&stagedRows{rows, stage, g.format, rows.last(0).size})
	}
}

func (g *gemm) run(m *Machine) {
	if g.unpacked == nil {
		g.packed = g.weights.ready(m)
	}
	batch, depth, cols := g.batch.count(), g.layout.depth, g.layout.cols
	threads := m.threadsFor(batch * (g.rows + 4) * cols * (depth + 8) / flopsPerOp)
	width := blockColumns * max(1, min(8, blockWeights/blockColumns/max(depth, 1)))
	g.grid = grid{g.rows, cols, evenly(g.rows, g.maxRows, kernel.MaxRows), evenly(cols, width, blockColumns)}
	// Threads end together only if there are enough tasks. Cutting the longer side repeats the fewest reads.
	for threads > 1 && batch*g.grid.count() < 6*threads {
		canNarrow, canShorten := g.grid.width > blockColumns, g.grid.height > 4*kernel.MaxRows
		if canNarrow && (cols > g.rows || !canShorten) {
			g.grid.width = roundUp(g.grid.width/2, blockColumns)
		} else if canShorten {
			g.grid.height = roundUp(g.grid.height/2, kernel.MaxRows)
		} else {
			break
		}
	}
	m.spread(g, batch*g.grid.count(), threads)
}

func (g *gemm) work(w *worker) {
	m := multiplication{layout: g.layout, format: g.format}
	blocks, across, held := g.grid.count(), g.grid.across(), -1
	for task := range w.tasks() {
		matrix, b := task/blocks, g.grid.block(task%blocks)
		if task/across != held {
			m.a, held = g.source.rows(w, matrix, b.Row, b.Rows), task/across
		}
		m.rows, m.col, m.cols = b.Rows, b.Col, b.Cols
		g.locateWeights(w, &m, g.batch.offset(matrix), across > 1)
		if g.sideBySide {
			b.Col += matrix * g.layout.cols
		} else {
			b.Row += matrix * g.rows
		}
		m.block = b
		m.finish, m.dst = g.head.Locate(w.Memory, b)
		stride := roundUp(b.Cols, kernel.MaxLanes)
		if !g.head.Complete {
			m.dst, m.epilogue = kernel.Dense(space[float32](w, 0, stripRows(g.format, b.Cols)*stride), stride), g.epilogue
		}
		if splitsDepth(g.format, g.layout.depth) {
			m.sums = kernel.Dense(space[float32](w, 1, b.Rows*stride), stride)
		}
		w.multiply(&m)
	}
}

func (g *gemm) locateWeights(w *worker, m *multiplication, matrix int, inBlocks bool) {
	if o := g.unpacked; o != nil {
		m.unpacked = o.tile(w.Memory, o.axes[:len(o.axes)-2].offset(matrix), o.last(1), o.last(0))
		return
	}
	if m.b = g.packed[matrix*g.each:]; g.spills != nil {
		m.spills = g.spills[matrix*g.layout.count():]
	}
	if words := g.layout.size() * g.format.Bytes() / 4; g.each > words {
		m.initial = kernel.Dense(m.b[words:], 0)
	}
	if inBlocks {
		m.ahead = m.b[(m.col+m.cols)%g.layout.cols*g.layout.depth*g.format.Bytes()/4:]
	}
}

// stripRows returns how many rows of results the first-level cache can keep for an epilogue.
// Integer operands leave more room, and are multiplied so fast that a strip's setting up shows.
func stripRows(f kernel.Format, cols int) int {
	results := program.TileSize
	if f.IsInteger() {
		results *= 2
	}
	return max(1, results/roundUp(max(cols, 1), kernel.MaxLanes)/kernel.MaxRows) * kernel.MaxRows
}
