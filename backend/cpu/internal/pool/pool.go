// Package pool spreads numbered tasks over goroutines that outlive the call.
//
// The helpers are shared by the whole process. A caller borrows those that are free and always
// works itself, so concurrent callers never wait for one another.
package pool

import (
	"fmt"
	"runtime/debug"
	"sync/atomic"
)

// A Job is run once by each member of a team, and takes its tasks from [Team.Next].
type Job interface {
	Work(member int)
}

// A Team runs one job at a time. The zero Team is ready for use.
type Team struct {
	job      Job
	shares   []share
	borrowed []*helper
	working  atomic.Int32 // borrowed helpers that have not finished
	finished signal
	failure  atomic.Pointer[error]
}

// A share is a run of tasks that one member does first. Runs keep neighbouring tasks, and the data
// they have in common, on one core.
type share struct {
	next atomic.Int64
	end  int64
	_    [112]byte // keeps shares out of each other's cache lines
}

// Run does tasks 0 to tasks-1 on at most members goroutines, the caller's among them.
// A panic in any of them comes back as an error.
func (t *Team) Run(job Job, tasks, members int) error {
	members = max(1, min(members, tasks))
	if cap(t.shares) < members {
		t.shares, t.borrowed = make([]share, members), make([]*helper, 0, members)
		t.finished.init()
	}
	t.job, t.shares = job, t.shares[:members]
	for i := range t.shares {
		t.shares[i].next.Store(int64(i * tasks / members))
		t.shares[i].end = int64((i + 1) * tasks / members)
	}
	if members > 1 {
		t.borrow(members - 1)
	}
	t.work(0)
	if members > 1 {
		t.release()
	}
	if t.failure.Load() != nil {
		return *t.failure.Swap(nil)
	}
	return nil
}

// Next returns a task that nobody has started: from the member's own share, and then from others'.
func (t *Team) Next(member int) (task int, ok bool) {
	for range t.shares {
		if s := &t.shares[member]; s.next.Load() < s.end {
			if next := s.next.Add(1) - 1; next < s.end {
				return int(next), true
			}
		}
		if member++; member == len(t.shares) {
			member = 0
		}
	}
	return 0, false
}

func (t *Team) work(member int) {
	defer func() {
		if r := recover(); r != nil {
			err := fmt.Errorf("internal error: %v\n%s", r, debug.Stack())
			t.failure.CompareAndSwap(nil, &err)
		}
	}()
	t.job.Work(member)
}

func (t *Team) borrow(count int) {
	t.borrowed = t.borrowed[:0]
	for _, h := range helpers(count) {
		if len(t.borrowed) < count && h.state.CompareAndSwap(free, reserved) {
			t.borrowed = append(t.borrowed, h)
			t.working.Add(1)
			h.offer(t, len(t.borrowed))
		}
	}
}

// release withdraws the offers that were not taken up, so a helper that is slow to wake costs
// nothing, and waits for the other helpers.
func (t *Team) release() {
	for _, h := range t.borrowed {
		if h.state.CompareAndSwap(offered, reserved) {
			h.team = nil
			t.working.Add(-1)
		}
	}
	t.finished.await(&t.working, 0)
	for _, h := range t.borrowed {
		h.state.Store(free)
	}
}
