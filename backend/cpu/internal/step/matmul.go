package step

import (
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/sym"
)

func matMulWeights(c *Compiled) weightSpec {
	o := c.source.Inputs[1]
	last := len(o.Shape) - 1
	o.Shape = slices.Clone(o.Shape)
	for i := range last - 1 {
		if o.Strides[i] == sym.Zero {
			o.Shape[i] = sym.One
		}
	}
	return weightSpec{1, o, sym.Product(o.Shape[:last-1]).Mul(c.packedRows(o.Shape[last-1])).Mul(paddedColumns(o.Shape[last])), func(b operand) packing {
		return c.inFormat(newMatrices("gemm", c.kernels, b.offset, b.axes[:last-1], b.axes[last-1:last], b.last(0)), b.dtype)
	}}
}

func bindMatMul(c *Compiled, sizes []int64) Bound {
	spec := matMulWeights(c)
	a, b := bindOperand(c.source.Inputs[0], sizes), bindOperand(spec.operand, sizes)
	left := &stridedRows{operand: a, batch: a.axes[:len(a.axes)-2], row: a.last(1)}

	batch, matrices := slices.Clone(left.batch), 1
	for i := range slices.Backward(batch) {
		batch[i].stride = matrices * min(1, b.axes[i].size-1)
		matrices *= b.axes[i].size
	}
	// Matrices that share their weights and follow one another in memory are one taller matrix.
	for i, outer := range slices.Backward(left.batch) {
		if left.row.size == 1 {
			left.row.stride = outer.stride
		}
		if batch[i].stride != 0 || outer.size > 1 && outer.stride != left.row.size*left.row.stride {
			break
		}
		left.row.size *= outer.size
		left.batch, batch = left.batch[:i], batch[:i]
	}
	g := c.newGemm(spec.packing(b), b, sizes)
	g.batch, g.rows = batch, left.row.size
	g.reading(c, left)
	// Packing does not pay for one band of rows, nor for a few if the rows of the second operand lie close together.
	const fewRows, nearRows = 8 * kernel.MaxRows, 256
	if down, across := b.last(1), b.last(0); !g.weights.constant && g.format == kernel.Float32 && g.rows <= fewRows &&
		across.stride == 1 && across.size%c.kernels.Lanes == 0 && down.size > 0 && down.stride > 0 && (down.stride <= nearRows || g.rows <= kernel.MaxRows) {
		g.unpacked = &b
	}
	return g
}

// stridedRows is a first operand that the kernel reads where it lies.
type stridedRows struct {
	operand
	batch axes
	row   axis
}

func (s *stridedRows) rows(w *worker, matrix, row, count int) kernel.Tile {
	return s.tile(w.Memory, s.batch.offset(matrix)+row*s.row.stride, axis{count, s.row.stride}, axis{s.last(0).size, 1})
}
