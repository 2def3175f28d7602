package step

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// wholePanels is the packing of a dense [columns, depth] matrix of words into panels, of which the
// last is as wide as the others. It serves the integers, the scales and the zeros of packed weights.
type wholePanels struct {
	name        string
	kernels     *kernel.Set
	start       int // in bytes
	cols, depth int
}

func (p *wholePanels) tactic() string { return p.name }
func (p *wholePanels) size() int      { return p.depth * roundUp(p.cols, p.kernels.Panel) }
func (p *wholePanels) tasks() int     { return ceilDiv(p.cols, p.kernels.Panel) }

func (p *wholePanels) pack(w *worker, dst []float32, src []byte, task int) {
	width := p.kernels.Panel
	cols, panel := min(width, p.cols-task*width), dst[task*width*p.depth:][:width*p.depth]
	clear(panel)
	from := checkedTile(src[p.start:], 4, task*width*p.depth, axis{p.depth, 1}, axis{cols, p.depth})
	w.move(p.kernels, kernel.Dense(panel, width), from, p.depth, cols)
}

func packedWeights(c *Compiled) (specs []weightSpec) {
	for i, o := range c.source.Inputs[1:] {
		size := 4
		if i == 0 {
			size = 1
		}
		cols, depth := int(o.Shape[0].Eval(nil)), int(sym.Product(o.Shape[1:]).Eval(nil))*size/4
		specs = append(specs, weightSpec{1 + i, o, sym.Int(depth * roundUp(cols, blockColumns)), func(w operand) packing {
			return &wholePanels{fmt.Sprint("packed-int", c.source.Bits), c.kernels, w.offset * size, cols, depth}
		}})
	}
	return specs
}

// A packedProduct multiplies by weights of a few bits. They become floats in registers for a row or
// two, and in the first-level cache for more, with the same sums. Where its input may be rounded,
// 4-bit weights stay integers.
type packedProduct struct {
	*Compiled
	x           operand
	widen       kernel.Func
	expand, dot func(*kernel.Blocks)
	parts       []*packer
	panels      [3][]float32 // integers, scales, zeros
	middle      []float32    // a row of zeros, if the weights have none
	blocks      int
	inIntegers  bool
	loop        *program.Loop
	grid        grid
}

func bindPacked(c *Compiled, sizes []int64) Bound {
	s := &c.source
	p := &packedProduct{
		Compiled: c, x: bindOperand(s.Inputs[0], sizes), loop: c.bindEpilogue(sizes), blocks: int(s.Inputs[1].Shape[1].Eval(nil)),
		expand: c.kernels.Expand[s.Bits], dot: c.kernels.Dot[s.Bits], inIntegers: s.RoundsInput && s.Bits == 4 && s.Block%32 == 0,
		middle: slices.Repeat([]float32{float32(s.Middle())}, c.kernels.Panel),
	}
	p.widen = c.kernels.Cast(p.x.dtype, tensor.Float32)
	start := 0
	for _, spec := range packedWeights(c) {
		o := bindOperand(spec.operand, sizes)
		part := c.newPacker(spec.input, spec.packing(o), o)
		if p.parts = append(p.parts, part); !part.constant {
			part.start, start = start, start+part.size()
		}
	}
	p.grid = grid{rows: p.x.axes[0].size, cols: int(s.Shape[1].Eval(sizes)), width: blockColumns}
	return p
}

func (p *packedProduct) run(m *Machine) {
	for i, part := range p.parts {
		p.panels[i] = part.ready(m)
	}
	depth := p.blocks * p.source.Block
	most := copiedElements / max(depth, 1)
	if p.inIntegers {
		most *= 2
	}
	p.grid.height = evenly(p.grid.rows, min(blockRows, max(8*kernel.MaxRows, most)), 1)
	m.spread(p, p.grid.count(), m.threadsFor((p.grid.rows+1)*p.grid.cols*(depth+8)/flopsPerOp))
}

