package reference

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// packedMatMul never rounds its input, whatever the node allows.
func packedMatMul(n *ir.Node, args []*tensor.Tensor, shape []int) *tensor.Tensor {
	x, integers, scales := floats(args[0]), args[1].Bytes(), floats(args[2])
	var zeros []float64
	if len(args) > 3 {
		zeros = floats(args[3])
	}
	rows, columns, depth, blocks := shape[0], shape[1], args[0].Size(1), args[1].Size(1)
	out := make([]float64, rows*columns)
	for column := range columns {
		for k := range depth {
			block, bit, zero := column*blocks+k/n.Block, (column*blocks*n.Block+k)*n.Bits, n.Middle()
			if zeros != nil {
				zero = zeros[block]
			}
			weight := (float64(int(integers[bit/8])>>(bit%8)&(1<<n.Bits-1)) - zero) * scales[block]
			for row := range rows {
				out[row*columns+column] += x[row*depth+k] * weight
			}
		}
	}
	return narrow(out, n.DType, shape)
}
