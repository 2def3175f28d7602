package passes

import (
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/checks/irtest"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// sequenceAt numbers the sequences that are packed in positions, as transformers does, and looks that up at an index.
func sequenceAt(positions, index *ir.Node, before float64) *ir.Node {
	n := positions.Shape[0]
	first := positions.Slice(0, sym.Zero, n.Min(sym.One), sym.One)
	joined := ir.NewConcat(0, ir.Apply(ir.Sub, first, first.Like(before)), positions)
	steps := ir.Apply(ir.Sub, joined.Slice(0, first.Shape[0], n, sym.One), joined.Slice(0, sym.Zero, n, sym.One))
	starts := ir.Apply(ir.Not, ir.Apply(ir.Equal, steps, steps.Like(1))).Cast(tensor.Int64)
	numbers := ir.New(ir.Scan, starts.Type, ir.Attr{Combine: ir.Add, Axes: []int{0}}, starts)
	checked := ir.New(ir.CheckIndex, index.Type, ir.Attr{Sizes: []sym.Expr{n}}, index)
	return ir.New(ir.Gather, index.Type, ir.Attr{Axes: []int{0}}, numbers, checked)
}

func TestPositionsThatCountHoldOneSequence(t *testing.T) {
	for _, least := range []int64{0, 1} {
		positions := ir.NewIota(sym.Var(sym.Symbol{Name: "n", Min: least, Max: 9}))
		times := func(factor float64) *ir.Node { return ir.Apply(ir.Mul, positions, positions.Like(factor)) }
		for name, c := range map[string]struct {
			n    *ir.Node
			want []ir.Op
		}{
			"counting":              {sequenceAt(positions, positions, 1), nil},
			"with a gap in front":   {sequenceAt(positions, positions, 2), []ir.Op{ir.Scan, ir.CheckIndex}},
			"in twos":               {sequenceAt(times(2), positions, 2), []ir.Op{ir.Scan, ir.CheckIndex}},
			"squares":               {sequenceAt(ir.Apply(ir.Mul, positions, positions), positions, 1), []ir.Op{ir.Scan, ir.CheckIndex}},
			"an index that may err": {sequenceAt(positions, ir.Apply(ir.Max, positions, times(0)), 1), []ir.Op{ir.CheckIndex}},
		} {
			var got []ir.Op
			for _, n := range run(t, Simplify, &Options{}, c.n).Nodes {
				if n.Op == ir.Scan || n.Op == ir.CheckIndex {
					got = append(got, n.Op)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s, from %d: %v are left, not %v", name, least, got, c.want)
			}
		}
	}
}

func TestAnIndexPastTheEndIsStillChecked(t *testing.T) {
	positions := ir.NewIota(irtest.Input(-1).Shape[0])
	beyond := ir.Apply(ir.Add, positions, positions.Like(1))
	if g := Simplify(irtest.Graph(sequenceAt(positions, beyond, 1)), nil); !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Op == ir.CheckIndex }) {
		t.Errorf("the check is gone:\n%v", g)
	}
}

func TestPositionsMayOverflowAndShareOperands(t *testing.T) {
	positions := ir.NewIota(irtest.Input(-1).Shape[0])
	hashed, doubled := positions, positions
	for range 5 {
		hashed = ir.Apply(ir.Mul, hashed, hashed.Like(2_000_000_011))
	}
	for range 50 {
		doubled = ir.Apply(ir.Add, doubled, doubled)
	}
	run(t, Simplify, &Options{}, ir.Apply(ir.Sub, hashed, ir.Apply(ir.Add, hashed, hashed.Like(3))))
	run(t, Simplify, &Options{}, ir.Apply(ir.Sub, doubled, positions))
}
