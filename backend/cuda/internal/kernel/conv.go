package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A window is a two-dimensional convolution's geometry, height first.
type window struct {
	taps, strides, dilations, before, after [2]int
	out                                     [2]sym.Expr
}

func (c *cook) conv() {
	x, w, g := c.step.Inputs[0], c.step.Inputs[1], c.step.Geometry
	win := &window{taps: [2]int{1, 1}, strides: [2]int{1, 1}, dilations: [2]int{1, 1}, out: [2]sym.Expr{sym.One, sym.One}}
	for i := range g.Strides {
		at := 2 - len(g.Strides) + i
		win.taps[at], win.out[at] = int(w.Shape[1+i].Typical()), c.step.Shape[1+i]
		win.strides[at], win.dilations[at], win.before[at], win.after[at] = g.Strides[i], g.Dilations[i], g.Before[i], g.After[i]
	}
	if len(g.Strides) == 1 {
		x.Shape, w.Shape = slices.Insert(slices.Clone(x.Shape), 1, sym.One), slices.Insert(slices.Clone(w.Shape), 1, sym.One)
		x.Strides, w.Strides = plan.Dense(x.Shape).Strides, slices.Insert(slices.Clone(w.Strides), 1, sym.Zero)
	}
	p := &product{cook: c, window: win, batch: sym.One, depth: x.Shape[3]}
	p.rows, p.columns = rowsAndColumns(c.step.Shape)
	if channels, static := p.depth.Const(); static && channels > 0 && win.taps[1] > 1 && win.dilations[1] == 1 && 2*int(channels) < c.perBlock() {
		w = p.foldTaps(x, w)
	} else {
		p.a = c.alignedRows(x, true)
	}
	if height := p.a.Shape[1]; win.before[0]+win.after[0] == 0 && win.dilations[0] == 1 && win.strides[0] == win.taps[0] && height.MultipleOf(win.taps[0]) {
		// Bands of rows that do not overlap are images of their own, which needs no stride.
		p.a.Shape = []sym.Expr{p.a.Shape[0].Mul(win.out[0]), sym.Int(win.taps[0]), p.a.Shape[2], p.a.Shape[3]}
		p.a.Strides, win.strides[0], win.out[0] = plan.Dense(p.a.Shape).Strides, 1, sym.One
	}
	p.pack(w, [5]sym.Expr{sym.Zero, w.Strides[0], w.Strides[1], w.Strides[2], w.Strides[3]})
	if win.taps == [2]int{1, 1} && win.strides == win.taps && win.before == [2]int{} && win.after == win.before {
		shape := []sym.Expr{sym.One, p.rows, p.a.Shape[3]}
		p.window, p.a.Shape, p.a.Strides = nil, shape, plan.Dense(shape).Strides
	}
	p.multiply()
}

// foldTaps serves an image with few channels, which would leave most of each block of depth empty.
// A row of taps is consecutive in memory, so a copy makes it the channels of one pixel. So do the
// rows that one stride spans, where that makes fewer blocks. It returns the weights to match.
func (p *product) foldTaps(x, w plan.Operand) plan.Operand {
	f := fold{length: int(p.depth.Typical()) * p.window.taps[1], rows: 1}
	f.padded = ceilDiv(f.length, p.perCopy()) * p.perCopy()
	win := p.window
	blocks := func(rows int) int { return ceilDiv(win.taps[0], rows) * ceilDiv(rows*f.padded, p.perBlock()) }
	// Rows beyond the window get weights of 0, which an infinity would turn into NaN: fp32 does without.
	if stride := win.strides[0]; (p.mode() != split || win.taps[0]%stride == 0) && win.dilations[0] == 1 && blocks(stride) < blocks(1) {
		f.rows = stride
	}
	p.a, p.depth = p.foldImage(f, x), sym.Int(f.rows*f.padded)
	win.taps[1], win.strides[1], win.before[1], win.after[1] = 1, 1, 0, 0
	if f.rows > 1 {
		win.taps[0], win.strides[0], win.before[0], win.after[0] = ceilDiv(win.taps[0], f.rows), 1, 0, 0
	}
	dense := plan.Whole(p.copyInto(w.Shape, w).Buffer, []sym.Expr{w.Shape[0], w.Shape[1], sym.Int(f.length)})
	padded := p.copyInto([]sym.Expr{w.Shape[0], sym.Int(win.taps[0] * f.rows), sym.Int(f.padded)}, dense, within(3, 1, w.Shape[1]), within(3, 2, sym.Int(f.length)))
	return plan.Whole(padded.Buffer, []sym.Expr{w.Shape[0], sym.Int(win.taps[0]), sym.One, p.depth})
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
		height, top = win.out[0].Add(sym.Int(ceilDiv(win.taps[0], f.rows)-1)), -win.before[0]
	}
	// Where each element of the copy lies in its image: in which row, and how far along it.
	down := plan.View{Offset: sym.Int(top), Strides: sym.Ints(0, f.rows, 0, 1, 0)}
	across := plan.View{Offset: sym.Int(-channels * win.before[1]), Strides: sym.Ints(0, 0, channels*win.strides[1], 0, 1)}
	guards := []plan.Guard{{View: across, Limit: pitch}, within(5, 4, sym.Int(f.length))}
	if f.rows > 1 {
		guards = append(guards, plan.Guard{View: down, Limit: x.Shape[1]})
	}
	x.View = plan.View{Offset: x.Offset.Add(down.Offset.Mul(pitch)).Add(across.Offset),
		Strides: []sym.Expr{x.Strides[0], pitch.Mul(sym.Int(f.rows)), across.Strides[2], pitch, sym.One}}
	folded := p.copyInto([]sym.Expr{x.Shape[0], height, win.out[1], sym.Int(f.rows), sym.Int(f.padded)}, x, guards...)
	return plan.Whole(folded.Buffer, []sym.Expr{x.Shape[0], height, win.out[1], sym.Int(f.rows * f.padded)})
}
