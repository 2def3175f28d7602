package stopwatch

import (
	"math"
	"testing"
	"time"
)

func TestASummaryOfManyTimesIsSmallAndClose(t *testing.T) {
	const count = 1_000_000
	var s Summary
	for i := range time.Duration(count) {
		s.Add(1 + i*7919%count*1000)
	}
	if len(s.counts) > maxDistinct || s.Count != count || s.Min != 1 || s.Max != 1+(count-1)*1000 {
		t.Errorf("it holds %d times of %d, from %v to %v", len(s.counts), s.Count, s.Min, s.Max)
	}
	for _, p := range []float64{1, 50, 99} {
		if got, want := float64(s.Percentile(p)), p*count*10; math.Abs(got-want) > want/1000 {
			t.Errorf("percentile %v is %v, want %v", p, got, want)
		}
	}
}
