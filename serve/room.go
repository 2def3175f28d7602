package serve

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// A room bounds the bytes that requests hold of one kind. A request takes room for its body, then
// for its inputs, then for its answer, so waiting for the next cannot deadlock.
type room struct {
	limit int64
	bytes *semaphore.Weighted

	mu        sync.Mutex
	transfers map[*transfer]bool // those that hold some of it, and wait for a client
}

func newRoom(limit int64) *room {
	return &room{limit: limit, bytes: semaphore.NewWeighted(limit), transfers: map[*transfer]bool{}}
}

// A claim is bytes of a room. The zero claim holds none.
type claim struct {
	room  *room
	bytes int64
}

// take waits its turn for some bytes, and meanwhile cuts off the clients that have stalled. What is
// larger than the room takes all of it.
func (r *room) take(ctx context.Context, bytes int64) (claim, error) {
	bytes = min(bytes, r.limit)
	if r.bytes.TryAcquire(bytes) {
		return claim{r, bytes}, nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for tick := time.Tick(stallTime / 10); ctx.Err() == nil; <-tick {
			r.cutOffStalled()
		}
	}()
	if err := r.bytes.Acquire(ctx, bytes); err != nil {
		return claim{}, err
	}
	return claim{r, bytes}, nil
}

// split moves up to some bytes to a claim of their own.
func (c *claim) split(bytes int64) claim {
	part := claim{c.room, min(bytes, c.bytes)}
	c.bytes -= part.bytes
	return part
}

func (c claim) release() {
	if c.bytes > 0 {
		c.room.bytes.Release(c.bytes)
	}
}

// A client has stalled if it takes longer than stallTime over pieceBytes. That costs it nothing
// unless another request needs its room.
const (
	stallTime  = 2 * time.Second
	pieceBytes = 128 << 10
)

// A transfer is one piece on its way from or to a client.
type transfer struct {
	started     time.Time
	setDeadline func(time.Time) error
}

// watch moves one piece, which a deadline interrupts.
func (r *room) watch(setDeadline func(time.Time) error, move func() (int, error)) (int, error) {
	t := &transfer{time.Now(), setDeadline}
	r.mu.Lock()
	r.transfers[t] = true
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.transfers, t)
	}()
	return move()
}

func (r *room) cutOffStalled() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for t := range r.transfers {
		if time.Since(t.started) > stallTime {
			_ = t.setDeadline(t.started) // a ResponseWriter that has no deadlines leaves them to its own server
			delete(r.transfers, t)
		}
	}
}
