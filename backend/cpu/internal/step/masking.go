package step

import (
	"math"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
)

func floatRow(t kernel.Tile, row, length int) []float32 {
	return unsafe.Slice((*float32)(t.At(row, 0).P), length)
}

// hide replaces the scores of the keys that a query does not see.
func (a *attention) hide(w *worker, head, query int, scores []float32) {
	if a.mask != nil {
		mask, filler := a.mask.matrix(w.Memory, head, query, 1), float32(a.MaskedScore())
		for key := range scores {
			if !*(*bool)(mask.At(0, key).P) {
				scores[key] = filler
			}
		}
	}
	if !a.Causal {
		return
	}
	first, end := 0, min(max(query+a.offset+1, 0), len(scores))
	if a.Window > 0 {
		first = min(max(query+a.offset+1-a.Window, 0), end)
	}
	for _, hidden := range [][]float32{scores[:first], scores[end:]} {
		for key := range hidden {
			hidden[key] = float32(math.Inf(-1))
		}
	}
}

// attendCarefully computes one query again, term by term. The products multiply hidden values by
// 0, so a NaN in their result may have come from a key that must not reach it.
func (a *attention) attendCarefully(w *worker, head, query int, scores, result []float32) {
	q := floatRow(a.q.matrix(w.Memory, head, query, 1), 0, a.keys.depth)
	keys, values := a.k.matrix(w.Memory, head/a.group, 0, len(scores)), a.v.matrix(w.Memory, head/a.group, 0, len(scores))
	for key := range scores {
		dot, bias := 0.0, 0.0
		for d, k := range floatRow(keys, key, len(q)) {
			dot += float64(q[d]) * float64(k)
		}
		if a.bias != nil {
			bias = float64(*(*float32)(a.bias.matrix(w.Memory, head, query, 1).At(0, key).P))
		}
		if scores[key] = float32(bias); !math.IsInf(bias, -1) {
			scores[key] = float32(float64(dot*float64(a.scale)) + bias)
		}
	}
	a.hide(w, head, query, scores)
	reciprocal := a.exponentiate(w, kernel.Dense(scores, 0))
	clear(result)
	for key, weight := range scores {
		for j := 0; weight != 0 && j < len(result); j++ {
			result[j] += float32(weight * reciprocal * floatRow(values, key, len(result))[j])
		}
	}
}
