package frontend

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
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

// AttentionOptions are the settings of [Attention]. The zero value is plain attention.
type AttentionOptions struct {
	// Mask broadcasts to [..., queries, keys]. It is added to the scores, or, if it is bools,
	// says which keys a query sees. A query that sees none gives zeros.
	Mask Value
	// Causal lets query i see only the keys up to i.
	Causal bool
	// Scale multiplies the scores. 0 means one over the root of the head size.
	Scale float64
}

// Attention is scaled dot-product attention over [..., length, head size]. If k and v have fewer
// heads than q, on the axis before the length, groups of queries share them.
func Attention(q, k, v Value, options AttentionOptions) Value {
	if q.mustSuit(ir.Attention); min(q.Rank(), k.Rank(), v.Rank()) < 2 {
		Failf("q, k and v need at least two axes, but they are %v, %v and %v", q, k, v)
	}
	dtype := q.DType()
	if ir.IsNarrow(dtype) {
		dtype = tensor.Float32
	}
	// It is spelled out so that every rank and mask works. Lowering finds the pattern again.
	scores := q.Cast(dtype).MatMul(shareHeads(k, q).Cast(dtype).Transpose(-1, -2))
	switch depth, static := q.Size(-1).Static(); {
	case options.Scale != 0:
		scores = scores.Mul(options.Scale)
	case static:
		scores = scores.Mul(1 / math.Sqrt(float64(depth)))
	default:
		scores = scores.Div(Full(dtype, q.Size(-1)).Sqrt())
	}
	mask := options.Mask
	if !mask.IsZero() && mask.DType() == tensor.Bool {
		mask = Where(mask, Full(dtype, 0), math.Inf(-1))
	}
	if options.Causal {
		if mask.IsZero() {
			mask = Full(dtype, 0)
		}
		mask = Where(scores.positions(scores.Rank()-1).LessEqual(scores.positions(scores.Rank()-2)), mask.Cast(dtype), math.Inf(-1))
	}
	weights := scores.Softmax(-1)
	if !mask.IsZero() {
		weights = scores.Add(mask.Cast(dtype).Expand(scores.Shape())).Softmax(-1)
	}
	if !options.Mask.IsZero() {
		weights = Where(weights.IsNaN(), 0, weights)
	}
	return weights.MatMul(shareHeads(v, q).Cast(dtype)).Cast(q.DType())
}

// shareHeads repeats each head of x for its group of q's heads.
func shareHeads(x, q Value) Value {
	if x.Rank() < 3 || q.Rank() < 3 {
		return x
	}
	have, fixed := x.Size(-3).Static()
	want, alsoFixed := q.Size(-3).Static()
	if !fixed || !alsoFixed || have <= 1 || want <= have || want%have != 0 {
		return x
	}
	shape := x.Unsqueeze(-3).Shape()
	shape[len(shape)-3] = DimOf(want / have)
	return x.Unsqueeze(-3).Expand(shape).Flatten(-4, -3)
}
