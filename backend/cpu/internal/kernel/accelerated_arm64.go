//go:build !purego

package kernel

import (
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func accelerated() []*Set {
	if !cpu.ARM64.HasASIMDDP {
		return []*Set{neon}
	}
	withDot := *neon
	withDot.Name, withDot.Multiply, withDot.Grouped = "neon-dot", multiplyNEON, groupedNEON
	return []*Set{&withDot, neon}
}

// neon is what every arm64 processor can run. It multiplies integers in Go.
var neon = &Set{
	Name: "neon", Lanes: 16, Panel: 16, Integers: SignedQuads,
	Multiply: multiplyWithoutDot, Grouped: func(b *Blocks) { grouped(b, 16) }, RoundGroups: roundGroups,
	Expand: map[int]func(*Blocks){2: expand2NEON, 4: expand4NEON, 8: expand8NEON},
	Dot:    map[int]func(*Blocks){2: dot2NEON, 4: dot4NEON, 8: dot8NEON},
	Filter: filterNEON, Spread: portable.Spread, Collect: portable.Collect, Widen: portable.Widen, Skip: skip,
	Sum: sumNEON, SumSquares: sumSquaresNEON, Largest: largestNEON, Exponentiate: exponentiateNEON, Rescale: rescaleNEON,
	elementwise: map[ir.Op]Func{
		ir.Add: addNEON, ir.Sub: subNEON, ir.Mul: mulNEON, ir.Div: divNEON,
		ir.Max: maxNEON, ir.Min: minNEON, ir.Neg: negNEON, ir.Abs: absNEON, ir.Sqrt: sqrtNEON,
		ir.Exp: expNEON, ir.Tanh: tanhNEON, ir.Erf: erfNEON, ir.Sigmoid: sigmoidNEON, ir.Gelu: geluNEON,
		ir.Log: logNEON, ir.Log1p: log1pNEON, ir.Expm1: expm1NEON, ir.Pow: powNEON,
		ir.Sin: withFarAngles(sinNEON, math.Sin), ir.Cos: withFarAngles(cosNEON, math.Cos), ir.Atan: atanNEON, ir.Atan2: atan2NEON,
		ir.Floor: floorNEON, ir.Ceil: ceilNEON, ir.Round: roundNEON,
	},
	move: moveNEON, fill: moveNEON, nearestBFloat: nearestBFloatNEON,
	casts: map[[2]tensor.DType]Func{
		{tensor.Float16, tensor.Float32}: fromHalfNEON, {tensor.Float32, tensor.Float16}: toHalfNEON,
		{tensor.BFloat16, tensor.Float32}: fromBFloatNEON, {tensor.Float32, tensor.BFloat16}: toBFloatNEON,
		{tensor.Int8, tensor.Float32}: fromInt8NEON, {tensor.Float32, tensor.Int8}: toInt8NEON,
		{tensor.Uint8, tensor.Float32}: fromUint8NEON, {tensor.Float32, tensor.Uint8}: toUint8NEON,
		{tensor.Int32, tensor.Float32}: fromInt32NEON,
	},
	typed: map[typedOp]Func{{ir.Xor, tensor.Uint8}: xorBytesNEON},
}

func multiplyWithoutDot(p *Product) {
	if p.Format.IsInteger() {
		multiplyIntegers(p)
	} else {
		multiplyNEON(p)
	}
}

func multiplyNEON(p *Product) {
	var sums [MaxRows][16]float32
	for top := 0; top < p.Rows; top += MaxRows {
		var rows [MaxRows]unsafe.Pointer
		for i := range rows {
			rows[i] = p.A.At(min(top+i, p.Rows-1), 0).P // a short band repeats its last row
		}
		p.sum(&sums, &rows)
		for i := range min(MaxRows, p.Rows-top) {
			p.addPartial(top+i, sums[i][:p.Cols])
			p.finishInVectors(top+i, p.Dst.At(top+i, 0).P, sums[i][:p.Cols])
		}
	}
}

// sum calls each kernel by name, since a call through a table would move the arrays to the heap.
func (p *Product) sum(sums *[MaxRows][16]float32, rows *[MaxRows]unsafe.Pointer) {
	switch b, single := p.B, p.Rows == 1; {
	case p.Format == Float32 && single:
		sumRowFloat32NEON(sums, rows, b.P, b.Row, p.Depth)
	case p.Format == Float32:
		sumBandFloat32NEON(sums, rows, b.P, b.Row, p.Depth)
	case p.Format == Float16 && single:
		sumRowFloat16NEON(sums, rows, b.P, b.Row, p.Depth)
	case p.Format == Float16:
		sumBandFloat16NEON(sums, rows, b.P, b.Row, p.Depth)
	case p.Format == BFloat16 && single:
		sumRowBFloat16NEON(sums, rows, b.P, b.Row, p.Depth)
	case p.Format == BFloat16:
		sumBandBFloat16NEON(sums, rows, b.P, b.Row, p.Depth)
	case single:
		sumRowQuadsNEON(sums, rows, b.P, b.Row, p.Depth)
	default:
		sumBandQuadsNEON(sums, rows, b.P, b.Row, p.Depth)
	}
}

// finishInVectors finishes the sums of a row into dst, which may be where they are.
func (f *Finish) finishInVectors(row int, dst unsafe.Pointer, sums []float32) {
	whole := len(sums) &^ 3
	if whole > 0 {
		finishNEON(f, dst, unsafe.Pointer(&sums[0]), f.Residual.At(row, 0).P, whole/4)
	}
	if whole < len(sums) {
		rest := f.At(0, whole)
		rest.finish(row, sums[whole:])
		copy(floats(dst, len(sums))[whole:], sums[whole:])
	}
}

func filterNEON(w *Window) {
	for pixel := range w.Pixels {
		dst := w.Dst.At(pixel, 0).P
		sumTapsNEON(w, dst, unsafe.Add(w.Src.P, pixel*w.Src.Row), w.Channels/4)
		w.sumTaps(pixel, w.Channels&^3)
		w.finishInVectors(pixel, dst, floats(dst, w.Channels))
	}
}

func groupedNEON(b *Blocks) {
	part := *b
	for row := 0; row < b.Rows; row += 2 {
		if part.Dst, part.A = b.Dst.At(row, 0), b.A.At(row, 0); row+1 < b.Rows {
			grouped2NEON(&part)
		} else {
			grouped1NEON(&part)
		}
	}
}
