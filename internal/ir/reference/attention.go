package reference

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

func attention(n *ir.Node, args []*tensor.Tensor, shape []int, sizes []int64) *tensor.Tensor {
	parts := n.Attending()
	given := func(part *ir.Node) []float64 {
		if part == nil {
			return nil
		}
		return floats(args[slices.Index(n.Args, part)])
	}
	q, k, v, bias, mask := floats(args[0]), floats(args[1]), floats(args[2]), given(parts.Bias), given(parts.Mask)
	queries, keys, depth, width := shape[2], args[1].Size(2), args[1].Size(3), shape[3]
	out, scores, hidden := make([]float64, product(shape)), make([]float64, keys), make([]bool, keys)
	offset := int(parts.Offset.Eval(sizes))
	for row := 0; keys > 0 && row < product(shape[:3]); row++ {
		firstKey := row / queries / (shape[1] / args[1].Size(1)) * keys
		for key := range scores {
			dot, at := 0.0, row*keys+key
			for d := range depth {
				dot += q[row*depth+d] * k[(firstKey+key)*depth+d]
			}
			switch hidden[key] = true; {
			case !n.InBand(row%queries, key, offset):
				scores[key] = math.Inf(-1)
			case mask != nil && mask[at] == 0:
				scores[key] = n.MaskedScore()
			case bias != nil && math.IsInf(bias[at], -1):
				scores[key] = bias[at]
			case bias != nil:
				scores[key], hidden[key] = n.Scalar*dot+bias[at], false
			default:
				scores[key], hidden[key] = n.Scalar*dot, false
			}
		}
		if n.ZeroIfBlind && math.IsInf(slices.Max(scores), -1) {
			continue
		}
		softmax(scores)
		for key, weight := range scores {
			for j := 0; j < width && (weight != 0 || !hidden[key]); j++ {
				out[row*width+j] += weight * v[(firstKey+key)*width+j]
			}
		}
	}
	return narrow(out, n.DType, shape)
}
