package passes

import (
	"cmp"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RecogniseAttention finds softmax(scale*q*kT + mask)*v, in the ways that exporters spell it.
//
// Whether two inputs' sizes have one symbol depends on the entry point. So it looks past the
// Expands and Reshapes that are only there when they have two.
func RecogniseAttention(g *ir.Graph, options *Options) *ir.Graph {
	before, takesCap := ir.NextSerial(), options.Host != nil // the CPU's kernel has no cap
	g = rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op == ir.Attention && takesCap {
			return withOwnScores(n)
		}
		if n.Op != ir.MatMul || !n.DType.IsFloat() {
			return nil
		}
		if s, ok := parseWeights(n.Args[0]); ok && (s.cap == 0 || takesCap) {
			return buildAttention(n, s)
		}
		return nil
	})
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Serial > before }) {
		return g
	}
	return Simplify(g, options)
}

// withOwnScores matches queries and keys of zeros beside a bias that holds capped scores, which is how ONNX's softcap is traced.
func withOwnScores(n *ir.Node) *ir.Node {
	a := n.Attending()
	if a.Bias == nil || !is(a.Q, 0) || !is(a.K, 0) {
		return nil
	}
	s, ok := parseScores(a.Bias, 8)
	if !ok || s.cap == 0 || s.mask != nil {
		return nil
	}
	q, k := s.q, s.kT.Swap(2, 3)
	if q.DType != a.V.DType {
		q, k = beforeWidening(q), beforeWidening(k)
	}
	if k != nil && k.Shape[1] != a.V.Shape[1] {
		k = sharedHeads(newSimplifier().settle(k))
	}
	if q == nil || k == nil || k.Shape[1] != a.V.Shape[1] || !haveOneType([]*ir.Node{q, k, a.V}) {
		return nil
	}
	a.Q, a.K = q.Broadcast(ir.WithSize(a.Q.Shape, 3, q.Shape[3])), k.Broadcast(ir.WithSize(a.K.Shape, 3, k.Shape[3]))
	if a.Scale, a.Cap = s.scale, s.cap; s.bias != nil {
		s.bias = s.bias.Cast(a.Bias.DType)
	}
	a.Bias = s.bias
	return a.Node(n.DType)
}

func matrixOf(shape []sym.Expr) []sym.Expr { return shape[len(shape)-2:] }

// parseWeights matches a softmax of scores, perhaps with its fully masked rows set to zero.
func parseWeights(n *ir.Node) (s scores, ok bool) {
	switch {
	case n.Op == ir.Softmax:
		s, ok = parseScores(n.Args[0], 8)
		s.heads = n.Shape[:max(n.Rank()-2, 0)]
		return s, ok
	case n.Op == ir.Select && is(n.Args[1], 0):
		p := n.Args[2]
		if softmax := beforeMoves(p); softmax.Op == ir.Softmax && (saysNaN(n.Args[0], p) || saysAllMasked(viewed(n.Args[0]), softmax.Args[0])) {
			s, ok = parseWeights(p)
			s.zeroIfBlind = true
		}
	case mayKeepMatrices(n) && (n.Op != ir.Expand || n.Shape[n.Rank()-1] == n.Args[0].Shape[n.Rank()-1]):
		if s, ok = parseWeights(n.Args[0]); ok {
			return s.through(n)
		}
	}
	return s, ok
}

// mayKeepMatrices reports whether n changes floats, regroups, or stretches.
func mayKeepMatrices(n *ir.Node) bool {
	return isFloatCast(n) || n.Op == ir.Reshape && n.Rank() >= 2 && n.Args[0].Rank() >= 2 || isStretch(n) && n.Rank() >= 2
}

func beforeMoves(n *ir.Node) *ir.Node {
	for mayKeepMatrices(n) {
		n = n.Args[0]
	}
	return n
}

func saysNaN(condition, p *ir.Node) bool {
	return condition.Op == ir.Not && condition.Args[0].Op == ir.Equal && slices.Equal(condition.Args[0].Args, []*ir.Node{p, p})
}

// saysAllMasked matches not any(scores != -inf) along the keys.
func saysAllMasked(condition, scores *ir.Node) bool {
	if condition.Op != ir.Not {
		return false
	}
	some := condition.Args[0]
	if some.Op != ir.Reduce || some.Combine != ir.Max || !slices.Equal(some.Axes, []int{scores.Rank() - 1}) || some.Args[0].Op != ir.Not {
		return false
	}
	return eitherWay(some.Args[0].Args[0], ir.Equal, func(a, b *ir.Node) bool { return a == scores && is(b, math.Inf(-1)) })
}

