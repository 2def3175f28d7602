package passes

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// RecogniseContractions finds a matmul that is spelled as a sum over two broadcast operands, as transformers
// spells Mamba's. The model did not ask for a matmul's roundings, so it comes after those are fixed, and never with tf32.
func RecogniseContractions(g *ir.Graph, options *Options) *ir.Graph {
	if options.TF32 {
		return g
	}
	return rewrite(g, func(n *ir.Node) *ir.Node {
		if n.Op != ir.Reduce || n.Combine != ir.Add || n.DType != tensor.Float32 || n.Args[0].Op != ir.Mul {
			return nil
		}
		shape, a, b := n.Args[0].Shape, unexpanded(n.Args[0].Args[0]), unexpanded(n.Args[0].Args[1])
		var batch, rows, depth, columns []int
		for axis := range shape {
			switch inA, inB, summed := a.Shape[axis] != sym.One, b.Shape[axis] != sym.One, slices.Contains(n.Axes, axis); {
			case summed && inA != inB:
				return nil
			case summed:
				depth = append(depth, axis)
			case inA == inB:
				batch = append(batch, axis)
			case inA:
				rows = append(rows, axis)
			default:
				columns = append(columns, axis)
			}
		}
		size := func(axes []int) sym.Expr { return sym.Product(plan.Permuted(shape, axes)) }
		if slices.ContainsFunc([]sym.Expr{size(rows), size(depth), size(columns)}, isTooNarrowToMultiply) {
			return nil
		}
		matrices := func(x *ir.Node, down, across, repeated []int) *ir.Node {
			whole := slices.Clone(shape)
			for _, axis := range repeated {
				whole[axis] = sym.One
			}
			return x.Broadcast(whole).Transpose(slices.Concat(batch, repeated, down, across)...).Reshape(size(batch), size(down), size(across))
		}
		order := slices.Concat(batch, rows, columns, depth)
		product := ir.NewMatMul(n.DType, matrices(a, rows, depth, columns), matrices(b, depth, columns, rows))
		return product.Reshape(plan.Permuted(n.Shape, order)...).Transpose(plan.Inverse(order)...)
	})
}

func isTooNarrowToMultiply(size sym.Expr) bool {
	fixed, ok := size.Const()
	return ok && fixed < 16
}
