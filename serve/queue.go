package serve

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/trident-compiler/trident/tensor"
)

// A call is a request on its way through the engine. From when a worker takes it until done is
// closed, it is the worker's.
type call struct {
	ctx         context.Context
	inputs      []*tensor.Tensor
	rows, limit int
	arrived     time.Time
	claim       claim // for its answer; it passes to memory

	done    chan struct{}
	outputs []*tensor.Tensor
	memory  *buffer
	err     error
}

// joins reports whether two calls differ only in their number of rows.
func (c *call) joins(other *call) bool {
	for i, x := range c.inputs {
		for axis := 1; axis < x.Rank(); axis++ {
			if x.Size(axis) != other.inputs[i].Size(axis) {
				return false
			}
		}
	}
	return other.limit > 0
}

// A queue forms batches. The oldest call is always in the next one, so none starves.
type queue struct {
	length  prometheus.Gauge
	changed chan struct{}
	// One worker at a time forms a batch. Otherwise idle workers would each take a part of it.
	forming sync.Mutex

	mu      sync.Mutex
	waiting []*call
	delay   time.Duration
	closed  bool
}

func newQueue(delay time.Duration, length prometheus.Gauge) *queue {
	return &queue{delay: delay, length: length, changed: make(chan struct{}, 1)}
}

func (q *queue) change(edit func()) {
	q.mu.Lock()
	before := len(q.waiting)
	edit()
	q.length.Add(float64(len(q.waiting) - before)) // the model that this one replaces has the same gauge
	q.mu.Unlock()
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

func (q *queue) add(c *call) { q.change(func() { q.waiting = append(q.waiting, c) }) }

// hurry ends the waiting for fuller batches.
func (q *queue) hurry() { q.change(func() { q.delay = 0 }) }

func (q *queue) close() { q.change(func() { q.closed = true }) }

// withdraw removes a call, unless a worker has taken it.
func (q *queue) withdraw(c *call) (removed bool) {
	q.change(func() {
		if i := slices.Index(q.waiting, c); i >= 0 {
			q.waiting, removed = slices.Delete(q.waiting, i, i+1), true
		}
	})
	return removed
}

// take waits for a batch that is full or due. It returns nil once the queue is closed and empty.
func (q *queue) take() []*call {
	q.forming.Lock()
	defer q.forming.Unlock()
	var timer *time.Timer
	for {
		batch, wait, closed := q.poll()
		switch {
		case batch != nil || closed:
			return batch
		case wait == 0:
			<-q.changed
			continue
		case timer == nil:
			timer = time.NewTimer(wait)
			defer timer.Stop()
		default:
			timer.Reset(wait)
		}
		select {
		case <-q.changed:
		case <-timer.C:
		}
	}
}

// poll returns a batch, or else the time until one is due, which is 0 if nothing waits.
func (q *queue) poll() (batch []*call, wait time.Duration, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil, 0, q.closed
	}
	oldest := q.waiting[0]
	rows, full := 0, false
	fits := func(c *call) bool {
		if c != oldest && (rows >= oldest.limit || !oldest.joins(c)) {
			return false
		}
		if c != oldest && rows+c.rows > oldest.limit {
			full = true
			return false
		}
		rows += c.rows
		return true
	}
	for _, c := range q.waiting {
		fits(c)
	}
	if wait = q.delay - time.Since(oldest.arrived); wait > 0 && rows < oldest.limit && !full {
		return nil, wait, false
	}
	rows = 0
	rest := q.waiting[:0]
	for _, c := range q.waiting {
		if fits(c) {
			batch = append(batch, c)
		} else {
			rest = append(rest, c)
		}
	}
	clear(q.waiting[len(rest):])
	q.waiting = rest
	q.length.Sub(float64(len(batch)))
	return batch, 0, false
}
