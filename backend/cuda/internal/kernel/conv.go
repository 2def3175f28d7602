package kernel

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// The spatial axes of a window. A convolution with fewer has size 1 along the first.
const (
	alongZ = iota
	alongY
	alongX
)

// A window is a convolution's geometry.
type window struct {
	taps, strides, dilations, before, after [3]int
	out                                     [3]sym.Expr
}

// isFlat reports whether each position along an axis is left as it is.
func (w *window) isFlat(axis int) bool {
	return w.taps[axis] == 1 && w.strides[axis] == 1 && w.before[axis] == 0 && w.after[axis] == 0
}

// A convolution is the step over three spatial axes.
type convolution struct {
	*cook
	window
	x, w            plan.Operand // [n, z, y, x, channels], dense; and [out, z, y, x, a group's channels]
	groups, in, out int          // the channels are those of one group
}

func acceptsConv(n *ir.Node) error {
	if axes := len(n.Geometry.Strides); axes > 3 {
		return fmt.Errorf("the GPU's kernels take up to 3 spatial axes, not %d", axes)
	}
	if n.InFloat8() && n.Geometry.Groups > 1 {
		return errors.New("the GPU's kernels for groups do not take float8")
	}
	return onTensorCores(n)
}

func acceptsDepthwise(n *ir.Node) error {
	if n.Geometry.Groups == 1 || n.Args[1].Shape[1] != sym.One {
		return errors.New("it is not depthwise")
	}
	return acceptsConv(n)
}

func (c *cook) convolution() *convolution {
	g, ones := c.step.Geometry, [3]int{1, 1, 1}
	v := &convolution{cook: c, x: c.step.Inputs[0], w: c.step.Inputs[1], groups: g.Groups,
		window: window{taps: ones, strides: ones, dilations: ones, out: [3]sym.Expr{sym.One, sym.One, sym.One}}}
	missing := 3 - len(g.Strides)
	for i := range g.Strides {
		at := missing + i
		v.taps[at], v.window.out[at] = int(v.w.Shape[1+i].Typical()), c.step.Shape[1+i]
		v.strides[at], v.dilations[at], v.before[at], v.after[at] = g.Strides[i], g.Dilations[i], g.Before[i], g.After[i]
	}
	units := slices.Repeat([]sym.Expr{sym.One}, missing)
	v.x = regrouped(v.x, slices.Insert(slices.Clone(v.x.Shape), 1, units...)...)
	v.w.Shape, v.w.Strides = slices.Insert(slices.Clone(v.w.Shape), 1, units...), slices.Insert(slices.Clone(v.w.Strides), 1, make([]sym.Expr, missing)...)
	v.in, v.out = int(v.w.Shape[4].Typical()), int(v.w.Shape[0].Typical())/v.groups
	return v
}

// regrouped gives a dense operand another shape.
func regrouped(o plan.Operand, shape ...sym.Expr) plan.Operand {
	return plan.Operand{Buffer: o.Buffer, Shape: shape, View: plan.View{Offset: o.Offset, Strides: plan.Dense(shape).Strides}}
}

// conv is the tactic for tensor cores: an implicit matrix product for each group.
func (c *cook) conv() {
	v := c.convolution()
	win, w := v.window, v.w
	p := &product{cook: c, window: &win, batch: sym.One, depth: sym.Int(v.in), columns: sym.Int(v.out)}
	p.rows, _ = rowsAndColumns(c.step.Shape)
	switch {
	case v.groups > 1:
		joined := v.groupsInATile(p.runWidth())
		if joined == 0 {
			v.direct()
			return
		}
		p.a, w = c.alignedRows(v.x, true), v.blockDiagonal(joined)
		p.batch, p.depth, p.columns, p.batched = sym.Int(v.groups/joined), sym.Int(joined*v.in), sym.Int(joined*v.out), true
		p.addsZeros = joined > 1 || v.in%c.perBlock() != 0
	case win.taps[alongX] > 1 && win.dilations[alongX] == 1 && 2*v.in < c.perBlock():
		w = p.foldTaps(v.x, w)
	default:
		p.a = c.alignedRows(v.x, true)
	}
	if p.addsZeros = p.addsZeros && c.step.Compute.IsFloat(); p.addsZeros {
		p.original, v.w = v, v.plainWeights()
	}
	p.simplifyWindow()
	p.packTaps(w)
	p.multiply()
}

