package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RefineAttention gives an Attention what its operands spell out: a scale, heads that are repeated, a bias
// that only hides keys, and the part of a mask that is a causal band. Only the scale changes rounding.
// The products of attention that stays spelled out, as with capped scores on the CPU, share their heads too.
func RefineAttention(g *ir.Graph, options *Options) *ir.Graph {
	changed := false
	g = rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.Attention {
			grouped := byGroups(n)
			changed = changed || grouped != nil
			return grouped
		}
		a := withBand(withMask(withSharedHeads(withScales(n.Attending()))))
		if a == n.Attending() {
			return nil
		}
		changed = true
		return a.Node(n.DType)
	})
	if !changed {
		return g
	}
	return Simplify(g, options)
}

func withScales(a ir.Attending) ir.Attending {
	for _, x := range []**ir.Node{&a.Q, &a.K} {
		if plain, factor := unscaled(*x); factor > 0 {
			*x, a.Scale = plain, a.Scale*factor
		}
	}
	return a
}

func withSharedHeads(a ir.Attending) ir.Attending {
	if k, v := sharedHeads(a.K), sharedHeads(a.V); k != nil && v != nil && k.Shape[1] == v.Shape[1] && a.Q.Shape[1].IsConst() {
		a.K, a.V = k, v
	}
	return a
}

// sharedHeads returns the heads that x repeats, each for a run of its own, or nil.
func sharedHeads(x *ir.Node) *ir.Node {
	switch {
	case x.Op == ir.Cast:
		if heads := sharedHeads(x.Args[0]); heads != nil {
			return heads.Cast(x.DType)
		}
	case x.Op == ir.Expand && x.Args[0].Shape[1] == sym.One && x.Shape[1] != sym.One:
		return x.Args[0].Broadcast(ir.WithSize(x.Shape, 1, sym.One))
	case x.Op == ir.Reshape && x.Args[0].Op == ir.Expand && x.Args[0].Rank() == 5:
		wide, source := x.Args[0].Shape, x.Args[0].Args[0]
		if source.Shape[2] == sym.One && wide[1].IsConst() && slices.Equal(x.Shape, []sym.Expr{wide[0], wide[1].Mul(wide[2]), wide[3], wide[4]}) {
			return source.Broadcast(ir.WithSize(wide, 2, sym.One)).Reshape(ir.WithSize(x.Shape, 1, wide[1])...)
		}
	}
	return nil
}

// byGroups matches a product with repeated heads, and stacks the rows that meet the same head instead.
func byGroups(n *ir.Node) *ir.Node {
	if n.Op != ir.MatMul || n.Rank() != 4 {
		return nil
	}
	x, repeated := n.Args[0], n.Args[1]
	if isStretch(repeated) && repeated.Shape[1] == repeated.Args[0].Shape[1] {
		repeated = repeated.Args[0]
	}
	swapped := repeated.Op == ir.Transpose && slices.Equal(repeated.Axes, []int{0, 1, 3, 2})
	if swapped {
		repeated = repeated.Args[0]
	}
	if repeated.Op != ir.Reshape { // an Expand alone costs no copy
		return nil
	}
	heads := sharedHeads(repeated)
	if heads == nil {
		return nil
	}
	if swapped {
		heads = heads.Swap(2, 3)
	}
	rows := repeated.Args[0].Shape[2].Mul(x.Shape[2])
	heads = heads.Broadcast(ir.WithSize(n.Args[1].Shape, 1, heads.Shape[1]))
	return ir.NewMatMul(n.DType, x.Reshape(x.Shape[0], heads.Shape[1], rows, x.Shape[3]), heads).Reshape(n.Shape...)
}

func withMask(a ir.Attending) ir.Attending {
	if a.Bias == nil || a.Mask != nil {
		return a
	}
	mask, rest, filler := splitBias(a.Bias)
	if mask == nil {
		return a
	}
	if a.Mask, a.Bias = mask, rest; is(rest, 0) {
		a.Bias = nil
	}
	return withFiller(a, filler)
}

