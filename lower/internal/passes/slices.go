package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// SliceEarly computes only the rows that are used, where a model keeps one position of an axis and
// drops the rest: a classifier its class token, or a decoder its last position. The slice moves up
// through the ops that treat rows apart, as long as nothing else needs them whole.
func SliceEarly(g *ir.Graph, options *Options) *ir.Graph {
	users, wanted := g.Users(), map[*ir.Node]pick{}
	for _, n := range slices.Backward(g.Nodes) {
		if p, ok := commonPick(n, users[n], wanted); ok {
			if _, passes := operandPick(n, p); passes {
				wanted[n] = p
			}
		}
	}
	if len(wanted) == 0 {
		return g
	}
	// A wanted node is replaced by its picked rows, and every user of it expects that.
	return Simplify(g.Rewrite(func(n, original *ir.Node) *ir.Node {
		p, isWanted := wanted[original]
		if !isWanted {
			if len(n.Args) == 1 && wanted[original.Args[0]] != (pick{}) {
				return n.Args[0] // the slice itself
			}
			return nil
		}
		inner, _ := operandPick(original, p)
		args := slices.Clone(n.Args)
		for i, arg := range rowOperands(original) {
			if wanted[arg] == (pick{}) {
				args[i] = inner.take(args[i])
			}
		}
		picked := n.With(args...)
		picked.Shape = p.shape(n.Shape)
		return picked
	}), options)
}

// A pick sees an axis as [outer, length, inner], and keeps one position of the middle part.
// Merging axes for a matmul is what makes outer and inner more than 1.
type pick struct {
	axis                           int
	outer, length, inner, position sym.Expr
}

func (p pick) shape(whole []sym.Expr) []sym.Expr {
	return ir.WithSize(whole, p.axis, p.outer.Mul(p.inner))
}

func (p pick) take(n *ir.Node) *ir.Node {
	if n.Op == ir.Expand && n.Args[0].Shape[p.axis] == sym.One { // such as a bias, which later passes look for
		return n.Args[0].Broadcast(p.shape(n.Shape))
	}
	parts := n.Reshape(slices.Concat(n.Shape[:p.axis], []sym.Expr{p.outer, p.length, p.inner}, n.Shape[p.axis+1:])...)
	return parts.Slice(p.axis+1, p.position, sym.One, sym.One).Reshape(p.shape(n.Shape)...)
}

// commonPick returns the pick that all users of n make of it.
func commonPick(n *ir.Node, users []*ir.Node, wanted map[*ir.Node]pick) (common pick, ok bool) {
	for i, user := range users {
		p, picks := wanted[user]
		switch {
		case picks && slices.Contains(rowOperands(user), n):
			p, _ = operandPick(user, p)
		case user != nil && !picks && user.Op == ir.Slice && user.Shape[user.Axis()] == sym.One:
			p = pick{user.Axis(), sym.One, n.Shape[user.Axis()], sym.One, user.Sizes[0]}
		default:
			return pick{}, false
		}
		if i > 0 && p != common {
			return pick{}, false
		}
		common = p
	}
	return common, len(users) > 0
}

// rowOperands returns the operands of n whose rows go with its own.
func rowOperands(n *ir.Node) []*ir.Node {
	if n.Op == ir.MatMul || n.Op == ir.PackedMatMul {
		return n.Args[:1]
	}
	return n.Args
}

// operandPick returns what n needs of its operands when only p of it is needed.
func operandPick(n *ir.Node, p pick) (pick, bool) {
	switch {
	case n.Op.Class() == ir.Elementwise && n.Op != ir.CheckIndex:
		return p, true
	case n.Op == ir.Norm || n.Op == ir.Softmax || n.Op == ir.LogSoftmax:
		return p, p.axis != n.Rank()-1
	case n.Op == ir.MatMul:
		return p, p.axis == n.Rank()-2 && isConstantView(n.Args[1]) // a library may round by the row count
	case n.Op == ir.PackedMatMul:
		return p, p.axis == 0
	case n.Op == ir.Transpose:
		p.axis = n.Axes[p.axis]
		return p, true
	case n.Op != ir.Reshape:
		return p, false
	}
	before, after := sym.Product(n.Shape[:p.axis]).Mul(p.outer), sym.Product(n.Shape[p.axis+1:]).Mul(p.inner)
	from := n.Args[0].Shape
	for axis, size := range from {
		outer, fitsBefore := before.DivExact(sym.Product(from[:axis]))
		inner, fitsAfter := after.DivExact(sym.Product(from[axis+1:]))
		if fitsBefore && fitsAfter && outer.Mul(p.length).Mul(inner) == size {
			return pick{axis, outer, p.length, inner, p.position}, true
		}
	}
	return p, false
}
