//go:build !purego

package kernel

import "unsafe"

// accelerated returns the portable kernels with a vector product, which every arm64 processor can run.
func accelerated() []*Set {
	neon := *portable
	neon.Name, neon.Lanes, neon.Panel, neon.Multiply = "neon", 16, 16, multiplyNEON
	return []*Set{&neon}
}

func multiplyNEON(p *Product) {
	var sums [MaxRows][16]float32
	for top := 0; top < p.Rows; top += MaxRows {
		var rows [MaxRows]unsafe.Pointer
		for i := range rows {
			rows[i] = p.A.At(min(top+i, p.Rows-1), 0).P // a short band repeats its last row
		}
		if p.Rows == 1 {
			sumRowNEON(&sums[0], rows[0], p.B.P, p.B.Row, p.Depth)
		} else {
			sumBandNEON(&sums, &rows, p.B.P, p.B.Row, p.Depth)
		}
		for i := range min(MaxRows, p.Rows-top) {
			p.store(top+i, sums[i][:p.Cols])
		}
	}
}

//go:noescape
func sumBandNEON(sums *[MaxRows][16]float32, rows *[MaxRows]unsafe.Pointer, b unsafe.Pointer, stride, depth int)

//go:noescape
func sumRowNEON(sums *[16]float32, row, b unsafe.Pointer, stride, depth int)
