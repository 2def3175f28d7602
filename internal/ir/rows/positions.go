package rows

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A span describes an int64 value: each element is perRow times the number of its row, plus
// something from lo to hi that depends on no other row.
//
// A row's number is harmless if all it does is pick that same row. That is how x[arange(batch), j]
// is traced, and with it the attention mask of a Hugging Face model.
type span struct{ perRow, lo, hi sym.Expr }

// maxIndexConstant keeps the proof from reading through large tables.
const maxIndexConstant = 1 << 16

// counts reports whether a value depends on the numbers of its rows.
func (p proof) counts(n *ir.Node) bool { return p.spans[n].perRow != sym.Zero }

// staysInRow reports whether an index picks only from its own row, along an axis of some size.
func (p proof) staysInRow(index *ir.Node, size sym.Expr) bool {
	s := p.spans[index]
	return p.counts(index) && size == p.batch.Mul(s.perRow) && s.lo.AtLeast(sym.Zero) && s.perRow.AtLeast(s.hi.Add(sym.One))
}

// picksOwnRow reports whether n is a Gather across the rows in which each reads only itself.
func (p proof) picksOwnRow(n *ir.Node) bool {
	if n.Op != ir.Gather {
		return false
	}
	data, index := n.Args[0], n.Args[1]
	return !p.counts(data) && p.staysInRow(index, data.Shape[n.Axis()]) &&
		p.placed[data] == placement{n.Axis(), p.spans[index].perRow} && p.placed[index].axis == n.Axis()
}

// spanOf returns what is known of a node's elements.
func (p proof) spanOf(n *ir.Node) (s span, known bool) {
	if n.DType != tensor.Int64 {
		return s, false
	}
	switch n.Op {
	case ir.Const:
		return constantSpan(n.Data)
	case ir.Size:
		return span{lo: n.Sizes[0], hi: n.Sizes[0]}, true
	case ir.Iota:
		if n.Shape[0] == p.batch {
			return span{perRow: sym.One}, true
		}
		return span{hi: n.Shape[0].Sub(sym.One)}, true
	case ir.CheckIndex:
		if p.counts(n.Args[0]) {
			return p.spans[n.Args[0]], p.staysInRow(n.Args[0], n.Sizes[0])
		}
		return span{hi: n.Sizes[0].Sub(sym.One)}, true
	case ir.Reshape, ir.Expand, ir.Transpose, ir.Slice:
		s, known = p.spans[n.Args[0]]
		return s, known
	case ir.Add, ir.Mul:
		a, knownA := p.spans[n.Args[0]]
		b, knownB := p.spans[n.Args[1]]
		if knownA && knownB {
			return combine(n.Op, a, b)
		}
	}
	return s, false
}

func combine(op ir.Op, a, b span) (span, bool) {
	if op == ir.Add {
		return span{a.perRow.Add(b.perRow), a.lo.Add(b.lo), a.hi.Add(b.hi)}, true
	}
	isFactor := func(s span) bool { return s.perRow == sym.Zero && s.lo == s.hi && s.lo.AtLeast(sym.Zero) }
	if !isFactor(b) {
		a, b = b, a
	}
	return span{a.perRow.Mul(b.lo), a.lo.Mul(b.lo), a.hi.Mul(b.lo)}, isFactor(b)
}

func constantSpan(t *tensor.Tensor) (span, bool) {
	if t.Len() == 0 || t.Len() > maxIndexConstant {
		return span{}, false
	}
	aligned, _ := t.Clone()
	values, err := tensor.Data[int64](aligned)
	if err != nil {
		return span{}, false
	}
	return span{lo: sym.Int(slices.Min(values)), hi: sym.Int(slices.Max(values))}, true
}

// modest reports whether a span is far from overflow, and says nothing that changes with the batch.
func (p proof) modest(s span) bool {
	const limit = 1 << 31
	return !slices.ContainsFunc([]sym.Expr{s.perRow, s.lo, s.hi}, func(e sym.Expr) bool {
		size := e.Typical()
		return size <= -limit || size >= limit || p.mentions(e)
	})
}
