package reference

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func rowsOf(values []float64, x *tensor.Tensor) [][]float64 {
	return slices.Collect(slices.Chunk(values, max(x.Size(x.Rank()-1), 1)))
}

// normalize is Norm and the softmaxes.
func normalize(n *ir.Node, x *tensor.Tensor) *tensor.Tensor {
	values := slices.Clone(floats(x))
	for _, row := range rowsOf(values, x) {
		switch n.Op {
		case ir.Softmax:
			softmax(row)
		case ir.LogSoftmax:
			logSoftmax(row)
		default:
			center, spread := measure(n, row)
			for i, v := range row {
				row[i] = (v - center) / spread
			}
		}
	}
	return narrow(values, n.DType, x.Shape())
}

func measure(n *ir.Node, row []float64) (center, spread float64) {
	var variance float64
	for _, v := range row {
		center += v
	}
	if center /= float64(len(row)); !n.Centered {
		center = 0
	}
	for _, v := range row {
		variance += (v - center) * (v - center) / float64(len(row))
	}
	return center, math.Sqrt(variance + n.Scalar)
}

func moments(n *ir.Node, x *tensor.Tensor, shape []int) *tensor.Tensor {
	var out []float64
	for _, row := range rowsOf(floats(x), x) {
		center, spread := measure(n, row)
		out = append(out, center, 1/spread)
	}
	return narrow(out, n.DType, shape)
}

func normMatMul(n *ir.Node, args []*tensor.Tensor, shape []int) *tensor.Tensor {
	weights, gain := floats(args[1]), floats(args[2])
	shift, bias := make([]float64, len(gain)), make([]float64, args[1].Size(1))
	if len(args) > 3 {
		shift, bias = floats(args[3]), floats(args[4])
	}
	var out []float64
	for _, row := range rowsOf(floats(args[0]), args[0]) {
		center, spread := measure(n, row)
		sums := slices.Clone(bias)
		for k, v := range row {
			for column := range sums {
				sums[column] += ((v-center)/spread*gain[k] + shift[k]) * weights[k*len(sums)+column]
			}
		}
		out = append(out, sums...)
	}
	return narrow(out, n.DType, shape)
}

func softmax(row []float64) {
	largest, sum := slices.Max(row), 0.0
	for i, v := range row {
		row[i] = math.Exp(v - largest)
		sum += row[i]
	}
	for i := range row {
		row[i] /= sum
	}
}

func logSoftmax(row []float64) {
	largest, sum := slices.Max(row), 0.0
	for _, v := range row {
		sum += math.Exp(v - largest)
	}
	for i, v := range row {
		row[i] = v - largest - math.Log(sum)
	}
}
