package pool

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// The states of a helper. Only the team that reserved it makes it free again.
const (
	free int32 = iota
	reserved
	offered
)

type helper struct {
	state  atomic.Int32
	team   *Team
	member int
	called signal
	_      [88]byte // keeps helpers out of each other's cache lines
}

var (
	started  atomic.Pointer[[]*helper]
	starting sync.Mutex
)

// helpers returns all helpers, of which there are at least count.
func helpers(count int) []*helper {
	if all := started.Load(); all != nil && len(*all) >= count {
		return *all
	}
	starting.Lock()
	defer starting.Unlock()
	var all []*helper
	if old := started.Load(); old != nil {
		all = append(all, *old...)
	}
	for len(all) < count {
		h := new(helper)
		h.called.init()
		all = append(all, h)
		go h.serve()
	}
	started.Store(&all)
	return all
}

func (h *helper) offer(t *Team, member int) {
	h.team, h.member = t, member
	h.state.Store(offered)
	h.called.notify()
}

func (h *helper) serve() {
	for {
		h.called.await(&h.state, offered)
		if h.state.CompareAndSwap(offered, reserved) {
			t := h.team
			h.team = nil
			t.work(h.member)
			if t.working.Add(-1) == 0 {
				t.finished.notify()
			}
		}
	}
}

// spinTime bridges the gap between the steps of a model, since waking a thread takes longer than
// many steps do.
const spinTime = 200 * time.Microsecond

// A signal lets one goroutine wait for a variable: by spinning at first, and then asleep.
type signal struct {
	asleep atomic.Bool
	wake   chan struct{}
	once   sync.Once
}

func (s *signal) init() { s.once.Do(func() { s.wake = make(chan struct{}, 1) }) }

func (s *signal) await(variable *atomic.Int32, want int32) {
	for !spin(variable, want) {
		s.asleep.Store(true)
		if variable.Load() != want {
			<-s.wake
		}
		s.asleep.Store(false)
	}
}

func spin(variable *atomic.Int32, want int32) bool {
	for start := time.Now(); time.Since(start) < spinTime; runtime.Gosched() {
		for range 1 << 15 {
			if variable.Load() == want {
				return true
			}
		}
	}
	return false
}

// notify follows a change to the variable.
func (s *signal) notify() {
	if s.asleep.Load() {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}
