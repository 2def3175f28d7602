package passes

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Simplify folds constants, applies identities, and merges nodes that compute the same thing.
func Simplify(g *ir.Graph, _ *Options) *ir.Graph {
	return rewrite(g, newSimplifier().settle)
}

func newSimplifier() simplifier {
	return simplifier{settled: map[*ir.Node]*ir.Node{}, alike: map[signature][]*ir.Node{}}
}

type simplifier struct {
	settled map[*ir.Node]*ir.Node
	alike   map[signature][]*ir.Node
}

// settle returns the simplest form of n, whose operands may be fresh from a rule.
func (s simplifier) settle(n *ir.Node) *ir.Node {
	if done := s.settled[n]; done != nil {
		return done
	}
	result, args := n, slices.Clone(n.Args)
	for i, arg := range args {
		args[i] = s.settle(arg)
	}
	if !slices.Equal(args, n.Args) {
		result = n.With(args...)
	}
	if simpler := simplerForm(result); simpler != nil {
		result = s.settle(simpler)
	} else {
		result = s.merge(result)
	}
	s.settled[n], s.settled[result] = result, result
	return result
}

func simplerForm(n *ir.Node) *ir.Node {
	if folded := fold(n); folded != nil {
		return folded
	}
	if n.Op == ir.PackedMatMul && len(n.Args) == 4 && is(n.Args[3], n.Middle()) {
		return n.With(n.Args[:3]...)
	}
	if n.Op == ir.Gather && n.Args[0].Op == ir.Iota {
		return n.Args[1]
	}
	if n.Op == ir.Gather {
		if narrow := beforeWidening(n.Args[0]); narrow != nil {
			return gatheredFrom(narrow, n)
		}
	}
	if uniform := asUniform(n); uniform != nil {
		return uniform
	}
	switch n.Op.Class() {
	case ir.Movement:
		return simplerMovement(n)
	case ir.Elementwise:
		if simpler := simplerArithmetic(n); simpler != nil {
			return simpler
		}
		return expandLater(n)
	}
	return nil
}

type signature struct {
	op          ir.Op
	dtype       tensor.DType
	first, last *ir.Node
	count, size sym.Expr
	data        string
}

func (s simplifier) merge(n *ir.Node) *ir.Node {
	if n.Op == ir.Input || n.Op.Class() == ir.Control {
		return n
	}
	key := signature{op: n.Op, dtype: n.DType, count: n.Count()}
	if len(n.Args) > 0 {
		key.first, key.last = n.Args[0], n.Args[len(n.Args)-1]
	}
	if len(n.Sizes) > 0 {
		key.size = n.Sizes[0]
	}
	switch {
	case n.Op != ir.Const:
	case n.Data.Len() == 1, !n.DType.IsFloat() && n.Name == "" && n.Data.Len() <= smallConstant: // as each layer makes its own positions
		key.data = string(n.Data.Bytes())
	default:
		key.data = fmt.Sprintf("%p", n.Data.Bytes())
	}
	for _, m := range s.alike[key] {
		if m.SameOp(n) && slices.Equal(m.Args, n.Args) {
			return m
		}
	}
	s.alike[key] = append(s.alike[key], n)
	return n
}

func simplerMovement(n *ir.Node) *ir.Node {
	x := n.Args[0]
	switch {
	case (n.Op == ir.Reshape || n.Op == ir.Expand) && x.Same(n.Type):
		return x
	case n.Op == ir.Reshape && x.Op == ir.Reshape, n.Op == ir.Expand && x.Op == ir.Expand:
		return n.With(x.Args[0])
	case n.Op == ir.Transpose && x.Op == ir.Transpose:
		return x.Args[0].Transpose(plan.Permuted(x.Axes, n.Axes)...)
	case n.Op != ir.Expand && isView(n) && x.Op == ir.Expand && x.Args[0].Count() == sym.One:
		return x.Args[0].Reshape().Broadcast(n.Shape)
	case n.Op == ir.Slice && n.Sizes[1] == sym.One:
		return partOf(x, n.Axis(), n.Sizes[0], n.Shape[n.Axis()])
	case n.Op == ir.Reshape && x.Op == ir.Transpose:
		return splitBeforeTranspose(n, x)
	}
	return nil
}

