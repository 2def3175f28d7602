package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// foldTaps serves an image with few channels, which would leave most of each block of depth empty.
// A row of taps is consecutive in memory, so a copy makes it the channels of one pixel. So do the
// rows that one stride spans, where that makes fewer blocks. It returns the weights to match.
func (p *product) foldTaps(x, w plan.Operand) plan.Operand {
	f := fold{length: int(p.depth.Typical()) * p.window.taps[alongX], rows: 1}
	f.padded = ceilDiv(f.length, p.perCopy()) * p.perCopy()
	win := p.window
	blocks := func(rows int) int { return ceilDiv(win.taps[alongY], rows) * ceilDiv(rows*f.padded, p.perBlock()) }
	// Float8 has a NaN, but no plain kernel to mend the results that it would spoil.
	if stride := win.strides[alongY]; win.dilations[alongY] == 1 && blocks(stride) < blocks(1) && (p.mode() != float8 || win.taps[alongY]%stride == 0) {
		f.rows, p.addsZeros = stride, win.taps[alongY]%stride != 0 // as the weights of rows beyond the window
	}
	folded := p.foldImage(f, regrouped(x, x.Shape[0].Mul(x.Shape[1]), x.Shape[2], x.Shape[3], x.Shape[4]))
	p.a, p.depth = regrouped(folded, slices.Concat(x.Shape[:2], folded.Shape[1:])...), folded.Shape[3]
	win.taps[alongX], win.strides[alongX], win.before[alongX], win.after[alongX] = 1, 1, 0, 0
	if f.rows > 1 {
		win.taps[alongY], win.strides[alongY], win.before[alongY], win.after[alongY] = ceilDiv(win.taps[alongY], f.rows), 1, 0, 0
	}
	planes := w.Shape[0].Mul(w.Shape[1])
	dense := regrouped(p.copyInto(w.Shape, w), planes, w.Shape[2], sym.Int(f.length))
	padded := p.copyInto([]sym.Expr{planes, sym.Int(win.taps[alongY] * f.rows), sym.Int(f.padded)}, dense, within(3, 1, w.Shape[2]), within(3, 2, sym.Int(f.length)))
	return regrouped(padded, w.Shape[0], w.Shape[1], sym.Int(win.taps[alongY]), sym.One, p.depth)
}

// A fold says what becomes the channels of one pixel.
type fold struct {
	length, padded int // of a row of taps, in elements; and rounded up to 16 bytes
	rows           int // of the image
}

// foldImage copies x to [image, y, output column, the fold's rows, a row of taps], with its padding.
func (p *product) foldImage(f fold, x plan.Operand) plan.Operand {
	win, channels, pitch := p.window, int(p.depth.Typical()), x.Strides[1]
	height, top := x.Shape[1], 0
	if f.rows > 1 {
		height, top = win.out[alongY].Add(sym.Int(ceilDiv(win.taps[alongY], f.rows)-1)), -win.before[alongY]
	}
	// Where each element of the copy lies in its image: in which row, and how far along it.
	down := plan.View{Offset: sym.Int(top), Strides: sym.Ints(0, f.rows, 0, 1, 0)}
	across := plan.View{Offset: sym.Int(-channels * win.before[alongX]), Strides: sym.Ints(0, 0, channels*win.strides[alongX], 0, 1)}
	guards := []plan.Guard{{View: across, Limit: pitch}, within(5, 4, sym.Int(f.length))}
	if f.rows > 1 {
		guards = append(guards, plan.Guard{View: down, Limit: x.Shape[1]})
	}
	x.View = plan.View{Offset: x.Offset.Add(down.Offset.Mul(pitch)).Add(across.Offset),
		Strides: []sym.Expr{x.Strides[0], pitch.Mul(sym.Int(f.rows)), across.Strides[2], pitch, sym.One}}
	folded := p.copyInto([]sym.Expr{x.Shape[0], height, win.out[alongX], sym.Int(f.rows), sym.Int(f.padded)}, x, guards...)
	return plan.Whole(folded.Buffer, []sym.Expr{x.Shape[0], height, win.out[alongX], sym.Int(f.rows * f.padded)})
}
