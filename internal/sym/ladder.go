package sym

import "slices"

// Ladder returns values for the symbols, by ID, at each power of two that their ranges touch.
func Ladder(symbols []Symbol) [][]int64 {
	var rungs [][]int64
	for size := int64(1); size <= 1024; size *= 2 {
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