// splitBias matches a bias that is rest where the mask is true, and elsewhere absorbs any score.
func splitBias(n *ir.Node) (mask, rest *ir.Node, filler float64) {
	switch {
	case isView(n), n.Op == ir.Cast && n.Args[0].DType.IsFloat() && n.DType.Size() >= n.Args[0].DType.Size():
		if mask, rest, filler = splitBias(n.Args[0]); mask == nil {
			return nil, nil, 0
		}
		if n.Op != ir.Cast {
			mask = retyped(n, tensor.Bool, mask)
		}
		if is(rest, 0) {
			return mask, n.Like(0), filler
		}
		return mask, n.With(rest), filler
	case n.Op == ir.Add:
		return splitSum(n)
	case n.Op == ir.Const:
		wide, _ := n.Data.Convert(tensor.Float64)
		values, _ := tensor.Data[float64](wide)
		visible := make([]bool, len(values))
		for i, v := range values {
			if visible[i] = v == 0; !visible[i] && (!absorbs(v) || filler != 0 && v != filler) {
				return nil, nil, 0
			}
			filler = min(filler, v)
		}
		data, _ := tensor.Of(visible, n.Data.Shape()...)
		return ir.NewConst(data), n.Like(0), filler
	}
	if mask, rest, filler = selection(n); !absorbs(filler) {
		return nil, nil, 0
	}
	return mask, rest, filler
}

// splitSum is splitBias for a sum, of which one term must be proven too small to move the other's filler.
func splitSum(n *ir.Node) (mask, rest *ir.Node, filler float64) {
	sizes := newMagnitudes()
	isSmall := func(term *ir.Node) bool { return sizes.of(term).top < 1e20 }
	small := slices.IndexFunc(n.Args, isSmall)
	if small < 0 || isSmall(n.Args[1-small]) {
		return nil, nil, 0
	}
	if mask, rest, filler = splitBias(n.Args[1-small]); mask == nil || is(rest, 0) {
		return mask, n.Args[small], filler
	}
	return mask, ir.Apply(ir.Add, n.Args[small], rest), filler
}

// withBand takes from a mask the conditions on how far a key lies behind its query.
func withBand(a ir.Attending) ir.Attending {
	if a.Mask != nil && is(a.Mask, 1) {
		a.Mask, a.Filler = nil, 0
	}
	if a.Mask == nil || a.Causal {
		return a
	}
	banded := a
	var earliest []sym.Expr
	terms := conjunction(a.Mask)
	banded.Mask = nil
	for _, c := range terms {
		switch slope := c.slope(a.Mask.Shape); {
		case slope > 0 && !banded.Causal:
			banded.Causal, banded.Offset = true, c.atLeastZero.Offset
		case slope < 0 && earliest == nil:
			earliest = []sym.Expr{c.atLeastZero.Offset.Neg()}
		case is(c.Node, 1):
		case banded.Mask == nil:
			banded.Mask = c.Node
		default:
			banded.Mask = ir.Apply(ir.And, banded.Mask, c.Node)
		}
	}
	if earliest != nil {
		window, fixed := banded.Offset.Sub(earliest[0]).Add(sym.One).Const()
		if banded.Window = int(window); !fixed || window < 1 {
			return a
		}
	}
	// With a filler, a query that sees no key takes them all, and a band would leave some out.
	sighted := banded.Mask == nil && banded.Offset.AtLeast(sym.Zero) &&
		(banded.Window == 0 || a.K.Shape[2].Add(sym.Int(banded.Window)).AtLeast(a.Q.Shape[2].Add(banded.Offset).Add(sym.One)))
	if !banded.Causal || a.Filler != 0 && (!sighted || !absorbs(a.Filler)) {
		return a
	}
	if banded.Mask == nil {
		banded.Filler = 0
	}
	return banded
}

