package passes

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// SpellOutOuterProducts makes a matmul of depth 1 a multiplication, which no precision rounds. That is how
// transformers finds rotary angles from positions, and 11 bits would turn those of a long text by whole radians.
func SpellOutOuterProducts(g *ir.Graph, _ *Options) *ir.Graph {
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.MatMul || n.Args[0].DType != tensor.Float32 || n.Args[0].Shape[n.Rank()-1] != sym.One {
			return nil
		}
		return ir.Apply(ir.Mul, n.Args[0].Broadcast(n.Shape), n.Args[1].Cast(tensor.Float32).Broadcast(n.Shape))
	})
}
