package step

import (
	"fmt"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// formatOf returns the format in which a MatMul or a Conv multiplies.
func formatOf(s *plan.Step, k *kernel.Set) kernel.Format {
	switch x, w := s.Inputs[0].Buffer.DType, s.Inputs[1].Buffer.DType; {
	case w == tensor.Int8:
		return k.Integers
	case x == tensor.Float16 || x == tensor.Float32 && w == tensor.Float16:
		return kernel.Float16
	case x == tensor.BFloat16 || w == tensor.BFloat16:
		return kernel.BFloat16
	}
	return kernel.Float32
}

// compactMatrices is the packing of matrices of 16-bit floats or 8-bit integers, which stay that size.
// The depth of its panels counts the format's units, and the last of those is padded with zeros.
type compactMatrices struct {
	*matrices
	format kernel.Format
	source tensor.DType
	// added is what staging adds to each element of the first operand. If it is not 0, each matrix
	// is followed by the row of sums that cancels it.
	added int32
}

// inFormat returns the packing of matrices in the step's format.
func (c *Compiled) inFormat(m *matrices, source tensor.DType) packing {
	if c.format == kernel.Float32 {
		return m
	}
	_, added := c.stage()
	m.layout.depth = ceilDiv(m.layout.depth, c.format.Depth())
	return &compactMatrices{m, c.format, source, added}
}

// stage returns the kernel that prepares the first operand of a product.
func (c *Compiled) stage() (f kernel.Func, added int32) {
	return c.kernels.Stage(c.source.Inputs[0].Buffer.DType, c.format)
}

func (m *compactMatrices) tactic() string {
	return fmt.Sprintf("%s-%v", m.name, m.element())
}

func (m *compactMatrices) element() tensor.DType {
	switch m.format {
	case kernel.Float16:
		return tensor.Float16
	case kernel.BFloat16:
		return tensor.BFloat16
	}
	return tensor.Int8
}

func (m *compactMatrices) size() int { return m.batch.count() * m.each() }

// panelWords returns the size of one matrix's panels, and each that of all that the matrix has.
func (m *compactMatrices) panelWords() int { return m.layout.size() * m.format.Bytes() / 4 }

func (m *compactMatrices) each() int {
	if m.added == 0 {
		return m.panelWords()
	}
	return m.panelWords() + roundUp(m.layout.cols, m.layout.kernels.Lanes)
}

func (m *compactMatrices) pack(w *worker, dst []float32, src []byte, task int) {
	matrix, col := task/m.layout.count(), task%m.layout.count()*m.layout.kernels.Panel
	dst = dst[matrix*m.each():]
	panel, cols := m.layout.panelIn(m.format, dst, col)
	clear(unsafe.Slice((*byte)(panel.P), panel.Row*m.layout.depth))
	convert, unit := m.layout.kernels.Cast(m.source, m.element()), m.format.Depth()
	for i := range m.outer.count() {
		from := checkedTile(src, m.source.Size(), m.offset+m.batch.offset(matrix)+m.outer.offset(i)+col*m.columns.stride, m.inner, axis{cols, m.columns.stride})
		for first := range min(unit, m.inner.size) { // the rows that have one place in their units
			depth, rows := i*m.inner.size+first, from.At(first, 0)
			to := panel.At(depth/unit, 0)
			to.P, rows.Row = unsafe.Add(to.P, depth%unit), unit*rows.Row
			w.call(convert, to, rows, rows, ceilDiv(m.inner.size-first, unit), cols)
		}
	}
	for c := 0; m.added != 0 && c < cols; c++ {
		var total int32
		for row := range m.layout.depth {
			for _, weight := range kernel.Element[[4]int8](panel, row, c) {
				total += int32(weight)
			}
		}
		*(*int32)(unsafe.Pointer(&dst[m.panelWords()+col+c])) = -m.added * total
	}
}

// stagedRows is a first operand that is converted, a block of rows at a time.
type stagedRows struct {
	rowSource
	stage  kernel.Func
	format kernel.Format
	depth  int
}

func (s *stagedRows) rows(w *worker, matrix, row, count int) kernel.Tile {
	src, block := s.rowSource.rows(w, matrix, row, count), w.rowBlock(s.format, count, s.depth)
	w.call(s.stage, block, src, src, count, s.depth)
	return block
}

// rowBlock returns room for some rows of a first operand, as a tile of its elements.
func (w *worker) rowBlock(f kernel.Format, count, depth int) kernel.Tile {
	stride := roundUp(ceilDiv(depth, f.Depth()), kernel.MaxLanes) | kernel.MaxLanes // odd, to use all cache sets
	block := kernel.Dense(space[float32](w, 2, count*stride), stride)
	block.Col /= f.Depth()
	return block
}
