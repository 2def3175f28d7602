package reference

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// packedMatMul never rounds its input, whatever the node allows.
func packedMatMul(n *ir.Node, args []*tensor.Tensor, shape []int) *tensor.Tensor {
	x, weight := floats(args[0]), packedWeights(n.Packing, args[1:])
	rows, columns, depth := shape[0], shape[1], args[0].Size(1)
	out := make([]float64, rows*columns)
	for column := range columns {
		for k := range depth {
			w := weight(k, column)
			for row := range rows {
				out[row*columns+column] += x[row*depth+k] * w
			}
		}
	}
	return narrow(out, n.DType, shape)
}

// packedWeights reads integers, scales and optional zeros.
func packedWeights(p ir.Packing, operands []*tensor.Tensor) func(k, column int) float64 {
	integers, scales, blocks := operands[0].Bytes(), floats(operands[1]), operands[0].Size(1)
	var zeros []float64
	if len(operands) > 2 {
		zeros = floats(operands[2])
	}
	return func(k, column int) float64 {
		block, bit, zero := column*blocks+k/p.Block, (column*blocks*p.Block+k)*p.Bits, p.Middle()
		if zeros != nil {
			zero = zeros[block]
		}
		return (float64(int(integers[bit/8])>>(bit%8)&(1<<p.Bits-1)) - zero) * scales[block]
	}
}