// scores is scale*q*kT + bias where the mask is true, and the filler elsewhere. All have one shape of batch.
// A cap is as in ir.Masking.
type scores struct {
	q, kT         *ir.Node
	scale, filler float64
	cap           float64
	bias, mask    *ir.Node
	zeroIfBlind   bool
	product       *ir.Node   // that the graph has, before any stretching
	heads         []sym.Expr // the batch as the softmax has it
}

// through moves the operands as n moves the scores, if each matrix stays whole.
func (s scores) through(n *ir.Node) (scores, bool) {
	from, to := n.Args[0].Shape, n.Shape
	last := len(from) - 1
	switch {
	case n.Op == ir.Cast:
		return s, true
	case n.Op == ir.Expand:
		return s.stretched(to), true
	case slices.Equal(matrixOf(from), matrixOf(to)):
	case from[last-1] == to[len(to)-2] && sym.Product(from[:last]) == sym.Product(to[:len(to)-1]): // the keys take the values' symbol
		s = s.stretched(ir.WithSize(from, last, to[len(to)-1]))
	case slices.Equal(matrixOf(to), matrixOf(s.product.Shape)) && n.Count() == s.product.Count(): // so nothing was repeated
		s.q, s.kT = s.product.Args[0], s.product.Args[1]
	default:
		return s, false
	}
	return s.moved(to, func(x *ir.Node, shape []sym.Expr) *ir.Node { return x.Reshape(shape...) }), true
}

func (s scores) stretched(to []sym.Expr) scores {
	return s.moved(to, func(x *ir.Node, shape []sym.Expr) *ir.Node { return unexpanded(x).Broadcast(shape) })
}

// moved gives each operand the shape that it has for scores of a given shape.
func (s scores) moved(to []sym.Expr, move func(*ir.Node, []sym.Expr) *ir.Node) scores {
	depth := s.q.Shape[s.q.Rank()-1]
	s.q, s.kT = move(s.q, ir.WithSize(to, len(to)-1, depth)), move(s.kT, ir.WithSize(to, len(to)-2, depth))
	for _, x := range []**ir.Node{&s.bias, &s.mask} {
		if *x != nil {
			*x = move(*x, to)
		}
	}
	return s
}

// plus adds a bias, which may come after a mask only if it cannot move the filler.
func (s scores) plus(bias *ir.Node) (scores, bool) {
	if s.bias != nil {
		bias = ir.Apply(ir.Add, s.bias.Cast(bias.DType), bias)
	}
	s.bias = bias
	return s, s.mask == nil || absorbs(s.filler)
}

// where selects among the scores.
func (s scores) where(mask *ir.Node, filler float64) (scores, bool) {
	fits := s.mask == nil || s.filler == filler || absorbs(s.filler) && absorbs(filler)
	if s.mask != nil {
		mask, filler = ir.Apply(ir.And, s.mask, mask), max(filler, s.filler)
	}
	s.mask, s.filler = mask, filler
	return s, fits
}

func parseScores(n *ir.Node, depth int) (s scores, ok bool) {
	switch {
	case n.Op == ir.MatMul:
		return scores{q: n.Args[0], kT: n.Args[1], product: n, scale: 1}, !n.InFloat8()
	case mayKeepMatrices(n):
		if s, ok = parseScores(n.Args[0], depth); ok {
			return s.through(n)
		}
		return s, false
	case depth == 0:
		return s, false
	case n.Op == ir.Tanh:
		s, ok = parseScores(n.Args[0], depth-1)
		ok, s.cap = ok && s.bias == nil && s.mask == nil && s.cap == 0, 1
		return s, ok
	}
	if x, factor := scaled(n); x != nil {
		if s, ok = parseScores(x, depth-1); s.bias != nil {
			s.bias = ir.Apply(ir.Mul, s.bias, s.bias.Like(factor))
		}
		s.scale, s.filler, s.cap = s.scale*factor, s.filler*factor, s.cap*factor
		return s, ok && factor > 0
	}
	if mask, kept, filler := selection(n); mask != nil {
		if s, ok = parseScores(kept, depth-1); ok {
			return s.where(mask, filler)
		}
	}
	for i := 0; i < 2 && n.Op == ir.Add; i++ {
		if s, ok = parseScores(n.Args[i], depth-1); ok {
			return s.plus(n.Args[1-i])
		}
	}
	return s, false
}

