package executor

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheCallersOfABurstAreGivenBackUnlessTheyAreUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &Runtime{}
		for range 100 {
			r.idle = append(r.idle, &caller{runtime: r})
		}
		// The callers have no streams, and a frame only while they are in a call.
		callAtOnce := func(count int) {
			callers := make([]*caller, count)
			for i := range callers {
				callers[i], _ = r.acquire(0)
			}
			for _, c := range callers {
				c.root = &frame{}
				r.release(c)
				c.root = nil
			}
		}
		expect := func(want int) {
			t.Helper()
			if synctest.Wait(); len(r.idle) != want {
				t.Errorf("%d callers are kept, want %d", len(r.idle), want)
			}
		}
		callAtOnce(100)
		for range 12 {
			time.Sleep(idleTime / 3)
			synctest.Wait()
			callAtOnce(10)
		}
		expect(10)
		time.Sleep(3 * idleTime)
		expect(keptCallers)
	})
}
