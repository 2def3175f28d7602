package passes

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/ir/reference"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// PackWeights rounds the constant weights of matmuls to a few bits, in blocks. An embedding that
// shares its table with such a matmul reads the rounded table too, so that no float copy remains.
func PackWeights(g *ir.Graph, options *Options) *ir.Graph {
	p := options.Packing
	if p.Bits == 0 {
		return g
	}
	packed, of := map[matrix][]*ir.Node{}, map[*ir.Node]matrix{}
	for _, n := range g.Nodes {
		if (n.Op != ir.MatMul || n.Rank() != 2) && n.Op != ir.GroupedMatMul || !n.Args[0].DType.IsFloat() || n.DType == tensor.Float64 || options.Unpacked[n.Origin] {
			continue
		}
		w := n.Args[1]
		if depth := w.Shape[w.Rank()-2]; !isConstantView(w) || n.Args[0].Shape[1] != depth || depth.Typical() < int64(p.Block) {
			continue
		}
		m := storedMatrix(w)
		if _, tried := packed[m]; !tried {
			packed[m] = m.pack(p)
		}
		of[n] = m
	}
	return g.Rewrite(func(n, original *ir.Node) *ir.Node {
		start := ir.NextSerial()
		if weights := packed[of[original]]; weights != nil && n.Op == ir.GroupedMatMul {
			return inherit(ir.NewGroupedMatMul(n.DType, p, n.Args[0], n.Ends(), weights...), n.Origin, start)
		} else if weights != nil {
			return inherit(ir.NewPackedMatMul(n.DType, p, n.Args[0], weights...), n.Origin, start)
		}
		if n.Op == ir.Gather && n.Axis() == 0 {
			if weights := packed[matrix{original.Args[0], true}]; weights != nil {
				return inherit(packedRows(n, p, weights), n.Origin, start)
			}
		}
		return nil
	})
}

// A matrix is a matmul's weights as they are stored.
type matrix struct {
	stored     *ir.Node
	transposed bool // each row is one column of the product
}

// storedMatrix sets a stack of matrices side by side.
func storedMatrix(w *ir.Node) matrix {
	switch {
	case w.Rank() == 3:
		return matrix{newSimplifier().settle(w.Swap(1, 2).Reshape(w.Shape[0].Mul(w.Shape[2]), w.Shape[1])), true}
	case w.Op == ir.Transpose:
		return matrix{w.Args[0], true}
	}
	return matrix{w, false}
}

// pack returns the operands of a PackedMatMul, or nil if the weights are not all finite.
func (m matrix) pack(p ir.Packing) []*ir.Node {
	data, err := reference.Constant(m.stored)
	if err != nil {
		return nil
	}
	integers, scales := quantize.InBlocks(data, m.transposed, p)
	if integers == nil {
		return nil
	}
	return []*ir.Node{ir.NewConst(integers), ir.NewConst(scales)}
}

// packedRows returns a Gather of whole rows as one from packed weights, or nil if it is not that.
func packedRows(n *ir.Node, p ir.Packing, weights []*ir.Node) *ir.Node {
	index := unexpanded(n.Args[1])
	if index.Shape[1] != sym.One {
		return nil
	}
	rows := make([]*ir.Node, len(weights))
	for i, table := range weights {
		rows[i] = rowsAt(table, index.Reshape(index.Shape[0]))
	}
	return p.Unpack(n.Shape[1], rows...).Cast(n.DType)
}
