// Package lower turns a traced graph into a plan for one device, through one table of passes.
// Its types refer to Trident's internal packages, so programs have no use for it.
//
// No pass may decide anything that changes rounding from the bounds of a symbol: that is what
// makes the results the same over every range.
package lower

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/lower/internal/passes"
	"github.com/trident-compiler/trident/lower/internal/schedule"
)

type (
	// Options says what a graph is lowered for.
	Options = passes.Options
	// A Fallback is one op that misses a kernel of its device's.
	Fallback = passes.Fallback
)

type pass struct {
	name string
	run  func(*ir.Graph, *Options) *ir.Graph
}

const lastToRound = "assign precision"

var table = []pass{
	{"choose how custom operators run", passes.ChooseCustom},
	{"choose how recurrent layers run", passes.ChooseRecurrent},
	{"recognise quantized arithmetic", passes.RecogniseQuantized},
	{"recognise experts", passes.RecogniseExperts},
	{"keep 16-bit weights narrow", passes.KeepNarrowWeights},
	{"simplify and fold constants", passes.Simplify},
	{"scatter where the elements lie", passes.ScatterInPlace},
	{"recognise GELU", passes.RecogniseGelu},
	{"recognise norms", passes.RecogniseNorm},
	{"recognise group norms", passes.RecogniseGroupNorm},
	{"recognise attention", passes.RecogniseAttention},
	{"narrow what follows 16-bit attention", passes.NarrowProjections},
	{"find what attention hides and shares", passes.RefineAttention},
	{"sort only as far as is read", passes.ShortenSorts},
	{"sort positions as small integers", passes.NarrowSortKeys},
	{"compute only the rows that are used", passes.SliceEarly},
	{"project constant rows ahead of time", passes.ProjectBeforeJoining},
	{"pair the directions of recurrent layers", passes.PairDirections},
	{"partition", passes.Partition},
	{"spell out outer products", passes.SpellOutOuterProducts},
	{"merge sibling matmuls", passes.MergeSiblings},
	{"quantize calibrated layers", passes.Quantize},
	{"round weights in blocks", passes.PackWeights},
	{"split deep products", passes.SplitDeepProducts},
	{"use float16 for tf32 within its range", passes.HalveTF32},
	{lastToRound, passes.AssignPrecision},
	{"find extremes in one pass", passes.FindExtremesInOnePass},
	{"widen 16-bit arithmetic", passes.Widen},
	{"recognise sums of products", passes.RecogniseContractions},
	{"spell out what the device lacks", passes.Decompose},
	{"simplify again", passes.Simplify},
	{"fold norms into products", passes.FoldNorms},
	{"leave out padding", passes.Unpad},
}

// Lower runs the passes, verifying the graph after each, and then lays out and fuses it.
func Lower(ctx context.Context, g *ir.Graph, options *Options) (*plan.Plan, error) {
	g, err := applyAll(ctx, table, g, options)
	if err != nil {
		return nil, err
	}
	p := schedule.Plan(g, deviceOf(options), options.Updates...)
	if err := p.Verify(); err != nil {
		return nil, fmt.Errorf("internal error after scheduling: %w", err)
	}
	return p, nil
}

// Round runs the passes until every rounding is a node of the graph, so that any device would repeat it.
func Round(ctx context.Context, g *ir.Graph, options *Options) (*ir.Graph, error) {
	return applyAll(ctx, table[:1+slices.IndexFunc(table, func(p pass) bool { return p.name == lastToRound })], g, options)
}

func applyAll(ctx context.Context, some []pass, g *ir.Graph, options *Options) (*ir.Graph, error) {
	for _, pass := range some {
		g = apply(pass.run, g, options)
		if err := cmp.Or(ctx.Err(), options.Err()); err != nil {
			return nil, err
		}
		if err := g.Verify(); err != nil {
			return nil, fmt.Errorf("internal error after the pass %q: %w", pass.name, err)
		}
		if options.Observe != nil {
			options.Observe(pass.name, g)
		}
	}
	return g, nil
}

func deviceOf(options *Options) *schedule.Device {
	if options == nil {
		return nil
	}
	return &schedule.Device{Choose: options.Choose, Host: deviceOf(options.Host)}
}

// apply runs a pass on the bodies within g and then on g, each for the device that it runs on.
func apply(run func(*ir.Graph, *Options) *ir.Graph, g *ir.Graph, options *Options) *ir.Graph {
	updates, inBody := options.Updates, options.InBody
	options.Updates, options.InBody = nil, true // a body changes none of its inputs
	g = g.RewriteBodies(func(owner *ir.Node, body *ir.Graph) *ir.Graph {
		if owner.Op == ir.Call {
			options.Host.InBody = true
			return apply(run, body, options.Host)
		}
		return apply(run, body, options)
	})
	options.Updates, options.InBody = updates, inBody
	return run(g, options)
}
