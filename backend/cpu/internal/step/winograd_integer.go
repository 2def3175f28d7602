package step

import (
	"iter"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/tensor"
)

// Where bytes are multiplied in 16 bits anyway, there is room for the sums of Winograd's F(2x2, 3x3),
// which takes 4 products for 9. Its filters are doubled along each axis to stay whole, so its results
// are exactly four times the convolution's.

const integerPoints = 4 * 4

// integerWinogradPays is winogradPays for integers, whose transformed weights are 32/9 as large.
func integerWinogradPays(w operand) bool {
	in, out := w.last(0).size, w.axes[0].size
	return winogradPays(w) && min(in, out) >= 32 && in%2 == 0
}

// integerFilters is the packing of 3x3 int8 weights as one matrix of WidePairs for each point of the transform.
type integerFilters struct {
	weights operand
	layout  panels
}

func (f *integerFilters) tactic() string { return "winograd-int8" }
func (f *integerFilters) size() int      { return integerPoints * f.layout.size() }
func (f *integerFilters) tasks() int     { return f.layout.count() }

func (f *integerFilters) pack(_ *worker, dst []float32, src []byte, task int) {
	a, first := f.weights.axes, task*f.layout.kernels.Panel
	spread := func(g0, g1, g2 int16) [4]int16 { return [4]int16{2 * g0, g0 + g1 + g2, g0 - g1 + g2, 2 * g2} }
	var points [integerPoints]kernel.Tile
	var cols int
	for point := range points {
		points[point], cols = f.layout.panel(dst[point*f.layout.size():], first)
	}
	for in := range a[3].size {
		for col := range cols {
			taps := checkedTile(src, 1, f.weights.offset+(first+col)*a[0].stride+in*a[3].stride, a[1], a[2])
			var rows [3][4]int16
			for i := range rows {
				tap := func(j int) int16 { return int16(*kernel.Element[int8](taps, i, j)) }
				rows[i] = spread(tap(0), tap(1), tap(2))
			}
			for j := range 4 {
				for i, weight := range spread(rows[0][j], rows[1][j], rows[2][j]) {
					kernel.Element[[2]int16](points[4*i+j], in/2, col)[in%2] = weight
				}
			}
		}
	}
}

// An integerWinograd convolution cuts the output into tiles of 2x2 pixels. Its transforms only add and
// subtract, so they are elementwise kernels, each over a run of tiles along a line.
type integerWinograd struct {
	geometry
	layout   panels
	weights  *packer
	epilogue *program.Loop
	packed   []float32
	grid     grid // of tiles by output channels

	widen, add16, sub16, add32, sub32, shift kernel.Func
	two                                      int32
}

func newIntegerWinograd(g geometry, layout panels, weights *packer, epilogue *program.Loop) *integerWinograd {
	k := layout.kernels
	return &integerWinograd{
		geometry: g, layout: layout, weights: weights, epilogue: epilogue, two: 2, widen: k.Cast(g.image.dtype, tensor.Int16),
		add16: k.Elementwise(ir.Add, tensor.Int16), sub16: k.Elementwise(ir.Sub, tensor.Int16),
		add32: k.Elementwise(ir.Add, tensor.Int32), sub32: k.Elementwise(ir.Sub, tensor.Int32), shift: k.Elementwise(ir.Shr, tensor.Int32),
	}
}

func (c *integerWinograd) run(m *Machine) {
	const mostTiles = 9 * kernel.MaxRows
	c.packed = c.weights.ready(m)
	tiles := c.images * ceilDiv(c.dims[1].out, 2) * ceilDiv(c.dims[2].out, 2)
	c.grid = grid{tiles, c.layout.cols, evenly(tiles, mostTiles, 1), blockColumns}
	m.spread(c, c.grid.count(), m.threadsFor(tiles*integerPoints*c.layout.size()/flopsPerOp))
}

// A tileRun is some neighbouring tiles: the first one's place in its block, and its first output pixel.
type tileRun struct{ first, count, image, y, x int }

func (c *integerWinograd) runs(b program.Block) iter.Seq[tileRun] {
	const most = 16 // so that a transform stays in the first-level cache
	down, across := ceilDiv(c.dims[1].out, 2), ceilDiv(c.dims[2].out, 2)
	return func(yield func(tileRun) bool) {
		for done := 0; done < b.Rows; {
			line, x := (b.Row+done)/across, (b.Row+done)%across
			r := tileRun{done, min(most, b.Rows-done, across-x), line / down, line % down * 2, 2 * x}
			if done += r.count; !yield(r) {
				return
			}
		}
	}
}

// planes is one matrix for each point. They are an odd number of cache lines apart, to use all cache sets.
type planes struct {
	kernel.Tile
	apart int
}