// groupsInATile returns how many groups to treat as one, so that narrow ones fill a block of depth.
// It is 0 if no number makes their channels start at multiples of 16 bytes.
func (v *convolution) groupsInATile(runWidth int) (best int) {
	for joined := 1; joined <= v.groups && (best == 0 || joined*v.in <= v.perBlock()); joined++ {
		if v.groups%joined == 0 && (joined == v.groups || joined*v.in%v.perCopy() == 0 && joined*v.out%runWidth == 0) && (joined == 1 || joined*v.in <= 8*v.perBlock()) {
			best = joined
		}
	}
	return best
}

// blockDiagonal returns the weights of groups that are joined, with zeros between different ones.
func (v *convolution) blockDiagonal(joined int) plan.Operand {
	w := v.w
	if joined == 1 {
		return w
	}
	// The copy is [joined groups, the output's group, its channel, z, y, x, the input's group, its channel].
	shape := slices.Concat(sym.Ints(v.groups/joined, joined, v.out), w.Shape[1:4], sym.Ints(joined, v.in))
	perOutput := w.Strides[0]
	w.Strides = slices.Concat([]sym.Expr{perOutput.Mul(sym.Int(joined * v.out)), perOutput.Mul(sym.Int(v.out))}, w.Strides[:4], []sym.Expr{sym.Zero, w.Strides[4]})
	sameGroup := plan.Guard{View: plan.View{Strides: sym.Ints(0, 1, 0, 0, 0, 0, -1, 0)}, Limit: sym.One}
	return regrouped(v.copyInto(shape, w, sameGroup), ir.WithSize(v.w.Shape, 4, sym.Int(joined*v.in))...)
}

// simplifyWindow takes away the axes that need no window, down to none for a plain matrix product.
func (p *product) simplifyWindow() {
	win, shape := p.window, p.a.Shape
	if !win.isFlat(alongZ) {
		return
	}
	images, height := shape[0].Mul(shape[1]), shape[2]
	if taps := win.taps[alongY]; win.before[alongY]+win.after[alongY] == 0 && win.dilations[alongY] == 1 && win.strides[alongY] == taps && height.MultipleOf(taps) {
		// Bands of rows that do not overlap are images of their own, which needs no stride.
		images, height = images.Mul(win.out[alongY]), sym.Int(taps)
		win.strides[alongY], win.out[alongY] = 1, sym.One
	}
	p.a = regrouped(p.a, images, height, shape[3], shape[4])
	if win.isFlat(alongY) && win.isFlat(alongX) && !p.batched {
		p.window, p.a = nil, regrouped(p.a, sym.One, p.rows, shape[4])
	}
}

func (p *product) packTaps(w plan.Operand) {
	shape := []sym.Expr{w.Shape[0], w.Shape[1].Mul(w.Shape[2]), w.Shape[3], w.Shape[4]}
	view, ok := w.Reshape(w.Shape, shape)
	if !ok {
		w = regrouped(p.copyInto(w.Shape, w), shape...)
		view = w.View
	}
	p.pack(w, [2]int{int(shape[1].Typical()), int(shape[2].Typical())}, [5]sym.Expr(slices.Concat([]sym.Expr{view.Strides[0].Mul(p.columns)}, view.Strides)))
}

// spatialAxes returns the axes of the window that the image has.
func (p *product) spatialAxes() []int {
	if p.window == nil {
		return nil
	}
	return []int{alongZ, alongY, alongX}[5-len(p.a.Shape):]
}

// defineWindow names the sizes along some axes of a window.
func (s *source) defineWindow(prefix string, win *window, axes ...int) {
	for _, axis := range axes {
		name := func(what string) string { return prefix + what + "_" + "ZYX"[axis:axis+1] }
		s.define(name("STRIDE"), s.shared(sym.Int(win.strides[axis])))
		s.define(name("PAD"), s.shared(sym.Int(win.before[axis])))
		s.define(name("DILATION"), s.shared(sym.Int(win.dilations[axis])))
		s.define(name("TAPS"), s.shared(sym.Int(win.taps[axis])))
		s.define(name("OUT"), s.shared(win.out[axis]))
	}
}
