package kernel

import (
	"math"
	"unsafe"
)

var portable = &Set{
	Name: "portable", Lanes: 4, Panel: 4,
	Multiply: multiply, Filter: filter, Spread: spread, Collect: collect, Widen: widen,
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
		p.store(row, []float32{u0, u1, u2, u3}[:p.Cols])
		if second != row {
			p.store(second, []float32{l0, l1, l2, l3}[:p.Cols])
		}
	}
}

// store finishes the sums of a row, and stores them.
func (p *Product) store(row int, sums []float32) {
	if p.Partial.P != nil {
		addTo(sums, p.Partial.At(row, 0).P)
	}
	p.finish(row, sums)
	copy(floats(p.Dst.At(row, 0).P, len(sums)), sums)
}

func addTo(sums []float32, terms unsafe.Pointer) {
	for i, term := range floats(terms, len(sums)) {
		sums[i] += term
	}
}

func (f *Finish) finish(row int, sums []float32) {
	if f.Scale != nil {
		for i, factor := range floats(f.Scale, len(sums)) {
			sums[i] *= factor
		}
	}
	if f.Bias != nil {
		addTo(sums, f.Bias)
	}
	if f.Residual.P != nil {
		addTo(sums, f.Residual.At(row, 0).P)
	}
	switch a := f.Activation; a.Kind {
	case Rectify:
		for i, x := range sums {
			sums[i] = max(x, 0)
		}
	case Ramp:
		for i, x := range sums {
			sums[i] = a.ramp(x)
		}
	case Gated:
		for i, x := range sums {
			sums[i] = x * a.ramp(x)
		}
	}
}

// ramp converts its product, which keeps the compiler from contracting it into an fma.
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
