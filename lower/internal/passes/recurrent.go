package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// ChooseRecurrent keeps each Recurrent where the device has a kernel for it, and else its loop.
func ChooseRecurrent(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.Recurrent {
			return nil
		}
		d := ir.Directions(n.Args)[0]
		if r := (rounder{dtype: options.Narrow}); options.Narrow != 0 && d.Weights.DType == tensor.Float32 && !r.overflows(d.Weights) {
			d.Weights = d.Weights.Cast(options.Narrow)
		}
		if fused := n.With(d.Operands()...); options.Runs(fused) && !options.Partition.forces(n) && !loopIsPinned(n.Looped(), options) {
			return fused
		}
		return n.Looped()
	})
}

// loopIsPinned reports whether the loop nearest behind n holds a layer that must stay in float32.
func loopIsPinned(n *ir.Node, options *Options) bool {
	for n.Op != ir.While && len(n.Args) > 0 {
		n = n.Args[0]
	}
	return n.Op == ir.While && slices.ContainsFunc(n.Bodies[0].Nodes, func(m *ir.Node) bool { return options.Pinned[m.Origin] })
}

// PairDirections joins the two directions of a recurrent layer, so that they take their steps together.
func PairDirections(g *ir.Graph, _ *Options) *ir.Graph {
	first, second := findDirections(g)
	if first == nil {
		return g
	}
	both := first.With(slices.Concat(first.Args, second.Args)...)
	both.Shape, both.Sizes = ir.WithSize(first.Shape, 0, sym.Int(2)), slices.Concat(first.Sizes, second.Sizes)
	return PairDirections(g.Rewrite(func(_, original *ir.Node) *ir.Node {
		if at := slices.Index([]*ir.Node{first, second}, original); at >= 0 {
			return both.Slice(0, sym.Int(at), sym.One, sym.One)
		}
		return nil
	}), nil)
}

// findDirections returns two like layers of which the second needs neither the first, nor a size found after it.
func findDirections(g *ir.Graph) (first, second *ir.Node) {
	var needsFirst map[*ir.Node]bool
	for _, n := range g.Nodes {
		if first != nil && slices.ContainsFunc(n.Args, func(arg *ir.Node) bool { return needsFirst[arg] }) {
			needsFirst[n] = true
		}
		switch {
		case len(n.Defines) > 0:
			first = nil
		case n.Op != ir.Recurrent || len(n.Sizes) > 1:
		case first != nil && !needsFirst[n] && n.Same(first.Type) && n.Name == first.Name && slices.Equal(n.Axes, first.Axes) && n.Args[1].DType == first.Args[1].DType:
			return first, n
		default:
			first, needsFirst = n, map[*ir.Node]bool{n: true}
		}
	}
	return nil, nil
}
