package passes

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RecogniseAttention finds softmax(scale*q*kT + mask)*v, in the ways that exporters spell it.
func RecogniseAttention(g *ir.Graph, options *Options) *ir.Graph {
	before := ir.NextSerial()
	g = rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.MatMul || !n.DType.IsFloat() {
			return nil
		}
		softmax, zeroMasked := attentionWeights(n.Args[0])
		if softmax == nil {
			return nil
		}
		s, ok := parseScores(softmax.Args[0], 8)
		if !ok {
			return nil
		}
		return buildAttention(n, s, softmax.Shape, zeroMasked)
	})
	if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Serial > before }) {
		return g
	}
	return Simplify(g, options)
}

// sameMatrices skips what leaves each matrix as it is: regrouping the batch, and changing floats.
func sameMatrices(n *ir.Node) *ir.Node {
	for {
		switch {
		case n.Op == ir.Cast && n.Args[0].DType.IsFloat():
		case n.Op == ir.Reshape && n.Rank() >= 2 && n.Args[0].Rank() >= 2 && slices.Equal(matrixOf(n.Shape), matrixOf(n.Args[0].Shape)):
		default:
			return n
		}
		n = n.Args[0]
	}
}

func matrixOf(shape []sym.Expr) []sym.Expr { return shape[len(shape)-2:] }

// attentionWeights matches a softmax, perhaps with its fully masked rows set to zero.
func attentionWeights(n *ir.Node) (softmax *ir.Node, zeroMasked bool) {
	n = sameMatrices(n)
	if n.Op == ir.Select && is(n.Args[1], 0) {
		condition, p := viewed(n.Args[0]), n.Args[2]
		if softmax = sameMatrices(p); softmax.Op == ir.Softmax && (saysNaN(n.Args[0], p) || saysAllMasked(condition, softmax.Args[0])) {
			return softmax, true
		}
	}
	if n.Op == ir.Softmax {
		return n, false
	}
	return nil, false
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

// scores is scale*product + bias where the mask is true, and the filler elsewhere.
type scores struct {
	product       *ir.Node
	scale, filler float64
	bias, mask    *ir.Node
}

// plus adds a bias, which may come after a mask only if it cannot move the filler.
func (s scores) plus(bias *ir.Node) (scores, bool) {
	if s.bias != nil {
		bias = ir.Apply(ir.Add, s.bias.Reshape(bias.Shape...).Cast(bias.DType), bias)
	}
	s.bias = bias
	return s, s.mask == nil || absorbs(s.filler)
}

// where selects among the scores.
func (s scores) where(mask *ir.Node, filler float64) (scores, bool) {
	fits := s.mask == nil || s.filler == filler || absorbs(s.filler) && absorbs(filler)
	if s.mask != nil {
		mask, filler = ir.Apply(ir.And, s.mask.Reshape(mask.Shape...), mask), max(filler, s.filler)
	}
	s.mask, s.filler = mask, filler
	return s, fits
}

func parseScores(n *ir.Node, depth int) (s scores, ok bool) {
	if n = sameMatrices(n); n.Op == ir.MatMul || depth == 0 {
		return scores{product: n, scale: 1}, n.Op == ir.MatMul && !n.InFloat8()
	}
	if x, factor := scaled(n); x != nil {
		if s, ok = parseScores(x, depth-1); s.bias != nil {
			s.bias = ir.Apply(ir.Mul, s.bias, s.bias.Like(factor))
		}
		s.scale, s.filler = s.scale*factor, s.filler*factor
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

func buildAttention(n *ir.Node, s scores, shape []sym.Expr, zeroMasked bool) *ir.Node {
	q, qScale := unscaled(s.product.Args[0])
	kT, kScale := unscaled(s.product.Args[1])
	operands := []*ir.Node{q, kT.Swap(kT.Rank()-1, kT.Rank()-2), n.Args[1]}
	narrow := make([]*ir.Node, len(operands))
	for i, x := range operands {
		narrow[i] = beforeWidening(x)
	}
	if !slices.Contains(narrow, nil) {
		operands = narrow
	}
	if operands[0].DType != operands[1].DType || operands[0].DType != operands[2].DType {
		return nil
	}
	batch := []sym.Expr{sym.One, sym.One}
	if leading := shape[:len(shape)-2]; len(leading) > 0 {
		batch = []sym.Expr{sym.Product(leading[:len(leading)-1]), leading[len(leading)-1]}
	}
	asHeads := func(x *ir.Node) *ir.Node { return x.Reshape(slices.Concat(batch, matrixOf(x.Shape))...) }
	a := ir.Attending{Q: asHeads(operands[0]), K: asHeads(operands[1]), V: asHeads(operands[2]), Scale: s.scale * qScale * kScale}
	if a.ZeroIfBlind = zeroMasked; s.bias != nil {
		a.Bias = asHeads(s.bias.Cast(n.DType))
	}
	if s.mask != nil {
		a.Mask = asHeads(s.mask)
	}
	return withFiller(a, s.filler).Node(n.DType).Reshape(n.Shape...)
}
