package kernel

import (
	"math"
	"unsafe"
)

// A conversion to float32 around a product below keeps the compiler from contracting it into an fma.

var portable = &Set{
	Name: "portable", Lanes: 4, Panel: 4,
	Multiply: multiply, Filter: filter, Spread: spread, Collect: collect,
	Sum: sum, SumSquares: sumSquares, Largest: largest, Exponentiate: exponentiate, Rescale: rescale,
}

func floats(p unsafe.Pointer, count int) []float32 { return unsafe.Slice((*float32)(p), count) }

func multiply(p *Product) {
	for row := 0; row < p.Rows; row += 2 {
		second := min(row+1, p.Rows-1)
		upper, lower := floats(p.A.At(row, 0).P, p.Depth), floats(p.A.At(second, 0).P, p.Depth)
		var u0, u1, u2, u3, l0, l1, l2, l3 float32
		for k, u := range upper {
			b, l := Element[[4]float32](p.B, k, 0), lower[k]
			u0, u1, u2, u3 = u0+u*b[0], u1+u*b[1], u2+u*b[2], u3+u*b[3]
			l0, l1, l2, l3 = l0+l*b[0], l1+l*b[1], l2+l*b[2], l3+l*b[3]
		}
		p.store(row, [4]float32{u0, u1, u2, u3})
		if second != row {
			p.store(second, [4]float32{l0, l1, l2, l3})
		}
	}
}

func (p *Product) store(row int, sums [4]float32) {
	dst := floats(p.Dst.At(row, 0).P, p.Cols)
	for col := range dst {
		if p.Partial.P != nil {
			sums[col] += *Element[float32](p.Partial, row, col)
		}
		dst[col] = sums[col]
	}
	p.finish(row, dst)
}

func (f *Finish) finish(row int, sums []float32) {
	for col, x := range sums {
		if f.Scale != nil {
			x = float32(x * floats(f.Scale, len(sums))[col])
		}
		if f.Bias != nil {
			x += floats(f.Bias, len(sums))[col]
		}
		if f.Residual.P != nil {
			x += *Element[float32](f.Residual, row, col)
		}
		switch a := &f.Activation; a.Kind {
		case Rectify:
			x = max(x, 0)
		case Ramp:
			x = a.ramp(x)
		case Gated:
			x *= a.ramp(x)
		}
		sums[col] = x
	}
}

func (a *Activation) ramp(x float32) float32 {
	return min(max(float32(x*a.Slope)+a.Offset, a.Low), a.High)
}

func filter(w *Window) {
	for pixel := range w.Pixels {
		sums := floats(w.Dst.At(pixel, 0).P, w.Channels)
		clear(sums)
		for _, tap := range w.Taps {
			src := floats(unsafe.Add(w.Src.P, pixel*w.Src.Row+tap.Src), w.Channels)
			for c, weight := range floats(unsafe.Add(w.Weights, tap.Weights), w.Channels) {
				sums[c] += src[c] * weight
			}
		}
		w.finish(pixel, sums)
	}
}

func sum(r *Row) float32 {
	total := 0.0
	for _, x := range floats(r.Src, r.Len) {
		total += float64(x)
	}
	return float32(total)
}

func sumSquares(r *Row) float32 {
	total := 0.0
	for _, x := range floats(r.Src, r.Len) {
		total += float64(x-r.Shift) * float64(x-r.Shift)
	}
	return float32(total)
}

func largest(r *Row) float32 {
	result := float32(math.Inf(-1))
	for _, x := range floats(r.Src, r.Len) {
		if x > result {
			result = x
		}
	}
	return result
}

func exponentiate(r *Row) float32 {
	dst, total := floats(r.Dst, r.Len), 0.0
	for i, x := range floats(r.Src, r.Len) {
		e := math.Exp(float64(x - r.Shift))
		dst[i], total = float32(e), total+e
	}
	return float32(total)
}

func rescale(r *Row) {
	dst := floats(r.Dst, r.Len)
	for i, x := range floats(r.Src, r.Len) {
		dst[i] = (x - r.Shift) * r.Scale
	}
}
