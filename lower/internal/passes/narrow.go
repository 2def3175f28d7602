package passes

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// KeepNarrowWeights is for a float32 model that stores its weights in 16 bits, and widens them where it
// uses them. It comes before constants are folded, which would double them. A lookup widens only
// the rows that it takes, and the host's products widen weights in registers.
func KeepNarrowWeights(g *ir.Graph, options *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		switch _, calibrated := options.Ranges[n.Origin]; {
		case n.Op == ir.Gather:
			if table := storedNarrow(n.Args[0]); table != nil {
				return gatheredFrom(table, n)
			}
		case (n.Op == ir.MatMul || n.Op == ir.Conv) && options.Host == nil && !calibrated:
			if w := storedNarrow(n.Args[1]); w != nil && options.Runs(n.With(n.Args[0], w)) {
				return n.With(n.Args[0], w)
			}
		}
		return nil
	})
}

// gatheredFrom returns a Gather as one from its table in 16 bits, widened afterwards.
func gatheredFrom(narrow, gather *ir.Node) *ir.Node {
	return retyped(gather, narrow.DType, narrow, gather.Args[1]).Cast(gather.DType)
}

// storedNarrow returns the 16-bit constant that n holds as float32, or nil.
func storedNarrow(n *ir.Node) *ir.Node {
	if n.Op == ir.Transpose || n.Op == ir.Reshape {
		if x := storedNarrow(n.Args[0]); x != nil {
			return retyped(n, x.DType, x)
		}
	}
	if n.Op == ir.Cast && n.DType == tensor.Float32 && ir.IsNarrow(n.Args[0].DType) && isConstantView(n.Args[0]) {
		return n.Args[0]
	}
	return nil
}
