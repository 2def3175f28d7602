// Package rows proves that a graph treats the rows of its batch apart, so that batches can be joined or cut.
package rows

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// A placement says where the rows lie in a value: one axis is [outer, batch, inner] flattened, and the
// elements at one position of batch depend on no other row, nor on how many there are.
type placement struct {
	axis  int
	inner sym.Expr
}

// A proof follows the rows through a graph. A value with no placement is the same for any batch.
type proof struct {
	batch  sym.Expr
	id     int
	placed map[*ir.Node]placement
	spans  map[*ir.Node]span
	// alike holds the values that are the same all along their placement's axis, such as a bias that
	// is broadcast over [length, batch] flattened. They suit any placement on that axis.
	alike map[*ir.Node]bool
}

// WhyTheyMayMix returns "" if the graph shows that each row of its outputs depends only on that
// row of its inputs. It refuses whatever it has no rule for: a wrong yes would leak between clients.
func WhyTheyMayMix(g *ir.Graph) string {
	ports := slices.Concat(g.Inputs, g.Outputs)
	if len(g.Inputs) == 0 || slices.ContainsFunc(ports, func(n *ir.Node) bool { return n.Rank() == 0 || n.Shape[0].IsConst() }) {
		return "the first axis of an input or output is not dynamic"
	}
	batch := g.Inputs[0].Shape[0]
	symbol, scale, offset, _ := batch.Affine()
	if scale != 1 || offset != 0 || slices.ContainsFunc(ports, func(n *ir.Node) bool { return n.Shape[0] != batch }) {
		return "the first axes of the inputs and outputs are not known to be one size"
	}
	p := proof{batch, symbol.ID, map[*ir.Node]placement{}, map[*ir.Node]span{}, map[*ir.Node]bool{}}
	for _, n := range g.Nodes {
		if !p.follow(n) || p.counts(n) && slices.Contains(g.Outputs, n) {
			return fmt.Sprintf("%v, from %s, may mix rows", n.Op, n.Origin)
		}
	}
	return ""
}

func (p proof) mentions(size sym.Expr) bool {
	return slices.ContainsFunc(sym.Symbols(size), func(s sym.Symbol) bool { return s.ID == p.id })
}

func (p proof) hasRows(n *ir.Node) bool {
	_, placed := p.placed[n]
	return placed
}

// divides reports whether size is a multiple of part that does not change with the batch.
func (p proof) divides(part, size sym.Expr) bool {
	quotient, exact := size.DivExact(part)
	return exact && !p.mentions(quotient)
}

func (p proof) follow(n *ir.Node) bool {
	if p.picksOwnRow(n) {
		p.placed[n] = p.placed[n.Args[1]]
		return true
	}
	if s, known := p.spanOf(n); known && p.modest(s) {
		p.spans[n] = s
	} else if slices.ContainsFunc(n.Args, p.counts) {
		return false
	}
	axis, checksOwnRow := slices.IndexFunc(n.Shape, p.mentions), n.Op == ir.CheckIndex && p.counts(n)
	if slices.ContainsFunc(n.Sizes, p.mentions) && !checksOwnRow || len(n.Bodies) > 0 && slices.ContainsFunc(n.Args, p.hasRows) || p.inBodies(n) {
		return false
	}
	if axis < 0 {
		return !slices.ContainsFunc(n.Args, p.hasRows)
	}
	inner, ok := p.inner(n, axis)
	p.placed[n] = placement{axis, inner}
	return ok && !slices.ContainsFunc(n.Shape[axis+1:], p.mentions) && p.divides(p.batch.Mul(inner), n.Shape[axis])
}

// inBodies reports whether a branch or a loop uses the batch's size, which it sees without an operand.
func (p proof) inBodies(n *ir.Node) bool {
	return slices.ContainsFunc(n.Bodies, func(body *ir.Graph) bool {
		return slices.ContainsFunc(body.Nodes, func(n *ir.Node) bool { return slices.ContainsFunc(n.Exprs(), p.mentions) || p.inBodies(n) })
	})
}

func (p proof) inner(n *ir.Node, axis int) (inner sym.Expr, ok bool) {
	first := slices.IndexFunc(n.Args, p.hasRows)
	if first < 0 {
		p.alike[n] = n.Op == ir.Expand
		return sym.Int(1), p.alike[n] || (n.Op == ir.Input || n.Op == ir.Iota) && n.Shape[axis] == p.batch
	}
	if varying := slices.IndexFunc(n.Args, func(arg *ir.Node) bool { return p.hasRows(arg) && !p.alike[arg] }); varying >= 0 {
		first = varying
	} else {
		p.alike[n] = n.Op == ir.Expand || n.Op == ir.Transpose || n.Op.Info().Class == ir.Elementwise
	}
	source := n.Args[first]
	from := p.placed[source]
	switch n.Op {
	case ir.Reshape: // the distance between rows stays the same
		return from.inner.Mul(sym.Product(source.Shape[from.axis+1:])).DivExact(sym.Product(n.Shape[axis+1:]))
	case ir.Transpose:
		return from.inner, true
	}
	for _, arg := range n.Args {
		if at := p.placed[arg]; p.hasRows(arg) && (at.axis != axis || at.inner != from.inner && !p.alike[arg] || arg.Shape[axis] != n.Shape[axis]) {
			return inner, false
		}
	}
	return from.inner, p.keepsApart(n, axis)
}

// keepsApart reports whether an op treats each position of an axis alone, given that its operands
// have their rows there or have none.
func (p proof) keepsApart(n *ir.Node, axis int) bool {
	switch n.Op {
	case ir.Expand, ir.MatMul: // a product that sums over the rows has them on other axes than its result does
		return true
	case ir.Slice, ir.Windows, ir.Pad, ir.Concat, ir.Reduce:
		return !slices.Contains(n.Axes, axis)
	case ir.Scatter:
		return axis != n.Axis() && p.hasRows(n.Args[0])
	case ir.Gather: // either each row reads its own data, or all read one table
		return p.hasRows(n.Args[0]) == (axis != n.Axis())
	case ir.Search: // one table may serve all rows, or each have its own
		return axis != n.Rank()-1 || !p.hasRows(n.Args[0])
	case ir.Scan, ir.ArgSort, ir.Norm, ir.Softmax, ir.LogSoftmax:
		return axis != n.Rank()-1
	case ir.Fourier:
		return axis < n.Rank()-2
	case ir.Attention:
		return axis < 2
	case ir.PackedMatMul:
		return axis == 0 && !slices.ContainsFunc(n.Args[1:], p.hasRows)
	case ir.Conv:
		return axis == 0 && !p.hasRows(n.Args[1])
	}
	return n.Op.Info().Class == ir.Elementwise
}
