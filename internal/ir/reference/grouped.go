package reference

import (
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func groupedMatMul(n *ir.Node, args []*tensor.Tensor, shape []int) *tensor.Tensor {
	x, ends := floats(args[0]), ints(args[len(args)-1])
	rows, columns, depth := shape[0], shape[1], args[0].Size(1)
	var weight func(matrix, k, column int) float64
	if n.Bits > 0 {
		packed := packedWeights(n.Packing, args[1:3])
		weight = func(matrix, k, column int) float64 { return packed(k, matrix*columns+column) }
	} else {
		plain := floats(args[1])
		weight = func(matrix, k, column int) float64 { return plain[(matrix*depth+k)*columns+column] }
	}
	out, matrix := make([]float64, rows*columns), 0
	for row := range rows {
		for matrix < len(ends)-1 && ends[matrix] <= int64(row) {
			matrix++
		}
		for column := range columns {
			for k := range depth {
				out[row*columns+column] += x[row*depth+k] * weight(matrix, k, column)
			}
		}
	}
	return narrow(out, n.DType, shape)
}
