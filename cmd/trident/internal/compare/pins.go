package compare

import (
	"context"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/ir"
)

// Each round, and each pin that is tried without, compiles and runs the model again.
const mostRounds, fewPins = 12, 6

// Mend returns a value for -pin under which nothing strays, having run the model with it, or "" if there is none.
func (c *Comparison) Mend(ctx context.Context, stray *Finding) (pins string, err error) {
	var names []string
	for round := 0; stray != nil && err == nil; round++ {
		if slices.Contains(names, "*") || len(c.layers) == 0 {
			return "", nil
		}
		if more := c.layersAround(stray, names); len(more) > 0 && round < mostRounds {
			names = append(names, more...)
		} else {
			names = []string{"*"}
		}
		stray, err = c.strayUnder(ctx, names)
	}
	for i := len(names) - 1; err == nil && i >= 0 && len(names) > 1 && len(names) <= fewPins; i-- {
		fewer := slices.Delete(slices.Clone(names), i, i+1)
		if stray, err = c.strayUnder(ctx, fewer); stray == nil {
			names = fewer
		}
	}
	if err != nil {
		return "", err
	}
	if _, outputs, err := c.edges(ctx, c.pinning(names)); err != nil || slices.ContainsFunc(outputs, c.strays) {
		return "", err
	}
	return c.spell(names), nil
}

// spell keeps the target's own pins. A comma would end a name, so it is matched as any text.
func (c *Comparison) spell(names []string) string {
	pins := c.trial.Target.Pin
	for _, name := range names {
		pins += "," + strings.ReplaceAll(name, ",", "*") + ":fp32"
	}
	return strings.TrimPrefix(pins, ",")
}

func (c *Comparison) pinning(names []string) *builder.Trial {
	pinned := *c.trial
	pinned.Target.Pin = c.spell(names)
	return &pinned
}

func (c *Comparison) strayUnder(ctx context.Context, names []string) (*Finding, error) {
	findings, err := c.survey(ctx, c.pinning(names), false)
	if i := slices.IndexFunc(findings, c.strays); i >= 0 {
		return &findings[i], err
	}
	return nil, err
}

// layersAround returns the nearest layers before and after a value that are not yet pinned. A value
// is rounded for the layers that read it, and inherits the errors of those that made it.
func (c *Comparison) layersAround(f *Finding, pinned []string) (names []string) {
	users := c.named.Users()
	for _, next := range []func(*ir.Node) []*ir.Node{func(n *ir.Node) []*ir.Node { return n.Args }, func(n *ir.Node) []*ir.Node { return users[n] }} {
		start := c.named.Nodes[f.position]
		seen, found := map[*ir.Node]bool{nil: true}, len(names)
		for ring := append([]*ir.Node{start}, next(start)...); len(ring) > 0 && len(names) == found; {
			var outer []*ir.Node
			for _, n := range ring {
				if seen[n] {
					continue
				}
				seen[n], outer = true, append(outer, next(n)...)
				if name, isLayer := c.layers[n.Origin]; isLayer && !slices.Contains(pinned, name) && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
			ring = outer
		}
	}
	return names
}
