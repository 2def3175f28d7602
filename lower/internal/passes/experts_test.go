package passes_test

import (
	"errors"
	"testing"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/checks/corpus"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/demo"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/lower/internal/passes"
)

// differenceAt returns how far two graphs of a case are apart, at so many rows.
func differenceAt(t *testing.T, rows int, c corpus.Case, symbols int, a, b *ir.Graph) float64 {
	t.Helper()
	kit.OK(t, b.Verify())
	inputs, sizes := kit.Must(c.Sample(1, func(corpus.Dim) int { return rows }))(t), make([]int64, symbols)
	sizes[0] = int64(rows)
	return passes.RelativeError(t, kit.Must(reference.Run(b, sizes, inputs...))(t)[0], kit.Must(reference.Run(a, sizes, inputs...))(t)[0])
}

func TestExpertsBecomeOneProductThatWaitsForNothing(t *testing.T) {
	none := &passes.Options{Choose: func(*ir.Node) (string, error) { return "", errors.ErrUnsupported }}
	for _, c := range corpus.Experts() {
		p := kit.Must(c.Trace())(t)
		grouped := passes.RecogniseExperts(p.Graph, &passes.Options{Choose: passes.AcceptAll})
		if passes.CountOf(ir.GroupedMatMul, grouped) == 0 || passes.CountOf(ir.MatMul, grouped)+passes.CountOf(ir.Measure, grouped) > 0 {
			t.Errorf("%s became\n%v", c.Name, grouped)
		}
		packed := passes.PackWeights(passes.Simplify(grouped, none), &passes.Options{Packing: ir.Packing{Bits: 8, Block: 16}})
		for rows := 4; rows < 70; rows += 17 {
			for _, pair := range [][2]*ir.Graph{{p.Graph, grouped}, {grouped, passes.Decompose(grouped, none)}, {packed, passes.Decompose(packed, none)}} {
				if d := differenceAt(t, rows, c, len(p.Symbols), pair[0], pair[1]); !(d < 1e-6) {
					t.Errorf("%s is off by %v at %d rows:\n%v", c.Name, d, rows, pair[1])
				}
			}
		}
		if loss := differenceAt(t, 60, c, len(p.Symbols), grouped, packed); !(loss > 0 && loss < 0.02) {
			t.Errorf("%s loses %v in 8 bits", c.Name, loss)
		}
		if kept := passes.RecogniseExperts(p.Graph, none); passes.CountOf(ir.GroupedMatMul, kept) > 0 {
			t.Errorf("%s was grouped for a device that has no such kernel", c.Name)
		}
	}
}

func TestAnExpertWithItsOwnPrecisionKeepsItsLayer(t *testing.T) {
	named, layers := quantize.NameLayers(kit.Must(corpus.Experts()[0].Trace())(t).Graph)
	g := passes.RecogniseExperts(named, &passes.Options{Choose: passes.AcceptAll, Pinned: map[string]bool{layers[3].Origin: true}})
	if passes.CountOf(ir.GroupedMatMul, g) != 1 || passes.CountOf(ir.MatMul, g) != 40 || passes.CountOf(ir.Measure, g) != 40 {
		t.Errorf("got\n%v", g)
	}
}

func TestTheEndOfARunIsStillMeasuredIfSomethingElseNeedsIt(t *testing.T) {
	c := corpus.Experts()[1]
	c.Model = func(x, draws frontend.Value) frontend.Value {
		ends, matrices := frontend.Stack(0, draws.Index(0, 0).Div(9), draws.Index(0, 0)), demo.Weight(1, 2, 37, 5)
		first := ends.Index(0, 0).Measure(0, x.Size(0))
		second := ends.Index(0, 1).Measure(first, x.Size(0))
		joined := frontend.Cat(0, x.Narrow(0, 0, first).MatMul(matrices.Index(0, 0)), x.Narrow(0, first, second.Sub(first)).MatMul(matrices.Index(0, 1)))
		return joined.Pad(0, 0, x.Size(0).Sub(second), 0).Add(first)
	}
	p := kit.Must(c.Trace())(t)
	g := passes.RecogniseExperts(p.Graph, &passes.Options{Choose: passes.AcceptAll})
	if d := differenceAt(t, 50, c, len(p.Symbols), p.Graph, g); passes.CountOf(ir.GroupedMatMul, g) != 1 || passes.CountOf(ir.Measure, g) == 0 || !(d < 1e-6) {
		t.Errorf("it is off by %v:\n%v", d, g)
	}
}
