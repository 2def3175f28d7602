package frontend

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// AttentionOptions are the settings of [Attention]. The zero value is plain attention.
type AttentionOptions struct {
	// Mask broadcasts to [..., queries, keys]. It is added to the scores, or, if it is bools,
	// says which keys a query sees. A query that sees none gives zeros.
	Mask Value
	// Causal lets query i see only the keys up to i + Past.
	Causal bool
	// Scale multiplies the scores. 0 means one over the root of the head size.
	Scale float64
	// Past is how many keys come before the first query's own, in causal attention.
	Past Dim
	// Window, if not 0, lets a query of causal attention see only its last so many keys.
	Window int
	// Bias is added to the scores, for attention that has a Mask of bools as well.
	Bias Value
}

// Attention is scaled dot-product attention over [..., length, head size]. If k and v have fewer
// heads than q, on the axis before the length, groups of queries share them. A key that a query
// does not see cannot affect its result, even if it or its value is NaN.
func Attention(q, k, v Value, options AttentionOptions) Value {
	if q.mustSuit(ir.Attention); min(q.Rank(), k.Rank(), v.Rank()) < 2 {
		Failf("q, k and v need at least two axes, but they are %v, %v and %v", q, k, v)
	}
	if options.Window < 0 || !options.Causal && (options.Window != 0 || options.Past != DimOf(0)) {
		Failf("Past and Window need Causal, and Window cannot be negative")
	}
	result, dtype := q.DType(), q.DType()
	if ir.IsNarrow(dtype) {
		dtype = tensor.Float32
	}
	a := ir.Attending{Scale: options.Scale, Offset: options.Past.size(),
		Masking: ir.Masking{Causal: options.Causal, Window: options.Window, ZeroIfBlind: true}}
	switch depth, static := q.Size(-1).Static(); {
	case a.Scale != 0:
	case static:
		a.Scale = 1 / math.Sqrt(float64(max(depth, 1)))
	default:
		q, a.Scale = q.Cast(dtype).Div(Full(dtype, q.Size(-1)).Sqrt()), 1
	}
	if k.DType() != q.DType() || v.DType() != q.DType() {
		q, k, v = q.Cast(dtype), k.Cast(dtype), v.Cast(dtype)
	}

	var demands trace.Demands
	leading, shared := attentionBatches(q.node(), k.node(), v.node())
	queries, keys := q.Size(-2).size(), k.Size(-2).size()
	asHeads := func(x *ir.Node, leading []sym.Expr, rows, columns sym.Expr) *ir.Node {
		x = stretch(&demands, x, append(slices.Clone(leading), rows, columns))
		if len(leading) == 0 {
			return x.Reshape(sym.One, sym.One, rows, columns)
		}
		last := len(leading) - 1
		return x.Reshape(sym.Product(leading[:last]), leading[last], rows, columns)
	}
	depth, width := q.Size(-1).size(), v.Size(-1).size()
	a.Q = asHeads(q.node(), leading, queries, depth)
	a.K = asHeads(conform(&demands, k.node(), ir.WithSize(k.node().Shape, k.Rank()-1, depth), "the head sizes of %v and %v to be equal", q, k), shared, keys, depth)
	a.V = asHeads(conform(&demands, v.node(), ir.WithSize(v.node().Shape, v.Rank()-2, keys), "the lengths of %v and %v to be equal", k, v), shared, keys, width)
	switch mask := options.Mask; {
	case mask.IsZero():
	case mask.DType() == tensor.Bool:
		a.Mask = asHeads(mask.node(), leading, queries, keys)
	default:
		a.Bias = asHeads(mask.Cast(dtype).node(), leading, queries, keys)
	}
	if !options.Bias.IsZero() {
		if a.Bias != nil {
			Failf("with a Bias, the Mask must be bools")
		}
		a.Bias = asHeads(options.Bias.Cast(dtype).node(), leading, queries, keys)
	}
	return finish(a.Node(dtype).Reshape(append(slices.Clone(leading), queries, width)...), demands...).Cast(result)
}

// attentionBatches returns the axes before the length that q takes, and those that k and v take.
func attentionBatches(q, k, v *ir.Node) (leading, shared []sym.Expr) {
	before := func(n *ir.Node) []sym.Expr { return n.Shape[:n.Rank()-2] }
	shared = commonShape(before(k), before(v))
	if q.Rank() > 2 && len(shared) > 0 {
		heads, fixed := q.Shape[q.Rank()-3].Const()
		fewer, alsoFixed := shared[len(shared)-1].Const()
		if fixed && alsoFixed && 0 < fewer && fewer < heads && heads%fewer == 0 {
			leading = commonShape(before(q), ir.WithSize(shared, len(shared)-1, sym.One))
			return leading, ir.WithSize(leading, len(leading)-1, sym.Int(fewer))
		}
	}
	leading = commonShape(before(q), shared)
	return leading, leading
}