// partOf returns a slice of a concatenation as the part that it is, or nil if it is not exactly one.
func partOf(x *ir.Node, axis int, start, count sym.Expr) *ir.Node {
	if x.Op == ir.Transpose {
		if part := partOf(x.Args[0], x.Axes[axis], start, count); part != nil {
			return part.Transpose(x.Axes...)
		}
	}
	if x.Op != ir.Concat || x.Axis() != axis {
		return nil
	}
	for _, part := range x.Args {
		if start == sym.Zero && part.Shape[axis] == count {
			return part
		}
		start = start.Sub(part.Shape[axis])
	}
	return nil
}

// splitBeforeTranspose moves a reshape that only splits axes in front of a transpose, where it can
// undo an earlier merge. Attention code merges batch and heads, transposes, and splits them again;
// strides cannot express the merge alone, so it would cost a copy.
func splitBeforeTranspose(n, transpose *ir.Node) *ir.Node {
	if transpose.Args[0].Op != ir.Reshape {
		return nil
	}
	parts, next := make([][]int, transpose.Rank()), 0 // by axis of the transpose's operand
	for i, size := range transpose.Shape {
		covered := sym.One
		for ; covered != size && next < n.Rank(); next++ {
			covered = covered.Mul(n.Shape[next])
			parts[transpose.Axes[i]] = append(parts[transpose.Axes[i]], next)
		}
		if covered != size {
			return nil
		}
	}
	if next != n.Rank() {
		return nil
	}
	source := slices.Concat(parts...)
	return transpose.Args[0].Reshape(plan.Permuted(n.Shape, source)...).Transpose(plan.Inverse(source)...)
}

func simplerArithmetic(n *ir.Node) *ir.Node {
	x, y := n.Args[0], n.Args[len(n.Args)-1]
	var kept *ir.Node
	neutral := func(value float64) func(a, b *ir.Node) bool {
		return func(a, b *ir.Node) bool { kept = a; return is(b, value) }
	}
	switch {
	case eitherWay(n, ir.Add, neutral(0)), eitherWay(n, ir.Mul, neutral(1)), eitherWay(n, ir.Or, neutral(0)),
		n.DType == tensor.Bool && eitherWay(n, ir.And, neutral(1)):
		return kept
	case n.Op == ir.Sub && is(y, 0), (n.Op == ir.Div || n.Op == ir.Pow) && is(y, 1):
		return x
	case n.Op == ir.Not && x.Op == ir.Not:
		return x.Args[0]
	case n.Op == ir.Select && is(x, 1):
		return n.Args[1]
	case n.Op == ir.Select && is(x, 0):
		return y
	case n.Op == ir.Cast && x.DType == n.DType:
		return x
	case n.Op == ir.Cast && x.Op == ir.Cast && ir.IsNarrow(x.Args[0].DType) && x.DType == tensor.Float32:
		return x.Args[0].Cast(n.DType)
	case n.Op == ir.Cast && ir.IsNarrow(n.DType) && (x.Op == ir.Concat || x.Op == ir.Reshape && x.Args[0].Op == ir.Concat):
		args := make([]*ir.Node, len(x.Args)) // each part is then stored once, already narrow
		for i, part := range x.Args {
			args[i] = part.Cast(n.DType)
		}
		return retyped(x, n.DType, args...)
	case n.Op == ir.Pow && is(y, 2):
		return ir.Apply(ir.Mul, x, x)
	case n.Op == ir.Pow && is(y, 3):
		return ir.Apply(ir.Mul, ir.Apply(ir.Mul, x, x), x)
	case n.Op == ir.Pow && is(y, 0.5):
		return ir.Apply(ir.Sqrt, x)
	case n.Op == ir.CheckIndex && x.Op == ir.Search && n.Sizes[0].AtLeast(x.Args[0].Shape[x.Rank()-1].Add(sym.One)):
		return x
	case n.Op == ir.LessEqual && is(x, 0) && viewed(y).Op == ir.Iota:
		return n.Like(1)
	}
	return nil
}

// expandLater computes an elementwise op before it is repeated, along the axes where all of its
// operands are. It keeps an attention mask as small as it began.
func expandLater(n *ir.Node) *ir.Node {
	shape := slices.Clone(n.Shape)
	for axis := range shape {
		if !slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return unexpanded(arg).Shape[axis] != sym.One }) {
			shape[axis] = sym.One
		}
	}
	if slices.Equal(shape, n.Shape) {
		return nil
	}
	args := make([]*ir.Node, len(n.Args))
	for i, arg := range n.Args {
		args[i] = unexpanded(arg).Broadcast(shape)
	}
	small := n.With(args...)
	small.Shape = shape
	return small.Broadcast(n.Shape)
}
