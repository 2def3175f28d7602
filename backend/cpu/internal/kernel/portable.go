package kernel

import (
	"math"
	"unsafe"

	"github.com/trident-compiler/trident/internal/number"
)

var portable = &Set{
	Name: "portable", Lanes: 4, Panel: 4,
	Integers: SignedQuads, Expand: byBits(4, expand), Dot: byBits(4, dot), Grouped: func(b *Blocks) { grouped(b, 4) }, RoundGroups: roundGroups,
	Multiply: multiply, Filter: filter, Spread: spread, Collect: collect, Widen: widen,
	Sum: sum, SumSquares: sumSquares, Largest: largest, Exponentiate: exponentiate, Rescale: rescale, Skip: skip,
}

func floats(p unsafe.Pointer, count int) []float32 { return unsafe.Slice((*float32)(p), count) }

func multiply(p *Product) {
	if p.Format.IsInteger() {
		multiplyIntegers(p)
		return
	}
	for row := 0; row < p.Rows; row += 2 {
		second := min(row+1, p.Rows-1)
		upper, lower := floats(p.A.At(row, 0).P, p.Depth), floats(p.A.At(second, 0).P, p.Depth)
		var u0, u1, u2, u3, l0, l1, l2, l3 float32
		var widened [4]float32
		for k, u := range upper {
			b, l := &widened, lower[k]
			if p.Format == Float32 {
				b = Element[[4]float32](p.B, k, 0)
			} else {
				p.Format.widen(b, Element[[4]uint16](p.B, k, 0))
			}
			u0, u1, u2, u3 = u0+u*b[0], u1+u*b[1], u2+u*b[2], u3+u*b[3]
			l0, l1, l2, l3 = l0+l*b[0], l1+l*b[1], l2+l*b[2], l3+l*b[3]
		}
		p.store(row, []float32{u0, u1, u2, u3}[:p.Cols])
		if second != row {
			p.store(second, []float32{l0, l1, l2, l3}[:p.Cols])
		}
	}
}

func (f Format) widen(dst *[4]float32, src *[4]uint16) {
	for i, x := range src {
		if dst[i] = number.FromBFloat(x); f == Float16 {
			dst[i] = number.FromHalf(x)
		}
	}
}

// multiplyIntegers takes SignedQuads, and up to 16 columns.
func multiplyIntegers(p *Product) {
	for row := range p.Rows {
		var sums [16]float32
		totals := asIntegers(sums[:])
		for k, a := range unsafe.Slice((*[4]int8)(p.A.At(row, 0).P), p.Depth) {
			a0, a1, a2, a3 := int32(a[0]), int32(a[1]), int32(a[2]), int32(a[3])
			for col, b := range unsafe.Slice(Element[[4]int8](p.B, k, 0), p.Cols) {
				totals[col] += a0*int32(b[0]) + a1*int32(b[1]) + a2*int32(b[2]) + a3*int32(b[3])
			}
		}
		p.store(row, sums[:p.Cols])
	}
}

// asIntegers returns the memory of sums as int32.
func asIntegers(sums []float32) []int32 {
	return unsafe.Slice((*int32)(unsafe.Pointer(&sums[0])), len(sums))
}

// store finishes the sums of a row, and stores them.
func (p *Product) store(row int, sums []float32) {
	p.addPartial(row, sums)
	p.finish(row, sums)
	copy(floats(p.Dst.At(row, 0).P, len(sums)), sums)
}

func (p *Product) addPartial(row int, sums []float32) {
	switch {
	case p.Partial.P == nil:
	case p.Format.IsInteger():
		addTo(asIntegers(sums), p.Partial.At(row, 0).P)
	default:
		addTo(sums, p.Partial.At(row, 0).P)
	}
}

func addTo[T float32 | int32](sums []T, terms unsafe.Pointer) {
	for i, term := range unsafe.Slice((*T)(terms), len(sums)) {
		sums[i] += term
	}
}

func (f *Finish) finish(row int, sums []float32) {
	if f.Offset != nil {
		for i, offset := range unsafe.Slice((*int32)(f.Offset), len(sums)) {
			asIntegers(sums)[i] -= offset
		}
	}
	if f.Convert != 0 {
		for i, sum := range asIntegers(sums) {
			sums[i] = float32(sum)
		}
	}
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
		w.sumTaps(pixel, 0)
		w.finish(pixel, floats(w.Dst.At(pixel, 0).P, w.Channels))
	}
}

// sumTaps stores the sums of a pixel, from one channel on.
func (w *Window) sumTaps(pixel, first int) {
	sums := floats(w.Dst.At(pixel, 0).P, w.Channels)[first:]
	clear(sums)
	for _, tap := range w.Taps {
		src := floats(unsafe.Add(w.Src.P, pixel*w.Src.Row+tap.Src), w.Channels)[first:]
		for c, weight := range floats(unsafe.Add(w.Weights, tap.Weights), w.Channels)[first:] {
			sums[c] += src[c] * weight
		}
	}
	for c := 0; w.Integers != 0 && c < len(sums); c++ {
		asIntegers(sums)[c] = int32(sums[c])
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

func skip(r *Row) int {
	for i, x := range floats(r.Src, r.Len) {
		if !(x*r.Scale <= r.Shift) {
			return i
		}
	}
	return r.Len
}
