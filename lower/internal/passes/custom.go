package passes

import (
	"fmt"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
)

// ChooseCustom picks how each custom operator runs: by the device's own implementation, else by its
// composition, else by the host's.
func ChooseCustom(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op == ir.Result && n.Args[0].Op == ir.Custom {
			if op := n.Args[0]; len(op.Args) > op.Axis() {
				return op.Args[op.Axis()+n.Axis()]
			}
		}
		if n.Op != ir.Custom {
			return nil
		}
		device := options
		if options.Host != nil && options.Partition.forces(n) {
			device = options.Host
		}
		switch {
		case device.Runs(n):
			return n.With(n.Args[:n.Axis()]...)
		case len(n.Args) == n.Axis() && (device.Host == nil || !device.Host.Runs(n)):
			options.Fail(&diag.UnsupportedError{Operators: []string{n.Name},
				Fix: fmt.Sprintf("register %q, with a Compose or an implementation for this device", n.Name)})
		}
		return nil
	})
}
