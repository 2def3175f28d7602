package decoding

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// A Sampler draws the tokens of one reply. It applies its settings in transformers' order: the penalty,
// the temperature, top-k, and then top-p.
type Sampler struct {
	temperature, topP, penalty float64
	topK                       int
	random                     *rand.Rand
	choices                    []choice // kept for its memory
}

type choice struct {
	id     int
	weight float64
}

// NewSampler returns a sampler. A setting of 0 is off, and without a temperature it takes the likeliest token.
func NewSampler(temperature float64, topK int, topP, penalty float64, seed *uint64) *Sampler {
	if seed == nil {
		seed = new(rand.Uint64())
	}
	return &Sampler{temperature: temperature, topK: topK, topP: cmp.Or(topP, 1), penalty: cmp.Or(penalty, 1), random: rand.New(rand.NewPCG(*seed, 0))}
}

// Draw returns the token that follows some others. It may change the logits.
func (s *Sampler) Draw(logits []float32, before []int) (int, error) {
	best := 0
	s.penalize(logits, before)
	for id, logit := range logits {
		if logit > logits[best] || logit != logit {
			best = id
		}
	}
	largest := float64(logits[best])
	if math.IsNaN(largest) || math.IsInf(largest, 0) {
		return 0, errors.New("the model's logits are not finite\n  fix: use a precision with more range, such as bf16 or fp32")
	} else if s.temperature == 0 {
		return best, nil
	}
	s.choices = s.choices[:0]
	least := s.leastInTopK(logits)
	for id, logit := range logits {
		if logit >= least && !math.IsInf(float64(logit), -1) {
			s.choices = append(s.choices, choice{id, math.Exp((float64(logit) - largest) / s.temperature)})
		}
	}
	choices := s.nucleus(s.choices)
	left := s.random.Float64() * total(choices)
	for _, c := range choices {
		if left -= c.weight; left < 0 {
			return c.id, nil
		}
	}
	return best, nil
}

func (s *Sampler) penalize(logits []float32, before []int) {
	if s.penalty == 1 {
		return
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(before))) {
		if logits[id] < 0 {
			logits[id] *= float32(s.penalty)
		} else {
			logits[id] /= float32(s.penalty)
		}
	}
}

// leastInTopK keeps up to 2k of the largest so far, so it seldom sorts.
func (s *Sampler) leastInTopK(logits []float32) float32 {
	least := float32(math.Inf(-1))
	if s.topK == 0 || s.topK >= len(logits) {
		return least
	}
	kept := make([]float32, 0, 2*s.topK)
	for i, logit := range logits {
		if logit > least {
			kept = append(kept, logit)
		}
		if len(kept) == cap(kept) || i == len(logits)-1 && len(kept) >= s.topK {
			slices.Sort(kept)
			kept = slices.Delete(kept, 0, len(kept)-s.topK)
			least = kept[0]
		}
	}
	return least
}

func (s *Sampler) nucleus(choices []choice) []choice {
	if s.topP == 1 {
		return choices
	}
	sum := total(choices)
	negligible := (1 - s.topP) * sum / float64(len(choices)) // all below it together are outside, and need no sorting
	choices = slices.DeleteFunc(choices, func(c choice) bool { return c.weight < negligible })
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Or(cmp.Compare(b.weight, a.weight), a.id-b.id) })
	left := s.topP * sum
	for i, c := range choices {
		if left -= c.weight; left <= 0 {
			return choices[:i+1]
		}
	}
	return choices
}

func total(choices []choice) (sum float64) {
	for _, c := range choices {
		sum += c.weight
	}
	return sum
}
