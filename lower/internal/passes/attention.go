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

// scores is scale*product + mask.
type scores struct {
	product *ir.Node
	scale   float64
	mask    *ir.Node
}

func (s scores) plus(mask *ir.Node) scores {
	if s.mask != nil {
		mask = ir.Apply(ir.Add, s.mask.Reshape(mask.Shape...).Cast(mask.DType), mask)
	}
	s.mask = mask
	return s
}

func parseScores(n *ir.Node, depth int) (s scores, ok bool) {
	if n = sameMatrices(n); n.Op == ir.MatMul || depth == 0 {
		return scores{product: n, scale: 1}, n.Op == ir.MatMul
	}
	if x, factor := scaled(n); x != nil {
		if s, ok = parseScores(x, depth-1); s.mask != nil {
			s.mask = ir.Apply(ir.Mul, s.mask, s.mask.Like(factor))
		}
		s.scale *= factor
		return s, ok && factor > 0
	}
	for i := range 2 {
		switch {
		case n.Op == ir.Add:
			if s, ok = parseScores(n.Args[i], depth-1); ok {
				return s.plus(n.Args[1-i]), true
			}
		case n.Op == ir.Select && absorbs(n.Args[2-i]):
			if s, ok = parseScores(n.Args[1+i], depth-1); ok {
				// The filler replaces the earlier masks too, so it is selected rather than added to them.
				args := slices.Clone(n.Args)
				if args[1+i] = n.Like(0); s.mask != nil {
					args[1+i] = s.mask.Reshape(n.Shape...).Cast(n.DType)
				}
				s.mask = ir.Apply(ir.Select, args...)
				return s, true
			}
		}
	}
	return s, false
}

// absorbs reports whether n is so negative that adding a score to it leaves it as it is.
func absorbs(n *ir.Node) bool {
	v, ok := n.Uniform()
	return ok && v <= -1e30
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
	if s.mask != nil {
		operands = append(operands, s.mask.Cast(n.DType))
	}
	batch := []sym.Expr{sym.One, sym.One}
	if leading := shape[:len(shape)-2]; len(leading) > 0 {
		batch = []sym.Expr{sym.Product(leading[:len(leading)-1]), leading[len(leading)-1]}
	}
	for i, x := range operands {
		operands[i] = x.Reshape(slices.Concat(batch, matrixOf(x.Shape))...)
	}
	return ir.NewAttention(n.DType, s.scale*qScale*kScale, zeroMasked, operands...).Reshape(n.Shape...)
}
