package frontend

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
)

// MatMul is NumPy's matmul: leading axes broadcast, and a vector counts as a row or a column.
func (x Value) MatMul(y Value) Value {
	x.mustSuit(ir.MatMul)
	a, b := x.node(), operand(y, x.DType())
	switch {
	case a.Rank() == 0 || b.Rank() == 0:
		Failf("cannot multiply %v by %v: a scalar is no matrix", x, y)
	case b.Rank() == 1:
		return x.MatMul(y.Unsqueeze(1)).Squeeze(-1)
	case a.Rank() == 1:
		return x.Unsqueeze(0).MatMul(y).Squeeze(-2)
	}
	var demands trace.Demands
	depth, columns := b.Shape[b.Rank()-2], b.Shape[b.Rank()-1]
	a = conform(&demands, a, ir.WithSize(a.Shape, a.Rank()-1, depth), "the inner sizes of %v and %v to be equal", x, y)
	if b.Rank() == 2 {
		rows := a.Shape[:a.Rank()-1]
		product := ir.NewMatMul(a.DType, a.Reshape(sym.Product(rows), depth), b)
		return finish(product.Reshape(append(slices.Clone(rows), columns)...), demands...)
	}
	batch := commonShape(a.Shape[:a.Rank()-2], b.Shape[:b.Rank()-2])
	a = stretch(&demands, a, slices.Concat(batch, a.Shape[a.Rank()-2:]))
	b = stretch(&demands, b, slices.Concat(batch, b.Shape[b.Rank()-2:]))
	return finish(ir.NewMatMul(a.DType, a, b), demands...)
}
