package step

import (
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
)

const (
	winogradPoints = 6 * 6
	winogradGrowth = 1 + winogradPoints/(3*3) // of the weights, which are kept as they are too
	widenedRows    = 64                       // enough tiles to pay for transforming a task's weights
)

// winogradPays reports whether 3x3 weights are worth transforming. With few channels the transforms
// outweigh the products. With many, images are small, and reading four times the weights does.
func winogradPays(w operand) bool {
	in, out := w.last(0).size, w.axes[0].size
	return w.axes[1].size == 3 && w.axes[2].size == 3 && min(in, out) >= 16 && in*out <= 256*256 && in <= maxDepth
}

// winogradPacking keeps weights transformed only while that costs little memory.
func winogradPacking(k *kernel.Set, w operand) packing {
	const maxTransformed = 128 * 128
	taps := newMatrices("winograd", k, w.offset, w.axes[1:3], w.axes[3:], w.axes[0])
	if in, out := w.last(0).size, w.axes[0].size; in*out <= maxTransformed {
		return &winogradFilters{w, panels{k, in, out}, taps}
	}
	return winogradTaps{taps}
}

// winogradTaps is the packing of 3x3 weights as one matrix for each tap. Each task transforms its own.
type winogradTaps struct{ *matrices }

// winogradFilters is the packing of 3x3 weights as one matrix for each point of the transform,
// and after those one for each tap.
type winogradFilters struct {
	weights operand
	layout  panels
	taps    *matrices
}

func (f *winogradFilters) tactic() string { return "winograd" }
func (f *winogradFilters) size() int      { return winogradPoints*f.layout.size() + f.taps.size() }
func (f *winogradFilters) tasks() int     { return f.layout.count() }

func (f *winogradFilters) pack(w *worker, dst []float32, src []byte, task int) {
	for tap := range 9 {
		f.taps.pack(w, dst[winogradPoints*f.layout.size():], src, tap*f.layout.count()+task)
	}
	a, first := f.weights.axes, task*f.layout.kernels.Panel
	cols := min(f.layout.kernels.Panel, f.layout.cols-first)
	rows := kernel.Dense(space[float32](w, 0, winogradPoints*cols), cols)
	for in := range f.layout.depth {
		for col := range cols {
			taps := checkedTile(src, 4, f.weights.offset+(first+col)*a[0].stride+in*a[3].stride, a[1], a[2])
			var filter [3][3]float64
			for i := range 9 {
				filter[i/3][i%3] = float64(*kernel.Element[float32](taps, i/3, i%3))
			}
			for point, weight := range kernel.TransformFilter(&filter) {
				*kernel.Element[float32](rows, point, col) = weight
			}
		}
		for point := range winogradPoints {
			f.layout.fill(w, dst[point*f.layout.size():], rows.At(point, 0), in, first, 1)
		}
	}
}

// A winograd convolution cuts the output into tiles of 4x4 pixels. A task takes some tiles through
// the input transform, the products and the output transform without leaving the cache.
type winograd struct {
	geometry
	layout   panels
	weights  *packer
	epilogue *program.Loop
	widens   bool // the weights are winogradTaps
	packed   []float32
	grid     grid // of tiles by output channels
}

func (c *winograd) tilesDown() int   { return ceilDiv(c.dims[1].out, 4) }
func (c *winograd) tilesAcross() int { return ceilDiv(c.dims[2].out, 4) }

// locate returns the image of a tile, and its first output pixel.
func (c *winograd) locate(tile int) (image, y, x int) {
	row := tile / c.tilesAcross()
	return row / c.tilesDown(), row % c.tilesDown() * 4, tile % c.tilesAcross() * 4
}

func (c *winograd) run(m *Machine) {
	const blockElements = 128 << 10
	c.packed = c.weights.ready(m)
	tiles, in, out := c.images*c.tilesDown()*c.tilesAcross(), c.layout.depth, c.layout.cols
	threads := m.threadsFor(tiles * winogradPoints * in * out / flopsPerOp)
	height := max(4*kernel.MaxRows, min(8*kernel.MaxRows, blockElements/winogradPoints/(in+blockColumns)))
	if c.widens {
		height = max(height, min(widenedRows, tiles*ceilDiv(out, blockColumns)/(2*threads)))
	}
	c.grid = grid{tiles, out, evenly(tiles, height, 1), blockColumns}
	if blocks := ceilDiv(tiles, c.grid.height); out <= blockColumns {
		c.grid.height = ceilDiv(tiles, roundUp(blocks, threads))
	}
	m.spread(c, c.grid.count(), threads)
}

