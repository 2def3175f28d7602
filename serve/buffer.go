package serve

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

// A buffer is memory that goes back to a pool when its last holder releases it. The answers of one
// batch are all sent from the buffer that the engine wrote, with no copy.
type buffer struct {
	bytes  []byte
	shares atomic.Int32 // the holders after the first
	pool   *sync.Pool   // nil if the memory is the collector's
	claims []claim      // that count it, until its last holder releases it
}

// pools[i] holds buffers of 1<<i bytes.
var pools [29]sync.Pool

const maxPooledBytes = 1 << (len(pools) - 1)

// newBuffer returns memory that holds whatever it last did.
func newBuffer(size int) (*buffer, error) {
	var pool *sync.Pool
	if size <= maxPooledBytes {
		pool = &pools[classOf(size)]
		if b, _ := pool.Get().(*buffer); b != nil {
			b.bytes = b.bytes[:size]
			b.shares.Store(0)
			return b, nil
		}
	}
	if err := hostmemory.Check(footprint(size)); err != nil {
		return nil, err
	}
	return &buffer{bytes: make([]byte, size, footprint(size)), pool: pool}, nil
}

func classOf(size int) int { return bits.Len(uint(max(size, alignment) - 1)) }

// footprint returns the memory that a buffer of some size takes.
func footprint(size int) int64 {
	if size > maxPooledBytes {
		return int64(size)
	}
	return 1 << classOf(size)
}

func (b *buffer) share() *buffer {
	if b != nil {
		b.shares.Add(1)
	}
	return b
}

func (b *buffer) release() {
	if b == nil || b.shares.Add(-1) >= 0 {
		return
	}
	for _, c := range b.claims {
		c.release()
	}
	if b.claims = b.claims[:0]; b.pool != nil {
		b.pool.Put(b)
	}
}

// alignment is where tensors start within a buffer.
const alignment = 64

// divide returns one buffer, and a piece of it for each size.
func divide(sizes []int) (*buffer, [][]byte, error) {
	starts := make([]int, len(sizes)+1)
	for i, size := range sizes {
		starts[i+1] = starts[i] + (size+alignment-1)/alignment*alignment
	}
	b, err := newBuffer(starts[len(sizes)])
	if err != nil {
		return nil, nil, err
	}
	pieces := make([][]byte, len(sizes))
	for i, size := range sizes {
		pieces[i] = b.bytes[starts[i]:][:size:size]
	}
	return b, pieces, nil
}