func (p *packedProduct) work(w *worker) {
	width, held := p.kernels.Panel, -1
	sums := space[float32](w, 0, p.grid.height*blockColumns)
	var a kernel.Tile
	for task := range w.tasks() {
		b := p.grid.block(task)
		if b.Row != held {
			a, held = p.prepare(w, b), b.Row
		}
		clear(sums[:b.Rows*blockColumns])
		for col := 0; col < b.Cols && p.blocks > 0; col += width {
			if dst := kernel.Dense(sums[col:], blockColumns); p.inIntegers {
				p.multiplyGroups(w, dst, a, b.Rows, b.Col+col)
			} else {
				p.multiplyFloats(w, dst, a, b.Rows, b.Col+col)
			}
		}
		w.Store(p.loop, b, kernel.Dense(sums, blockColumns))
	}
}

// prepare returns a block's rows of the input, padded with zeros to whole blocks.
func (p *packedProduct) prepare(w *worker, b program.Block) kernel.Tile {
	down, across := p.x.axes[0], p.x.axes[1]
	rows, depth := p.x.tile(w.Memory, b.Row*down.stride, axis{b.Rows, down.stride}, across), p.blocks*p.source.Block
	if p.x.dtype != tensor.Float32 || across.size < depth {
		padded := w.rowBlock(kernel.Float32, b.Rows, depth)
		w.call(p.widen, padded, rows, rows, b.Rows, across.size)
		w.move(p.kernels, padded.At(0, across.size), kernel.Zeros(), b.Rows, depth-across.size)
		rows = padded
	}
	if !p.inIntegers {
		return rows
	}
	groups := kernel.Dense(space[kernel.Group](w, 3, b.Rows*depth/32), depth/32)
	w.call(p.kernels.RoundGroups, groups, rows, rows, b.Rows, depth)
	return groups
}

// locate points the worker's arguments at some blocks of the panel that starts at a column.
func (p *packedProduct) locate(w *worker, col, first, count int) *kernel.Blocks {
	k, width, length := &w.blocks, p.kernels.Panel, p.source.BlockBytes()/4
	at := col*p.blocks + first*width
	k.Words, k.Scales = kernel.Dense(p.panels[0][at*length:][:count*length*width], width), kernel.Dense(p.panels[1][at:][:count*width], width)
	if k.Zeros, k.Count, k.Length = kernel.Dense(p.middle, 0), count, length; len(p.parts) > 2 {
		k.Zeros = kernel.Dense(p.panels[2][at:][:count*width], width)
	}
	return k
}

func (p *packedProduct) multiplyGroups(w *worker, dst, a kernel.Tile, rows, col int) {
	k := p.locate(w, col, 0, p.blocks)
	for row := 0; row < rows; row += k.Rows {
		k.Dst, k.A, k.Rows = dst.At(row, 0), a.At(row, 0), min(kernel.GroupRows, rows-row)
		p.kernels.Grouped(k)
	}
}

func (p *packedProduct) multiplyFloats(w *worker, dst, a kernel.Tile, rows, col int) {
	const runDepth = 256 // of one run of sums, unless a block is longer; it fixes the rounding
	block, width := p.source.Block, p.kernels.Panel
	step := max(1, runDepth/block)
	for first := 0; first < p.blocks; first += step {
		k := p.locate(w, col, first, min(step, p.blocks-first))
		if rows <= 2 {
			for row := range rows {
				k.Dst, k.A = dst.At(row, 0), a.At(row, first*block)
				p.dot(k)
			}
			continue
		}
		k.Dst = kernel.Dense(space[float32](w, 1, step*block*width), width)
		p.expand(k)
		product := &w.product
		*product = kernel.Product{B: k.Dst, Cols: width, Depth: k.Count * block, Ahead: uintptr(unsafe.Pointer(k))}
		for row := 0; row < rows; row += product.Rows {
			product.Rows, product.A, product.Dst, product.Partial = nextRows(rows-row), a.At(row, first*block), dst.At(row, 0), dst.At(row, 0)
			p.kernels.Multiply(product)
		}
	}
}
