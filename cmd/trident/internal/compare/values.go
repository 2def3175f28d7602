package compare

import (
	"context"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/tensor"
)

// A value is the result of one node of the model, which may have become several of the IR.
type value struct {
	name, origin string
	parts        []int // positions in the traced graph
}

// label gives each node an origin of its own, by which it is found again after the passes, and lists the model's values.
func (c *Comparison) label() {
	g, position := c.program.Graph, 0
	byOrigin := map[string]*value{}
	for i, n := range g.Nodes {
		if n.Origin == "" || n.Op.Class() == ir.Source {
			continue
		}
		name, v := n.Origin, byOrigin[n.Origin]
		if own, operator := quantize.Imported(n); operator != "" {
			name = own
		} else if last := len(c.values) - 1; v != nil && v != c.values[last] {
			v = nil // a line of Go that is reached again
		}
		if v == nil {
			v = &value{name: name, origin: n.Origin}
			byOrigin[n.Origin], c.values = v, append(c.values, v)
		}
		v.parts = append(v.parts, i)
	}
	slices.SortFunc(c.values, func(a, b *value) int { return slices.Max(a.parts) - slices.Max(b.parts) })
	c.traced = g.Rewrite(func(n, _ *ir.Node) *ir.Node {
		if position++; n.Origin == "" || n.Op == ir.Input || n.Op == ir.MatMul || n.Op == ir.Conv || n.Op == ir.Attention {
			return nil // a layer's origin is made unique as it is named
		}
		n = n.With(n.Args...)
		n.Origin = fmt.Sprintf("%s (%d)", n.Origin, position) // it keeps the form of an imported node's
		return n
	})
	var layers []quantize.Layer
	c.named, layers = quantize.NameLayers(c.traced)
	c.layers = map[string]string{}
	for _, l := range layers {
		c.layers[l.Origin] = l.Name
	}
}

// lastByOrigin returns, for each origin, the float that the passes left as its result.
func lastByOrigin(g *ir.Graph) map[string]*ir.Node {
	last := map[string]*ir.Node{}
	for _, n := range g.Nodes {
		if n.DType.IsFloat() && n.Op != ir.Const {
			last[n.Origin] = n
		}
	}
	return last
}

// compute runs a graph for some of its nodes.
func (c *Comparison) compute(ctx context.Context, trial *builder.Trial, g *ir.Graph, nodes []*ir.Node) ([]*tensor.Tensor, error) {
	p := *c.program
	p.Outputs, p.Updates = make([]string, len(nodes)), p.Updates[len(p.Changed()):] // the caller's inputs stay as they are
	outputs := slices.Concat(nodes, g.Outputs[len(g.Outputs)-len(p.State):])
	p.Graph = ir.NewGraph(g.Inputs, outputs, g.Nodes, g.Checks)
	inputs, err := c.inputsFor(trial)
	if err != nil {
		return nil, err
	}
	return trial.Run(ctx, &p, inputs)
}

// Value returns what a node of the model gives under the target.
func (c *Comparison) Value(ctx context.Context, name string) (*tensor.Tensor, error) {
	at := slices.IndexFunc(c.values, func(v *value) bool { return v.name == name })
	if at < 0 {
		return nil, c.noSuchNode(name)
	}
	position := slices.Max(c.values[at].parts)
	g, err := c.trial.Round(ctx, c.traced)
	if err != nil {
		return nil, err
	}
	traced := c.named.Nodes[position]
	n := lastByOrigin(g)[traced.Origin]
	if n == nil || !slices.Equal(n.Shape, traced.Shape) { // it was folded or fused away, which an output is not
		if traced.DType == 0 {
			return nil, fmt.Errorf("%s has no tensor of its own", c.values[at].origin)
		}
		g = c.traced
		if g, err = c.trial.Round(ctx, ir.NewGraph(g.Inputs, slices.Concat(g.Nodes[position:position+1], g.Outputs), g.Nodes, g.Checks)); err != nil {
			return nil, err
		}
		n = g.Outputs[0]
	}
	results, err := c.compute(ctx, c.trial, g, []*ir.Node{n})
	if err != nil {
		return nil, err
	}
	return results[0].Convert(traced.DType)
}

func (c *Comparison) noSuchNode(name string) error {
	names := []string{""}
	for _, v := range c.values {
		names = append(names, v.name)
	}
	return fmt.Errorf("no node that the outputs need is named %q\n  fix: the nearest is %q", name, text.Nearest(name, names)[0])
}
