// Package lower turns a traced graph into a plan for one device, through one table of passes.
// Its types refer to Trident's internal packages, so programs have no use for it.
//
// No pass may decide anything that changes rounding from the bounds of a symbol: that is what
// makes the results the same over every range.
package lower

import (
	"context"
	"fmt"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/lower/internal/passes"
	"github.com/trident-compiler/trident/lower/internal/schedule"
)

// Options says what a graph is lowered for.
type Options = passes.Options

var table = []struct {
	name string
	run  func(*ir.Graph, *Options) *ir.Graph
}{
	{"simplify and fold constants", passes.Simplify},
	{"recognise GELU", passes.RecogniseGelu},
	{"recognise norms", passes.RecogniseNorm},
	{"recognise attention", passes.RecogniseAttention},
	{"compute only the rows that are used", passes.SliceEarly},
	{"merge sibling matmuls", passes.MergeSiblings},
	{"assign precision", passes.AssignPrecision},
	{"widen 16-bit arithmetic", passes.Widen},
	{"spell out what the device lacks", passes.Decompose},
	{"simplify again", passes.Simplify},
	{"partition", passes.Partition},
}

// Lower runs the passes, verifying the graph after each, and then lays out and fuses it.
func Lower(ctx context.Context, g *ir.Graph, options *Options) (*plan.Plan, error) {
	for _, pass := range table {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		g = g.Deep(func(g *ir.Graph) *ir.Graph { return pass.run(g, options) })
		if err := g.Verify(); err != nil {
			return nil, fmt.Errorf("internal error after the pass %q: %w", pass.name, err)
		}
		if options.Observe != nil {
			options.Observe(pass.name, g)
		}
	}
	return schedule.Plan(g), nil
}
