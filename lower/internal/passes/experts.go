package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RecogniseExperts finds rows that each meet one of a stack of constant matrices, and makes them one GroupedMatMul.
// Spelled out, the host waits for the length of every run of rows, or every row takes a copy of its matrix.
// It comes before Simplify, since it matches the runs as they were traced.
func RecogniseExperts(g *ir.Graph, options *Options) *ir.Graph {
	r := experts{options, map[sym.Expr]*ir.Node{}, map[sym.Symbol]bool{}, map[sym.Expr]bool{}}
	g = rewrite(g, func(n *ir.Node) *ir.Node {
		switch {
		case n.Op == ir.Measure:
			r.measures[sym.Var(n.Defines[0])] = n
		case n.Op == ir.Pad:
			return r.inRuns(n)
		case n.Op == ir.MatMul && n.Rank() == 3 && !r.hasOwnPrecision(n):
			return r.byChoice(n)
		}
		return nil
	})
	return r.withoutWaits(g)
}

type experts struct {
	*Options
	measures      map[sym.Expr]*ir.Node
	spared        map[sym.Symbol]bool // the ends that no product needs any more
	neverNegative map[sym.Expr]bool   // as their clamps ensure
}

func (r experts) hasOwnPrecision(layer *ir.Node) bool {
	_, calibrated := r.Ranges[layer.Origin]
	return calibrated || r.Pinned[layer.Origin] || r.Unpacked[layer.Origin]
}

// grouped returns the product, or nil if the device has no kernel for it.
func (r experts) grouped(dtype tensor.DType, x, ends, matrices *ir.Node) *ir.Node {
	n := ir.NewGroupedMatMul(dtype, ir.Packing{}, x, ends, matrices)
	if !isConstant(matrices) || matrices.Count() == sym.Zero || x.DType != matrices.DType || !r.Runs(retyped(n, tensor.Float32, n.Args...)) {
		return nil
	}
	return n
}

// inRuns matches the products of consecutive runs of rows, joined, and padded with zeros for the rows after the last.
func (r experts) inRuns(n *ir.Node) *ir.Node {
	joined := unwrapped(n.Args[0])
	if joined.Op != ir.Concat || n.Rank() != 2 || n.Axis() != 0 || joined.Axis() != 0 || n.Sizes[0] != sym.Zero || !is(newSimplifier().settle(n.Args[1]), 0) {
		return nil
	}
	var whole [3]*ir.Node // the rows, the ends and the matrices
	var measured []sym.Symbol
	start, groups := sym.Zero, sym.Int(len(joined.Args))
	for i, part := range joined.Args {
		product, measure := unwrapped(part), r.measures[start.Add(part.Shape[0])]
		if product.Op != ir.MatMul || measure == nil || r.hasOwnPrecision(product) {
			return nil
		}
		found := [3]*ir.Node{cutAt(product.Args[0], start), cutAt(clamped(measure.Args[0], start, n.Shape[0]), sym.Int(i)), cutAt(product.Args[1], sym.Int(i))}
		if slices.Contains(found[:], nil) || i > 0 && found != whole || !slices.Equal(found[0].Shape[1:], product.Args[0].Shape[1:]) {
			return nil
		}
		whole, measured, start = found, append(measured, measure.Defines[0]), start.Add(part.Shape[0])
	}
	x, ends, matrices := whole[0], whole[1].Cast(tensor.Int64), whole[2]
	if !slices.Equal(slices.Concat(x.Shape[:1], ends.Shape, matrices.Shape), []sym.Expr{n.Shape[0], groups, groups, x.Shape[1], n.Shape[1]}) {
		return nil
	}
	product := r.grouped(n.DType, x, ends, matrices)
	if product == nil {
		return nil
	}
	for i, end := range measured {
		r.spared[end], r.neverNegative[joined.Args[i].Shape[0]], r.neverNegative[n.Shape[0].Sub(sym.Var(end))] = true, true, true
	}
	inside := ir.Apply(ir.Less, ir.NewIota(n.Shape[0]), ends.Reduce(ir.Max, 0).Broadcast(n.Shape[:1]))
	return ir.Apply(ir.Select, inside.Unsqueeze(1).Broadcast(n.Shape), product, product.Like(0))
}

// unwrapped looks past the Reshapes that tracing hangs its checks on.
func unwrapped(n *ir.Node) *ir.Node {
	for n.Op == ir.Reshape && n.Same(n.Args[0].Type) {
		n = n.Args[0]
	}
	return n
}

