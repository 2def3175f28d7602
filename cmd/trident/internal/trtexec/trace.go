package trtexec

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/tensor"
)

// A Call holds the moments, since the warm-up began, at which one call's three phases meet.
type Call struct{ Start, Uploaded, Computed, End time.Duration }

func (c Call) latency() time.Duration  { return c.End - c.Start }
func (c Call) upload() time.Duration   { return c.Uploaded - c.Start }
func (c Call) compute() time.Duration  { return c.Computed - c.Uploaded }
func (c Call) download() time.Duration { return c.End - c.Computed }

// A Trace is what timing an engine gave. It sums up the calls as they come.
type Trace struct {
	Calls   []Call           // by Start; empty unless the timing keeps them
	Outputs []*tensor.Tensor // of one call, on the host

	mutex                              sync.Mutex
	warmUps                            int
	start, end                         time.Duration
	latency, upload, compute, download stopwatch.Summary
	groups                             []group // the first few
}

// A group is the total times of calls that follow one another.
type group struct{ compute, latency time.Duration }

// maxGroups keeps a fast model, which makes a million calls, from flooding the log.
const maxGroups = 100

func (t *Trace) add(c Call, timing Timing) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if c.Start < timing.WarmUp {
		t.warmUps++
		return nil
	}
	if t.latency.Count == 0 {
		t.start = c.Start
	}
	t.start, t.end = min(t.start, c.Start), max(t.end, c.End)
	if i := t.latency.Count / max(timing.AverageOver, 1); i < maxGroups {
		if i == len(t.groups) {
			t.groups = append(t.groups, group{})
		}
		t.groups[i] = group{t.groups[i].compute + c.compute(), t.groups[i].latency + c.latency()}
	}
	t.latency.Add(c.latency())
	t.upload.Add(c.upload())
	t.compute.Add(c.compute())
	t.download.Add(c.download())
	if !timing.KeepsCalls {
		return nil
	}
	if held := len(t.Calls); held == cap(t.Calls) {
		if err := hostmemory.Check(int64(3 * held * int(unsafe.Sizeof(c)))); err != nil {
			return err
		}
		t.Calls = slices.Grow(t.Calls, held+1)
	}
	t.Calls = append(t.Calls, c)
	return nil
}
