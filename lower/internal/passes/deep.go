package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// SplitDeepProducts cuts a product with few results and a great depth, such as a covariance, into
// a batch of shallower ones and their sum. Otherwise only a few processors would have work.
func SplitDeepProducts(g *ir.Graph, options *Options) *ir.Graph {
	const piece, leastPieces, mostResults = 1024, 32, 256 * 256
	if options.Host == nil {
		return g
	}
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.MatMul || n.DType != tensor.Float32 || isConstantView(n.Args[1]) {
			return nil
		}
		last := n.Rank() - 1
		depth, fixed := n.Args[0].Shape[last].Const()
		if results, alsoFixed := n.Count().Const(); !fixed || !alsoFixed || depth < piece*leastPieces || results > mostResults {
			return nil
		}
		pieces := sym.Int(depth).CeilDiv(sym.Int(piece))
		cut := func(x *ir.Node, axis int) *ir.Node {
			x = x.Pad(axis, sym.Zero, pieces.Mul(sym.Int(piece)).Sub(sym.Int(depth)), ir.NewScalar(x.DType, 0.0))
			return x.Reshape(slices.Replace(slices.Clone(x.Shape), axis, axis+1, pieces, sym.Int(piece))...)
		}
		parts := ir.NewMatMul(n.DType, cut(n.Args[0], last).Swap(last-1, last), cut(n.Args[1], last-1))
		return parts.Reduce(ir.Add, last-1).Reshape(n.Shape...)
	})
}
