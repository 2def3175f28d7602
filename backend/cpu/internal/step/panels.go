package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
)

// panels is the layout of a product's second operand: its columns are cut into panels as wide as
// one kernel.Product, and each panel is dense, so that the kernel reads one stream. The last panel
// is padded with zeros to whole vectors.
type panels struct {
	kernels     *kernel.Set
	depth, cols int
}

func (p panels) size() int  { return p.depth * roundUp(p.cols, p.kernels.Lanes) }
func (p panels) count() int { return ceilDiv(p.cols, p.kernels.Panel) }

// panel returns the panel that starts at a column, and how many of the matrix's columns it has.
func (p panels) panel(data []float32, col int) (t kernel.Tile, cols int) {
	return p.panelIn(kernel.Float32, data, col)
}

// panelIn is panel for any format.
func (p panels) panelIn(f kernel.Format, data []float32, col int) (t kernel.Tile, cols int) {
	cols = min(p.kernels.Panel, p.cols-col)
	width := (cols + p.kernels.Lanes - 1) &^ (p.kernels.Lanes - 1)
	size := f.Bytes()
	t = kernel.Dense(data[col*p.depth*size/4:][:width*p.depth*size/4], 0)
	return kernel.Tile{P: t.P, Row: width * size, Col: size}, cols
}

// fill stores rows rows of the panel that starts at a column, from row on. src starts there too.
func (p panels) fill(w *worker, data []float32, src kernel.Tile, row, col, rows int) {
	dst, cols := p.panel(data, col)
	w.move(p.kernels, dst.At(row, 0), src, rows, cols)
	if padding := dst.Row/4 - cols; padding > 0 {
		w.move(p.kernels, dst.At(row, cols), kernel.Zeros(), rows, padding)
	}
}

// fillAll stores a whole matrix.
func (p panels) fillAll(w *worker, data []float32, src kernel.Tile) {
	for col := 0; col < p.cols && p.depth > 0; col += p.kernels.Panel {
		p.fill(w, data, src.At(0, col), 0, col, p.depth)
	}
}

// matrices is the packing of some strided matrices into panels.
type matrices struct {
	name    string
	layout  panels
	offset  int
	batch   axes
	outer   axes // with inner, the depth
	inner   axis
	columns axis
}

func newMatrices(name string, k *kernel.Set, offset int, batch, depth axes, columns axis) *matrices {
	last := len(depth) - 1
	return &matrices{name, panels{k, depth.count(), columns.size}, offset, batch, depth[:last], depth[last], columns}
}

func (m *matrices) tactic() string { return m.name }
func (m *matrices) size() int      { return m.batch.count() * m.layout.size() }
func (m *matrices) tasks() int     { return m.batch.count() * m.layout.count() }

func (m *matrices) pack(w *worker, dst []float32, src []byte, task int) {
	matrix, col := task/m.layout.count(), task%m.layout.count()*m.layout.kernels.Panel
	columns := axis{min(m.layout.kernels.Panel, m.columns.size-col), m.columns.stride}
	for i := range m.outer.count() {
		from := checkedTile(src, 4, m.offset+m.batch.offset(matrix)+m.outer.offset(i)+col*columns.stride, m.inner, columns)
		m.layout.fill(w, dst[matrix*m.layout.size():], from, i*m.inner.size, col, m.inner.size)
	}
}
