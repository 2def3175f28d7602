package step

import (
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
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

// A multiplication is dst = a x some columns of b, put through the stages of a head.
type multiplication struct {
	dst, a     kernel.Tile
	b          []float32
	layout     panels
	rows       int
	col, cols  int
	stages     program.Stages
	sums       kernel.Tile // holds the sums between runs of depth; it may be dst
	ahead      []float32   // the weights that come next
	afterwards *program.Loop
	block      program.Block // where dst lies in afterwards
}

// multiply does a multiplication, and runs the rest of the epilogue on strips that are still in
// the first-level cache.
func (w *worker) multiply(m *multiplication) {
	k, p, depth := m.layout.kernels, &w.product, m.layout.depth
	run, strip := depth, m.rows
	if depth > maxDepth {
		run = evenly(depth, maxDepth, 16)
	}
	if m.afterwards != nil {
		strip = stripRows(m.cols)
	}
	*p = kernel.Product{}
	for start := 0; start == 0 || start < depth; start += max(run, 1) {
		p.Depth = min(run, depth-start)
		final := start+run >= depth
		m.lookAhead(p, start+p.Depth, run)
		for top := 0; top < m.rows; top += strip {
			bottom := min(top+strip, m.rows)
			for row := top; row < bottom; row += p.Rows {
				p.Rows, p.A = nextRows(bottom-row), m.a.At(row, start)
				for col := 0; col < m.cols; col += k.Panel {
					p.B, p.Cols = m.layout.panel(m.b, m.col+col)
					p.B, p.Dst = p.B.At(start, 0), m.sums.At(row, col)
					if start > 0 {
						p.Partial = p.Dst
					}
					if final {
						m.finish(p, row, top, col)
					}
					k.Multiply(p)
					p.Ahead += uintptr(p.AheadStep * p.Depth)
				}
			}
			if final && m.afterwards != nil {
				w.Store(m.afterwards, program.Block{Row: m.block.Row + top, Col: m.block.Col, Rows: bottom - top, Cols: m.cols}, m.dst)
			}
		}
	}
}

// nextRows avoids leaving so few rows for the last product that it waits on its loads.
func nextRows(left int) int {
	if left > kernel.MaxRows && left < kernel.MaxRows+4 {
		return (left + 1) / 2
	}
	return min(left, kernel.MaxRows)
}

// finish aims the last product of a tile at dst, which holds only one strip if an epilogue follows.
func (m *multiplication) finish(p *kernel.Product, row, top, col int) {
	s := &m.stages
	p.Dst, p.Rectify = m.dst.At(row-top, col), s.Rectify
	p.Scale, p.Bias, p.Residual = s.Scale.At(0, col).P, s.Bias.At(0, col).P, s.Residual.At(row, col)
}

// lookAhead spreads the fetching of the next block of weights over the products of this one.
// Weights are usually too many for any cache, and the first rows would otherwise wait for memory.
func (m *multiplication) lookAhead(p *kernel.Product, nextDepth, run int) {
	next := unsafe.Pointer(unsafe.SliceData(m.ahead))
	if nextDepth < m.layout.depth {
		panel, _ := m.layout.panel(m.b, m.col)
		next = panel.At(nextDepth, 0).P
	}
	p.Ahead, p.AheadStep = uintptr(next), min(64, ceilDiv(4*m.layout.kernels.Panel, ceilDiv(m.rows, kernel.MaxRows)))
	if next == nil || run == 0 {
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
	batch      axes // its strides count packed matrices
	rows       int
	sideBySide bool // the results of the batch are groups of columns, rather than of rows
	maxRows    int  // in one block

	epilogue *program.Loop
	head     *program.Head
	packed   []float32
	grid     grid
}

func (g *gemm) setEpilogue(l *program.Loop) *gemm {
	g.epilogue, g.head = l, l.TakeHead()
	return g
}

func (g *gemm) run(m *Machine) {
	g.packed = g.weights.ready(m)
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
	m := multiplication{layout: g.layout}
	blocks, across, held := g.grid.count(), g.grid.across(), -1
	for task := range w.tasks() {
		matrix, b := task/blocks, g.grid.block(task%blocks)
		if task/across != held {
			m.a, held = g.source.rows(w, matrix, b.Row, b.Rows), task/across
		}
		m.b = g.packed[g.batch.offset(matrix)*g.layout.size():]
		m.rows, m.col, m.cols, m.ahead = b.Rows, b.Col, b.Cols, nil
		if next := b.Col + b.Cols; across > 1 {
			m.ahead = m.b[next%g.layout.cols*g.layout.depth:]
		}
		if g.sideBySide {
			b.Col += matrix * g.layout.cols
		} else {
			b.Row += matrix * g.rows
		}
		m.block, m.stages = b, g.head.Stages(w.Memory, b)
		m.dst = m.stages.Output
		if stride := roundUp(b.Cols, kernel.MaxLanes); !g.head.Complete {
			m.dst, m.afterwards = kernel.Dense(space[float32](w, 0, stripRows(b.Cols)*stride), stride), g.epilogue
		}
		if stride := roundUp(b.Cols, kernel.MaxLanes); g.layout.depth > maxDepth {
			m.sums = kernel.Dense(space[float32](w, 1, b.Rows*stride), stride)
		}
		w.multiply(&m)
	}
}

// stripRows returns how many rows of results are handed to the epilogue at a time.
func stripRows(cols int) int {
	return max(1, program.TileSize/roundUp(cols, kernel.MaxLanes)/kernel.MaxRows) * kernel.MaxRows
}
