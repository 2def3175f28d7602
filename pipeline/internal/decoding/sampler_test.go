package decoding

import (
	"math"
	"testing"

	kit "github.com/trident-compiler/trident/internal/checks/testkit"
)

func TestDrawsFollowTheSettings(t *testing.T) {
	seed, chances := new(uint64(1)), []float64{0.1, 0.4, 0.02, 0.3, 0.18}
	for name, c := range map[string]struct {
		sampler *Sampler
		weights []float64
	}{
		"greedy":           {NewSampler(0, 0, 0, 0, seed), []float64{0, 1, 0, 0, 0}},
		"plain":            {NewSampler(1, 0, 0, 0, seed), chances},
		"cool":             {NewSampler(0.5, 0, 0, 0, seed), []float64{100, 1600, 4, 900, 324}},
		"top-k":            {NewSampler(1, 2, 0, 0, seed), []float64{0, 4, 0, 3, 0}},
		"top-p":            {NewSampler(1, 0, 0.75, 0, seed), []float64{0, 40, 0, 30, 18}},
		"top-k then top-p": {NewSampler(1, 3, 0.75, 0, seed), []float64{0, 4, 0, 3, 0}},
		"penalty":          {NewSampler(1, 0, 0, 2, seed), []float64{10, 16, 2, 30, 18}},
	} {
		const draws = 20_000
		shares, sum := make([]float64, len(chances)), 0.0
		for range draws {
			var logits []float32
			for _, chance := range chances {
				logits = append(logits, float32(math.Log(chance)))
			}
			shares[kit.Must(c.sampler.Draw(logits, []int{1, 1}))(t)] += 1.0 / draws
		}
		for _, weight := range c.weights {
			sum += weight
		}
		for id, share := range shares {
			if want := c.weights[id] / sum; math.Abs(share-want) > 0.012 || want == 0 && share > 0 {
				t.Errorf("%s draws token %d in %.3f of cases, not %.3f", name, id, share, want)
			}
		}
	}
	kit.Refused[error](t, kit.Err(NewSampler(0, 0, 0, 0, seed).Draw([]float32{1, float32(math.NaN()), 2}, nil)), "not finite")
}
