package passes

import "github.com/trident-compiler/trident/internal/ir"

// Partition wraps each sorting-like op that the device lacks in a call to the host.
func Partition(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.ArgSort && n.Op != ir.Suppress || options.Runs(n) {
			return nil
		}
		params := make([]*ir.Node, len(n.Args))
		for i, arg := range n.Args {
			params[i] = ir.New(ir.Input, arg.Type, ir.Attr{})
		}
		body := ir.NewGraph(params, []*ir.Node{n.With(params...)}, nil, nil)
		return ir.New(ir.Call, ir.Type{}, ir.Attr{Name: "cpu", Bodies: []*ir.Graph{body}, Results: []ir.Type{n.Type}}, n.Args...).Result(0)
	})
}
