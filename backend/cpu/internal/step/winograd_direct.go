package step

import (
	"math"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
)

// Winograd's transforms mix all the pixels of a tile, and cancel them out of the outputs whose
// windows do not hold them only to within rounding. So a tile with a pixel that dwarfs a window,
// or that is not finite, takes the plain sum.

// mostEnergy is how many times a window's sum of squares the whole tile's may be.
const mostEnergy = 1 << 12

func (c *winograd) hasOutlier(w *worker, pixels kernel.Tile, tile int) bool {
	energy := func(y, x, count int) float32 {
		w.row = kernel.Row{Src: pixels.At(y, x).P, Len: count * c.channels}
		return c.layout.kernels.SumSquares(&w.row)
	}
	var total float32
	for y := range 6 {
		total += energy(y, 0, 6)
	}
	if !(total <= math.MaxFloat32) {
		return true
	}
	// Every window holds one of the four pixels in the middle, which settles most tiles.
	least := total / mostEnergy
	if energy(2, 2, 1) >= least && energy(2, 3, 1) >= least && energy(3, 2, 1) >= least && energy(3, 3, 1) >= least {
		return false
	}
	_, top, left := c.locate(tile)
	for y := range min(4, c.dims[1].out-top) {
		for x := range min(4, c.dims[2].out-left) {
			if middle := energy(y+1, x, 3); middle < least && middle+energy(y, x, 3)+energy(y+2, x, 3) < least {
				return true
			}
		}
	}
	return false
}

// sumDirectly stores a block's channels of a tile's 4x4 outputs, with one product for each tap.
func (c *winograd) sumDirectly(w *worker, dst kernel.Tile, b program.Block, tile int) {
	const outputs = 4 * 4
	pixels, taps := c.pixelsOf(w, tile), c.packed
	if !c.widens {
		taps = taps[winogradPoints*c.layout.size():]
	}
	scratch := space[float32](w, 4, outputs*(2*blockColumns+c.channels))
	sums, products, seen := scratch[:outputs*blockColumns], scratch[outputs*blockColumns:], kernel.Dense(scratch[2*outputs*blockColumns:], c.channels)
	clear(sums)
	for tap := range 9 {
		for y := range 4 {
			w.move(c.layout.kernels, seen.At(4*y, 0), kernel.Tile{P: pixels.At(y+tap/3, tap%3).P, Col: 4}, 1, 4*c.channels)
		}
		w.multiply(&multiplication{
			dst: kernel.Dense(products, blockColumns), a: seen, b: taps[tap*c.layout.size():], layout: c.layout, rows: outputs, col: b.Col, cols: b.Cols,
		})
		for i := range outputs {
			for j, product := range products[i*blockColumns:][:b.Cols] {
				sums[i*blockColumns+j] += product
			}
		}
	}
	for i := range outputs {
		w.move(c.layout.kernels, kernel.Tile{P: dst.At(i/4, i%4).P, Col: 4}, kernel.Dense(sums[i*blockColumns:], 0), 1, b.Cols)
	}
}
