package reference

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// An attending is an Attention with the values of its operands.
type attending struct {
	*ir.Node
	q, k, v, bias, mask, out []float64
	depth, width, offset     int
}

// A sight is one query's share of those: its row of q and of the result, its rows of k and v, and
// where its bias and mask begin.
type sight struct{ number, row, firstKey, keys, firstScore int }

func attention(n *ir.Node, args []*tensor.Tensor, shape []int, sizes []int64) *tensor.Tensor {
	parts := n.Attending()
	given := func(part *ir.Node) []float64 {
		if part == nil {
			return nil
		}
		return floats(args[slices.Index(n.Args, part)])
	}
	a := attending{n, floats(args[0]), floats(args[1]), floats(args[2]), given(parts.Bias), given(parts.Mask),
		make([]float64, product(shape)), args[1].Size(3), shape[3], int(parts.Offset.Eval(sizes))}
	heads, queries, keys := shape[1], shape[2], args[1].Size(2)
	starts, longest := given(parts.Starts), int(parts.Longest.Eval(sizes))
	for sequence := 0; (len(starts)-1)*longest == queries && sequence < len(starts); sequence++ {
		starts[sequence] = float64(sequence * longest)
	}
	for row := 0; keys > 0 && row < product(shape[:3]); row++ {
		s := sight{row % queries, row, row / queries / (heads / args[1].Size(1)) * keys, keys, row * keys}
		if starts != nil {
			next, _ := slices.BinarySearch(starts, float64(s.number+1))
			start := int(starts[next-1])
			s.number, s.firstKey, s.keys = s.number-start, s.firstKey+start, int(starts[next])-start
			s.firstScore = (((next-1)*heads+row/queries)*longest + s.number) * longest
		}
		a.attend(s)
	}
	return narrow(a.out, n.DType, shape)
}

func (a *attending) attend(s sight) {
	scores, hidden := make([]float64, s.keys), make([]bool, s.keys)
	for key := range scores {
		dot, at := 0.0, s.firstScore+key
		for d := range a.depth {
			dot += a.q[s.row*a.depth+d] * a.k[(s.firstKey+key)*a.depth+d]
		}
		if dot *= a.Scalar; a.Cap != 0 {
			dot = a.Cap * math.Tanh(dot/a.Cap)
		}
		switch hidden[key] = true; {
		case !a.InBand(s.number, key, a.offset):
			scores[key] = math.Inf(-1)
		case a.mask != nil && a.mask[at] == 0:
			scores[key] = a.MaskedScore()
		case a.bias != nil && math.IsInf(a.bias[at], -1):
			scores[key] = a.bias[at]
		case a.bias != nil:
			scores[key], hidden[key] = dot+a.bias[at], false
		default:
			scores[key], hidden[key] = dot, false
		}
	}
	if a.ZeroIfBlind && math.IsInf(slices.Max(scores), -1) {
		return
	}
	softmax(scores)
	for key, weight := range scores {
		for j := 0; j < a.width && (weight != 0 || !hidden[key]); j++ {
			a.out[s.row*a.width+j] += weight * a.v[(s.firstKey+key)*a.width+j]
		}
	}
}