// A condition is one of the bools that a mask is the conjunction of.
type condition struct {
	*ir.Node
	atLeastZero *plan.View // if known, the function of position that is at least 0 where it holds
}

// slope returns 1 if the condition is query - key + offset >= 0, -1 if it is key - query + offset >= 0, and else 0.
func (c condition) slope(shape []sym.Expr) int {
	for _, sign := range []int{1, -1} {
		fits := c.atLeastZero != nil
		for axis, want := range sym.Ints(0, 0, sign, -sign) {
			fits = fits && (c.atLeastZero.Strides[axis] == want || shape[axis] == sym.One && axis < 2)
		}
		if fits {
			return sign
		}
	}
	return 0
}

func conjunction(n *ir.Node) []condition {
	switch {
	case n.Op == ir.And:
		return slices.Concat(conjunction(n.Args[0]), conjunction(n.Args[1]))
	case n.Op == ir.Select && is(n.Args[2], 0): // as Triu and Tril make it
		return slices.Concat(conjunction(n.Args[0]), conjunction(n.Args[1]))
	case n.Op == ir.Not && n.Args[0].Op == ir.Or:
		return slices.Concat(conjunction(ir.Apply(ir.Not, n.Args[0].Args[0])), conjunction(ir.Apply(ir.Not, n.Args[0].Args[1])))
	case n.Op == ir.Not && isView(n.Args[0]):
		return conjunction(n.Args[0].With(ir.Apply(ir.Not, n.Args[0].Args[0])))
	case (n.Op == ir.LessEqual || n.Op == ir.Less) && n.Args[0].Op == ir.Abs && positional(n.Args[0].Args[0]) != nil:
		x, reach := n.Args[0].Args[0], n.Args[1]
		return slices.Concat(conjunction(n.With(x, reach)), conjunction(n.With(ir.Apply(ir.Sub, x.Like(0), x), reach)))
	case isView(n):
		terms := conjunction(n.Args[0])
		for i, c := range terms {
			terms[i] = condition{n.With(c.Node), assumption(nil).moved(n, c.atLeastZero)}
		}
		return terms
	case n.Op == ir.Const || n.Op == ir.Not && n.Args[0].Op == ir.Const:
		return constantBand(n)
	}
	return []condition{{n, comparison(n)}}
}

// constantBand returns the two edges of a constant mask that is a band, or else the mask as it is.
func constantBand(n *ir.Node) []condition {
	whole := []condition{{Node: n}}
	data, err := reference.Constant(n)
	if err != nil || n.Rank() < 2 || n.Count() != sym.Product(matrixOf(n.Shape)) {
		return whole
	}
	visible, _ := tensor.Data[bool](data)
	rows, columns := data.Size(n.Rank()-2), data.Size(n.Rank()-1)
	earliest, latest := columns, -rows // of key - query
	for i, seen := range visible {
		if ahead := i%columns - i/columns; seen {
			earliest, latest = min(earliest, ahead), max(latest, ahead)
		}
	}
	for i, seen := range visible {
		if ahead := i%columns - i/columns; seen != (earliest <= ahead && ahead <= latest) || rows < 2 || columns < 2 {
			return whole
		}
	}
	edge := func(sign, offset int) condition {
		key, query := ir.NewIota(sym.Int(columns)).Broadcast(n.Shape), ir.NewIota(sym.Int(rows)).Unsqueeze(1).Broadcast(n.Shape)
		if sign < 0 {
			key, query = query, key
		}
		holds := ir.Apply(ir.LessEqual, key, ir.Apply(ir.Add, query, query.Like(float64(offset))))
		return condition{holds, comparison(holds)}
	}
	if earliest == 1-rows {
		return []condition{edge(1, latest)}
	}
	return []condition{edge(1, latest), edge(-1, -earliest)}
}