func (c *winograd) work(w *worker) {
	// The planes of the points are an odd number of cache lines apart, to use all cache sets.
	planes := func(which, cols int) kernel.Tile {
		stride := roundUp(c.grid.height*cols, kernel.MaxLanes) | kernel.MaxLanes
		return kernel.Tile{P: kernel.Dense(space[float32](w, which, winogradPoints*stride), 0).P, Row: 4 * stride, Col: 4 * cols}
	}
	inputs, products := planes(0, c.channels), planes(1, blockColumns) // [point, tile]
	matrix := func(planes kernel.Tile, point int) kernel.Tile {
		return kernel.Tile{P: planes.At(point, 0).P, Row: planes.Col, Col: 4}
	}
	held := -1
	var direct [max(8*kernel.MaxRows, widenedRows)]bool // for each tile of the held rows
	for task := range w.tasks() {
		b := c.grid.block(task)
		if b.Row != held {
			for i := range b.Rows {
				w.patch = kernel.Patch{Dst: square(inputs, i), Src: c.pixelsOf(w, b.Row+i), Channels: c.channels}
				c.layout.kernels.Spread(&w.patch)
				direct[i] = c.hasOutlier(w, w.patch.Src, b.Row+i)
			}
			held = b.Row
		}
		m := multiplication{layout: c.layout, rows: b.Rows, col: b.Col, cols: b.Cols}
		for point := range winogradPoints {
			m.dst, m.a = matrix(products, point), matrix(inputs, point)
			if c.widens {
				m.layout.cols, m.col, m.b = b.Cols, 0, c.widened(w, b, point)
			} else {
				m.b, m.ahead = c.packed[point*c.layout.size():], c.packed[(point+1)%winogradPoints*c.layout.size()+b.Col*c.layout.depth:]
			}
			w.multiply(&m)
		}
		c.collect(w, products, b, direct[:])
	}
}

// widened returns a block's weights at a point. It makes six points at once, so they must be taken in order.
func (c *winograd) widened(w *worker, b program.Block, point int) []float32 {
	size := panels{c.layout.kernels, c.layout.depth, b.Cols}.size()
	stride := roundUp(size, kernel.MaxLanes) | kernel.MaxLanes
	planes := space[float32](w, 4, 6*stride)
	if point%6 == 0 {
		f := &w.filters
		f.Dst, f.Src, f.Len = kernel.Dense(planes, stride), kernel.Dense(c.packed[b.Col*c.layout.depth:], c.layout.size()), size
		f.Select(point / 6)
		c.layout.kernels.Widen(f)
	}
	return planes[point%6*stride:]
}

// square returns one tile's points as 6x6 pixels.
func square(planes kernel.Tile, tile int) kernel.Tile {
	return kernel.Tile{P: planes.At(0, tile).P, Row: 6 * planes.Row, Col: planes.Row}
}

// pixelsOf returns the 6x6 pixels that a tile reads.
func (c *winograd) pixelsOf(w *worker, tile int) kernel.Tile {
	dy, dx, k := &c.dims[1], &c.dims[2], c.layout.kernels
	image, y, x := c.locate(tile)
	y, x = y-dy.before, x-dx.before
	top, left := max(y, 0), max(x, 0)
	rows, cols := max(0, min(y+6, dy.in)-top), max(0, min(x+6, dx.in)-left)
	src := c.image.tile(w.Memory, (image*dy.in+top)*dy.stride+left*dx.stride, axis{rows, dy.stride}, axis{cols * c.channels, 1})
	if rows < 6 || cols < 6 {
		padded := kernel.Dense(space[float32](w, 2, winogradPoints*c.channels), 6*c.channels)
		w.move(k, padded, kernel.Zeros(), 1, winogradPoints*c.channels)
		if rows > 0 && cols > 0 {
			w.move(k, padded.At(top-y, (left-x)*c.channels), src, rows, cols*c.channels)
		}
		src = padded
	}
	src.Col = 4 * c.channels
	return src
}

// collect finishes a few neighbouring tiles at a time, so that the epilogue gets runs of pixels.
func (c *winograd) collect(w *worker, products kernel.Tile, b program.Block, direct []bool) {
	const most = 4
	dy, dx := &c.dims[1], &c.dims[2]
	pixels := kernel.Dense(space[float32](w, 3, 4*4*most*blockColumns), 4*most*blockColumns)
	pixels.Col = 4 * blockColumns
	for done := 0; done < b.Rows; {
		image, y, x := c.locate(b.Row + done)
		tiles := min(most, b.Rows-done, ceilDiv(dx.out-x, 4))
		for i := range tiles {
			if direct[done+i] {
				c.sumDirectly(w, pixels.At(0, 4*i), b, b.Row+done+i)
				continue
			}
			w.patch = kernel.Patch{Dst: pixels.At(0, 4*i), Src: square(products, done+i), Channels: b.Cols}
			c.layout.kernels.Collect(&w.patch)
		}
		for line := range min(4, dy.out-y) {
			run := program.Block{Row: (image*dy.out+y+line)*dx.out + x, Col: b.Col, Rows: min(4*tiles, dx.out-x), Cols: b.Cols}
			w.Store(c.epilogue, run, kernel.Tile{P: pixels.At(line, 0).P, Row: pixels.Col, Col: 4})
		}
		done += tiles
	}
}