// cutAt returns the tensor of which n is the part from a position on its first axis, in any shape; or nil.
func cutAt(n *ir.Node, position sym.Expr) *ir.Node {
	for n != nil && n.Op == ir.Reshape {
		n = n.Args[0]
	}
	if n == nil || n.Op != ir.Slice || n.Axis() != 0 || n.Sizes[0] != position || n.Sizes[1] != sym.One {
		return nil
	}
	return n.Args[0]
}

// clamped returns the integer that n widens and holds between two sizes, or nil.
func clamped(n *ir.Node, least, most sym.Expr) *ir.Node {
	isSize := func(n *ir.Node, size sym.Expr) bool {
		fixed, ok := size.Const()
		return ok && is(n, float64(fixed)) || n.Op == ir.Size && n.Sizes[0] == size
	}
	if n.Op != ir.Min || !isSize(n.Args[1], most) || n.Args[0].Op != ir.Max || !isSize(n.Args[0].Args[1], least) {
		return nil
	}
	if n = n.Args[0].Args[0]; n.Op == ir.Cast {
		return n.Args[0]
	}
	return n
}

// withoutWaits drops the spared Measures and the checks on their runs, unless something else depends on one.
func (r experts) withoutWaits(g *ir.Graph) *ir.Graph {
	if len(r.spared) == 0 {
		return g
	}
	isSpared := func(s sym.Symbol) bool { return r.spared[s] }
	nodes := slices.DeleteFunc(slices.Clone(g.Nodes), func(n *ir.Node) bool { return slices.ContainsFunc(n.Defines, isSpared) })
	checks := slices.DeleteFunc(slices.Clone(g.Checks), func(c ir.Check) bool { return c.Relation == ir.AtLeast && r.neverNegative[c.A.Sub(c.B)] })
	without := ir.NewGraph(g.Inputs, g.Outputs, nodes, checks)
	var needed []sym.Expr
	without.Each(func(n *ir.Node) { needed = append(needed, n.Exprs()...) })
	for _, c := range checks {
		needed = append(needed, c.A, c.B)
	}
	if slices.ContainsFunc(sym.Symbols(needed...), isSpared) {
		return g
	}
	return without
}

// byChoice matches a batch of vectors, each times a matrix that was gathered for it. It sorts them by their matrices.
func (r experts) byChoice(n *ir.Node) *ir.Node {
	vectors := n.Args[0]
	matrices, choice := chosen(n.Args[1])
	if matrices == nil {
		if matrices, choice = chosen(n.Args[0]); matrices == nil {
			return nil
		}
		vectors, matrices = n.Args[1].Swap(1, 2), matrices.Swap(1, 2)
	}
	if vectors.Shape[1] != sym.One {
		return nil
	}
	rows := n.Shape[0]
	order := ir.NewArgSort(choice, rows, false)
	ends := ir.NewSearch(rowsAt(choice, order), ir.NewIota(matrices.Shape[0]), ir.LessEqual)
	product := r.grouped(n.DType, rowsAt(vectors.Reshape(rows, vectors.Shape[2]), order), ends, matrices)
	if product == nil {
		return nil
	}
	return rowsAt(product, ir.NewArgSort(order, rows, false)).Reshape(n.Shape...)
}

// chosen returns n as whole entries of a stack, and which each one is; or nil.
func chosen(n *ir.Node) (stack, choice *ir.Node) {
	switch {
	case n.Rank() < 2:
	case n.Op == ir.Gather && n.Axis() == 0:
		if index := unexpanded(unwrapped(n.Args[1])); index.Count() == n.Shape[0] && index.Shape[0] == n.Shape[0] && slices.Equal(n.Shape[1:], n.Args[0].Shape[1:]) {
			return n.Args[0], index.Reshape(n.Shape[0])
		}
	case n.Op == ir.Transpose && n.Axes[0] == 0, n.Op == ir.Cast, isStretch(n) && slices.Equal(n.Shape[1:], n.Args[0].Shape[1:]),
		n.Op == ir.Reshape && n.Args[0].Rank() > 1 && sym.Product(n.Shape[1:]) == sym.Product(n.Args[0].Shape[1:]):
		if stack, choice = chosen(n.Args[0]); stack == nil {
			break
		}
		moved := n.With(stack)
		if moved.Shape = ir.WithSize(n.Shape, 0, stack.Shape[0]); n.Op == ir.Expand {
			return moved, choice.Broadcast(n.Shape[:1])
		}
		return moved, choice.Reshape(n.Shape[0])
	}
	return nil, nil
}

// rowsAt gathers the entries of a table's first axis that a vector lists.
func rowsAt(table, positions *ir.Node) *ir.Node {
	column := positions.Reshape(ir.WithSize(ones(table.Rank()), 0, positions.Shape[0])...)
	return takeRows(table, column.Broadcast(ir.WithSize(table.Shape, 0, positions.Shape[0])))
}