func newPlanes[T any](w *worker, which, count, rows, cols int) planes {
	stride := roundUp(rows*cols, 64) + 64/kernel.Dense([]T(nil), 0).Col
	return planes{kernel.Dense(space[T](w, which, count*stride), cols), stride}
}

func (p planes) at(plane, row int) kernel.Tile { return p.At(row, plane*p.apart) }

// everyOther returns a plane's rows from one on, in steps of two.
func (p planes) everyOther(plane, row int) kernel.Tile {
	t := p.at(plane, row)
	t.Row *= 2
	return t
}

func (c *integerWinograd) work(w *worker) {
	inputs, products := newPlanes[int16](w, 0, integerPoints, c.grid.height, c.channels), newPlanes[int32](w, 1, integerPoints, c.grid.height, blockColumns)
	held, size := -1, c.layout.size()
	for task := range w.tasks() {
		b := c.grid.block(task)
		if b.Row != held {
			for r := range c.runs(b) {
				c.spread(w, inputs, r)
			}
			held = b.Row
		}
		m := multiplication{layout: c.layout, format: kernel.WidePairs, rows: b.Rows, col: b.Col, cols: b.Cols}
		for point := range integerPoints {
			m.dst, m.a = products.at(point, 0), inputs.at(point, 0)
			m.b, m.ahead = c.packed[point*size:], c.packed[(point+1)%integerPoints*size+b.Col*c.layout.depth:]
			w.multiply(&m)
		}
		for r := range c.runs(b) {
			c.collect(w, products, b, r)
		}
	}
}

// differences is the input transform along one axis: each of four values is the sum or the difference of two.
var differences = [4]struct {
	a, b int
	sum  bool
}{{0, 2, false}, {1, 2, true}, {2, 1, false}, {1, 3, false}}

func (c *integerWinograd) spread(w *worker, inputs planes, r tileRun) {
	dy, dx, pixels := &c.dims[1], &c.dims[2], 2*r.count+2
	lines := newPlanes[int16](w, 2, 5, pixels, c.channels) // four of the image, and one that mixes them
	left := r.x - dx.before
	start, end := max(left, 0), min(left+pixels, dx.in)
	for i := range 4 {
		y := r.y - dy.before + i
		inside := y >= 0 && y < dy.in && start < end
		if !inside || end-start < pixels {
			w.call(c.widen, lines.at(i, 0), kernel.Zeros(), kernel.Zeros(), 1, pixels*c.channels)
		}
		if inside {
			src := c.image.run(w.Memory, (r.image*dy.in+y)*dy.stride+start*dx.stride, (end-start)*c.channels)
			w.call(c.widen, lines.at(i, start-left), src, src, 1, (end-start)*c.channels)
		}
	}
	op := [2]kernel.Func{c.sub16, c.add16}
	for i, down := range differences {
		w.call(op[number.Truth(down.sum)], lines.at(4, 0), lines.at(down.a, 0), lines.at(down.b, 0), 1, pixels*c.channels)
		for j, across := range differences {
			w.call(op[number.Truth(across.sum)], inputs.at(4*i+j, r.first), lines.everyOther(4, across.a), lines.everyOther(4, across.b), r.count, c.channels)
		}
	}
}

func (c *integerWinograd) collect(w *worker, products planes, b program.Block, r tileRun) {
	dy, dx := &c.dims[1], &c.dims[2]
	mixed, line := newPlanes[int32](w, 2, 4, r.count, blockColumns), newPlanes[int32](w, 3, 1, 2*r.count, blockColumns)
	op := [2]kernel.Func{c.add32, c.sub32} // the first of two results is m0 + m1 + m2, and the second m1 - m2 - m3
	fold := func(second int, dst, m0, m1, m2 kernel.Tile, rows, cols int) {
		w.call(op[second], dst, m0, m1, rows, cols)
		w.call(op[second], dst, dst, m2, rows, cols)
	}
	for i := range min(2, dy.out-r.y) {
		for j := range 4 {
			fold(i, mixed.at(j, 0), products.at(4*i+j, r.first), products.at(4*i+4+j, r.first), products.at(4*i+8+j, r.first), 1, r.count*blockColumns)
		}
		for j := range 2 {
			fold(j, line.everyOther(0, j), mixed.at(j, 0), mixed.at(j+1, 0), mixed.at(j+2, 0), r.count, b.Cols)
		}
		w.call(c.shift, line.Tile, line.Tile, kernel.Tile{P: unsafe.Pointer(&c.two)}, 1, 2*r.count*blockColumns)
		w.Store(c.epilogue, program.Block{Row: (r.image*dy.out+r.y+i)*dx.out + r.x, Col: b.Col, Rows: min(2*r.count, dx.out-r.x), Cols: b.Cols}, line.Tile)
	}
}