// selection matches a choice between kept, where the mask is true, and a negative constant.
func selection(n *ir.Node) (mask, kept *ir.Node, filler float64) {
	if n.Op != ir.Select {
		return nil, nil, 0
	}
	if filler, uniform := n.Args[2].Uniform(); uniform && filler < 0 {
		return n.Args[0], n.Args[1], filler
	}
	if filler, uniform := n.Args[1].Uniform(); uniform && filler < 0 {
		return ir.Apply(ir.Not, n.Args[0]), n.Args[2], filler
	}
	return nil, nil, 0
}

// absorbs reports whether a filler is so negative that adding a score to it leaves it as it is.
func absorbs(filler float64) bool { return filler <= -1e30 }

// withFiller returns a with the score that its mask gives a hidden key.
func withFiller(a ir.Attending, filler float64) ir.Attending {
	if a.Filler = filler; math.IsInf(filler, -1) {
		a.Filler = 0
	}
	return a
}

// scaled matches x times, or divided by, a finite constant other than 0.
func scaled(n *ir.Node) (x *ir.Node, factor float64) {
	found := eitherWay(n, ir.Mul, func(a, b *ir.Node) (ok bool) {
		x = a
		factor, ok = b.Uniform()
		return ok
	})
	if n.Op == ir.Div {
		x = n.Args[0]
		factor, found = n.Args[1].Uniform()
		factor = 1 / factor
	}
	if !found || !(math.Abs(factor) > 0 && math.Abs(factor) < math.MaxFloat32) {
		return nil, 0
	}
	return x, factor
}

// unscaled takes a constant factor out of n, from behind any views.
func unscaled(n *ir.Node) (*ir.Node, float64) {
	if isView(n) {
		if x, factor := unscaled(n.Args[0]); x != n.Args[0] {
			return n.With(x), factor
		}
	} else if x, factor := scaled(n); x != nil {
		return x, factor
	}
	return n, 1
}

// beforeWidening returns the 16-bit tensor that n is a float32 copy of, or nil.
func beforeWidening(n *ir.Node) *ir.Node {
	if isView(n) {
		if x := beforeWidening(n.Args[0]); x != nil {
			return retyped(n, x.DType, x)
		}
	} else if n.Op == ir.Cast && n.DType == tensor.Float32 && ir.IsNarrow(n.Args[0].DType) {
		return n.Args[0]
	}
	return nil
}

func haveOneType(nodes []*ir.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *ir.Node) bool { return n.DType != nodes[0].DType })
}

func buildAttention(n *ir.Node, s scores) *ir.Node {
	q, qScale := unscaled(s.q)
	kT, kScale := unscaled(s.kT)
	operands := []*ir.Node{q, kT.Swap(kT.Rank()-1, kT.Rank()-2), n.Args[1]}
	narrow := make([]*ir.Node, len(operands))
	for i, x := range operands {
		narrow[i] = cmp.Or(beforeWidening(x), x) // a float32 mask widens the values, but not the queries or keys
	}
	if haveOneType(narrow) {
		operands = narrow
	}
	if !haveOneType(operands) {
		return nil
	}
	batch := []sym.Expr{sym.One, sym.One}
	leading := n.Shape[:n.Rank()-2]
	if sym.Product(s.heads) == sym.Product(leading) {
		leading = s.heads
	}
	if len(leading) > 0 {
		batch = []sym.Expr{sym.Product(leading[:len(leading)-1]), leading[len(leading)-1]}
	}
	asHeads := func(x *ir.Node) *ir.Node { return x.Reshape(slices.Concat(batch, matrixOf(x.Shape))...) }
	a := ir.Attending{Q: asHeads(operands[0]), K: asHeads(operands[1]), V: asHeads(operands[2]), Scale: s.scale * qScale * kScale}
	if a.ZeroIfBlind, a.Cap = s.zeroIfBlind, s.cap; s.bias != nil {
		a.Bias = asHeads(s.bias.Cast(n.DType))
	}
	if s.mask != nil {
		a.Mask = asHeads(s.mask)
	}
	return withFiller(a, s.filler).Node(n.DType).Reshape(n.Shape...)
}
