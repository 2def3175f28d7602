package sym

import "slices"

var (
	axisRungs = []int64{1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}
	// countRungs go on from there, for a symbol that Counts.
	countRungs = []int64{1536, 2048, 3072, 4096, 8192, 16384, 65536}
)

// Ladder returns values for the symbols, by ID, at each power of two that their ranges touch.
func Ladder(symbols []Symbol) [][]int64 {
	var rungs [][]int64
	sizes := axisRungs
	if slices.ContainsFunc(symbols, func(s Symbol) bool { return s.Counts }) {
		sizes = slices.Concat(axisRungs, countRungs)
	}
	for _, size := range sizes {
		var rung []int64
		for _, s := range symbols {
			rung = append(rung, make([]int64, s.ID+1-len(rung))...)
			rung[s.ID] = max(s.Min, min(s.Max, size))
		}
		if len(rungs) == 0 || !slices.Equal(rung, rungs[len(rungs)-1]) {
			rungs = append(rungs, rung)
		}
	}
	return rungs
}
