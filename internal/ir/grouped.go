package ir

import (
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// NewGroupedMatMul cuts the rows of x, [m,k], into runs, and multiplies each by its own matrix, as a mixture of experts does.
// A run ends at the largest of the int64 ends, [g], up to its own, and the last one takes all that is left.
// The weights are [g,k,n], or with a Packing those of a PackedMatMul of g*n columns, without zeros.
func NewGroupedMatMul(result tensor.DType, p Packing, x, ends *Node, weights ...*Node) *Node {
	columns := weights[0].Shape[2]
	if p.Bits > 0 {
		columns = weights[0].Shape[0].Div(ends.Shape[0])
	}
	return New(GroupedMatMul, Type{result, []sym.Expr{x.Shape[0], columns}}, Attr{Packing: p}, append(append([]*Node{x}, weights...), ends)...)
}

// Ends returns that operand of a GroupedMatMul.
func (n *Node) Ends() *Node { return n.Args[len(n.Args)-1] }

func inferGrouped(n *Node) (Type, bool) {
	x, ends := n.Args[0], n.Ends()
	if len(n.Args) != 3+min(n.Bits, 1) || x.Rank() != 2 || n.Args[1].Rank() != 3 || ends.Rank() != 1 || ends.DType != tensor.Int64 || !ends.Shape[0].AtLeast(sym.One) {
		return Type{}, false
	}
	weights := n.Args[1 : len(n.Args)-1]
	t := NewGroupedMatMul(n.DType, n.Packing, x, ends, weights...).Type
	if n.Bits > 0 {
		_, ok := inferPacked(NewPackedMatMul(n.DType, n.Packing, x, weights...))
		return t, ok
	}
	return t, weights[0].Same(Type{x.DType, []sym.Expr{ends.Shape[0], x.Shape[1], t.Shape[1]}})
}
