package stopwatch

import (
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"
)

// A Summary describes any number of times in bounded memory. Its ranks are exact until it has seen
// maxDistinct different times. It then rounds them, by no more than one part in 1,000.
type Summary struct {
	Count         int
	Min, Max, Sum time.Duration

	counts    map[time.Duration]int
	precision int // the leading bits that are kept, or 0 for all
}

// maxDistinct exceeds the number of times that have 10 leading bits, which bounds the rounding.
const maxDistinct = 1 << 15

// Add takes in one time.
func (s *Summary) Add(d time.Duration) {
	if s.Count == 0 {
		s.Min, s.counts = d, map[time.Duration]int{}
	}
	s.Count, s.Min, s.Max, s.Sum = s.Count+1, min(s.Min, d), max(s.Max, d), s.Sum+d
	s.counts[s.round(d)]++
	for len(s.counts) > maxDistinct {
		if s.precision--; s.precision < 0 {
			s.precision = 16
		}
		finer := s.counts
		s.counts = map[time.Duration]int{}
		for d, n := range finer {
			s.counts[s.round(d)] += n
		}
	}
}

func (s *Summary) round(d time.Duration) time.Duration {
	dropped := bits.Len64(uint64(d)) - s.precision
	if s.precision == 0 || dropped <= 0 {
		return d
	}
	return d>>dropped<<dropped | 1<<(dropped-1)
}

// at returns the time that rank others come before.
func (s *Summary) at(rank int) time.Duration {
	for _, d := range slices.Sorted(maps.Keys(s.counts)) {
		if rank -= s.counts[d]; rank < 0 {
			return min(max(d, s.Min), s.Max)
		}
	}
	return s.Max
}

// Mean returns the mean, in nanoseconds.
func (s *Summary) Mean() float64 { return float64(s.Sum) / float64(s.Count) }

// Median returns the middle time, or the mean of the two in the middle.
func (s *Summary) Median() time.Duration { return (s.at((s.Count-1)/2) + s.at(s.Count/2)) / 2 }

// Percentile returns the least time that p percent of the times do not exceed.
func (s *Summary) Percentile(p float64) time.Duration {
	return s.at(max(int(math.Ceil(p*float64(s.Count)/100))-1, 0))
}
