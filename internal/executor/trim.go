package executor

import (
	"slices"
	"time"
)

// A burst of calls leaves as many arenas behind. Those that no call needs for idleTime are given
// back, but for keptCallers, so that light traffic never has to bind again.
const (
	idleTime    = time.Second
	keptCallers = 2
)

// planTrim is called with the pool locked.
func (r *Runtime) planTrim() {
	if r.trimmer == nil && len(r.idle) > keptCallers {
		r.trimmer, r.unused = time.AfterFunc(idleTime, r.trim), len(r.idle)
	}
}

func (r *Runtime) trim() {
	r.trimming.Lock()
	defer r.trimming.Unlock()
	r.pool.Lock()
	spare := slices.Clone(r.idle[:max(min(r.unused, len(r.idle)-keptCallers), 0)])
	r.idle, r.trimmer = slices.Delete(r.idle, 0, len(spare)), nil
	r.planTrim()
	r.pool.Unlock()
	for _, c := range spare {
		_ = c.close() // a device that fails here fails the next call too
	}
}
