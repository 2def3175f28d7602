package schedule

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// concat either selects among the parts, or has each part written into its place, which lets the
// step that computes a part write it there directly.
func (s *scheduler) concat(n *ir.Node, parts []lazy) lazy {
	axis, end := n.Axis(), n.Shape[n.Axis()]
	if chain := s.chains[n]; chain != nil {
		return s.extend(chain, n, parts)
	}
	if len(parts) > maxLazyParts || slices.ContainsFunc(parts, func(v lazy) bool { return s.producer(v) >= 0 }) {
		order := slices.MaxFunc(parts, func(a, b lazy) int { return int(a.shape[axis].Typical() - b.shape[axis].Typical()) }).memoryOrder()
		whole := s.allocate(n.DType, n.Shape, order)
		for _, computed := range []bool{true, false} { // a device can fill in the rest while it computes
			start := sym.Zero
			for _, part := range parts {
				if s.producer(part) >= 0 == computed {
					s.write(part, plan.Operand{Buffer: whole.Buffer, View: whole.Slice(axis, start, sym.One)}, order)
				}
				start = start.Add(part.shape[axis])
			}
		}
		return loadOf(whole)
	}
	var joined lazy
	for _, part := range slices.Backward(parts) {
		end = end.Sub(part.shape[axis])
		placed, guard := part.place(n.Shape, axis, end)
		if joined.term != nil {
			placed = choose(guard, placed, joined)
		}
		joined = placed
	}
	return joined
}

// A chain is a run of Concats of which each adds parts to the one before, as in a DenseNet. They share
// the memory of the longest, so that each part is written once.
type chain struct {
	longest *ir.Node
	whole   plan.Operand
	order   []int
	parts   int // written so far
	filled  sym.Expr
}

func findChains(g *ir.Graph) map[*ir.Node]*chain {
	chains, latest := map[*ir.Node]*chain{}, map[*ir.Node]*ir.Node{} // latest is by first part
	for _, n := range g.Nodes {
		if n.Op != ir.Concat || !n.Shape[n.Axis()].IsConst() {
			continue
		}
		if before := latest[n.Args[0]]; before != nil && before.Axis() == n.Axis() && len(before.Args) < len(n.Args) && slices.Equal(before.Args, n.Args[:len(before.Args)]) {
			chains[before] = cmp.Or(chains[before], &chain{})
			chains[n], chains[before].longest = chains[before], n
		}
		latest[n.Args[0]] = n
	}
	return chains
}

func (s *scheduler) extend(c *chain, n *ir.Node, parts []lazy) lazy {
	if c.parts == 0 {
		c.order = parts[0].memoryOrder()
		c.whole = s.allocate(n.DType, ir.WithSize(n.Shape, n.Axis(), c.longest.Shape[n.Axis()]), c.order)
	}
	for _, part := range parts[c.parts:] {
		s.write(part, plan.Operand{Buffer: c.whole.Buffer, View: c.whole.Slice(n.Axis(), c.filled, sym.One)}, c.order)
		c.parts, c.filled = c.parts+1, c.filled.Add(part.shape[n.Axis()])
	}
	return loadOf(plan.Operand{Buffer: c.whole.Buffer, Shape: n.Shape, View: c.whole.View})
}
