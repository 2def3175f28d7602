package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// This file follows the tokens of a padded batch through the shapes that a model gives them.

// A grid is a batch of sequences that are padded to one length.
type grid struct{ batch, length sym.Expr }

func (g grid) total() sym.Expr { return g.batch.Mul(g.length) }

// A digit sees an axis as [outer, count, inner]. Its axis is -1 if the count is 1.
type digit struct {
	axis  int
	inner sym.Expr
}

// A place says which digits of a value count the sequences, and the positions in them.
type place struct{ sequence, position digit }

func (p place) avoids(axes ...int) bool {
	return !slices.Contains(axes, p.sequence.axis) && !slices.Contains(axes, p.position.axis)
}

// along returns the place of sequences on the first axis, and of positions on another.
func (g grid) along(axis int) place {
	p := place{digit{0, sym.One}, digit{axis, sym.One}}
	if g.batch == sym.One {
		p.sequence.axis = -1
	}
	return p
}

// inHeads is where attention has its tokens.
func (g grid) inHeads() place { return g.along(2) }

// fillsHeads reports whether x, an operand of an Attention, is for all of the grid's tokens.
func (g grid) fillsHeads(x *ir.Node) bool { return g == grid{x.Shape[0], x.Shape[2]} }

// tokenOperands returns the operands of n whose tokens go with its own, if it treats tokens apart.
func tokenOperands(n *ir.Node) []*ir.Node {
	switch {
	case n.Op == ir.Attention:
		return n.Args[:3]
	case n.Op == ir.Pad, multipliesRows(n):
		return n.Args[:1]
	}
	return n.Args
}

func multipliesRows(n *ir.Node) bool {
	return n.Op == ir.MatMul || n.Op == ir.PackedMatMul || n.Op == ir.NormMatMul
}

// A direction is the way in which a place is followed through a node.
type direction bool

const toResult, toOperand direction = true, false

// follow returns where the tokens lie on the other side of n from its operand x, and whether each
// token of n comes from that token of x alone. Attention counts as such an op: its keys are Unpad's concern.
func (g grid) follow(n, x *ir.Node, p place, way direction) (place, bool) {
	from, to := n.Shape, x.Shape
	if way == toResult {
		from, to = to, from
	}
	apart := false
	switch n.Op {
	case ir.Reshape:
		sequence, fits := regrouped(p.sequence, g.batch, from, to)
		position, alsoFits := regrouped(p.position, g.length, from, to)
		return place{sequence, position}, fits && alsoFits
	case ir.Transpose:
		return p.transposed(n.Axes, way), true
	case ir.Attention:
		apart = p == g.inHeads() && g.fillsHeads(x)
	case ir.Norm, ir.Softmax, ir.LogSoftmax, ir.NormMatMul, ir.Moments:
		apart = p.avoids(n.Rank() - 1)
	case ir.Expand, ir.Slice, ir.Pad, ir.Concat, ir.Reduce:
		apart = p.avoids(n.Axes...)
	case ir.CheckIndex: // a bad index is an error in the padding too
	default:
		apart = n.Op.Class() == ir.Elementwise || multipliesRows(n) && n.Rank() == 2 && p.avoids(1)
	}
	return p, apart && !slices.ContainsFunc([]int{p.sequence.axis, p.position.axis}, func(axis int) bool { return axis >= 0 && from[axis] != to[axis] })
}

func (p place) transposed(order []int, way direction) place {
	if way == toResult {
		order = plan.Inverse(order)
	}
	if p.position.axis = order[p.position.axis]; p.sequence.axis >= 0 {
		p.sequence.axis = order[p.sequence.axis]
	}
	return p
}

// regrouped returns a digit in another shape of the same elements, if one axis has all of it.
func regrouped(d digit, count sym.Expr, from, to []sym.Expr) (digit, bool) {
	if d.axis < 0 {
		return d, true
	}
	stride := d.inner.Mul(sym.Product(from[d.axis+1:]))
	for axis, size := range to {
		inner, fits := stride.DivExact(sym.Product(to[axis+1:]))
		if _, whole := size.DivExact(inner.Mul(count)); fits && whole {
			return digit{axis, inner}, true
		}
	}
	return d, false
}

// split cuts the axes of a shape at the digits. It returns the parts, and the order that puts the
// sequences first and the positions second.
func (g grid) split(shape []sym.Expr, p place) (parts []sym.Expr, order []int) {
	digits, counts, outermostFirst := []digit{p.sequence, p.position}, []sym.Expr{g.batch, g.length}, []int{0, 1}
	if _, within := p.position.inner.DivExact(p.sequence.inner.Mul(g.batch)); within {
		slices.Reverse(outermostFirst)
	}
	if order = []int{0, 0}; p.sequence.axis < 0 {
		parts = append(parts, sym.One)
	}
	other := func(size sym.Expr) {
		if size != sym.One {
			order, parts = append(order, len(parts)), append(parts, size)
		}
	}
	for axis, size := range shape {
		for _, i := range outermostFirst {
			if digits[i].axis == axis {
				outer, _ := size.DivExact(digits[i].inner.Mul(counts[i]))
				other(outer)
				order[i], parts, size = len(parts), append(parts, counts[i]), digits[i].inner
			}
		}
		other(size)
	}
	return parts, order
}

// inRows returns x as [batch, length, rest...].
func (g grid) inRows(x *ir.Node, p place) *ir.Node {
	parts, order := g.split(x.Shape, p)
	return x.Reshape(parts...).Transpose(order...)
}

// resized returns a shape with other counts for its digits.
func (g grid) resized(shape []sym.Expr, p place, to grid) []sym.Expr {
	shape = slices.Clone(shape)
	resize := func(d digit, from, to sym.Expr) {
		if d.axis >= 0 {
			rest, _ := shape[d.axis].DivExact(from)
			shape[d.axis] = rest.Mul(to)
		}
	}
	resize(p.sequence, g.batch, to.batch)
	resize(p.position, g.length, to.length)
	return shape
}

// unrepeated returns what x repeats along the axes that have no digit.
func (p place) unrepeated(x *ir.Node) *ir.Node {
	shape := slices.Clone(unexpanded(x).Shape)
	for axis := range shape {
		if !p.avoids(axis) {
			shape[axis] = x.Shape[axis]
		}
	}
	return unexpanded(x).Broadcast(shape)
}

// varies reports whether x may differ along a digit.
func (d digit) varies(x *ir.Node) bool { return d.axis >= 0 && unexpanded(x).Shape[d.axis] != sym.One }

func (p place) varies(x *ir.Node) bool { return p.sequence.varies(x) || p.position.varies(x) }
