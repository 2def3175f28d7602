package serve

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// A buffer is memory that goes back to a pool when its last holder releases it. The answers of one
// batch are all sent from the buffer that the engine wrote, with no copy.
type buffer struct {
	bytes  []byte
	shares atomic.Int32 // the holders after the first
	pool   *sync.Pool   // nil if the memory is the collector's
}

// pools[i] holds buffers of 1<<i bytes.
var pools [29]sync.Pool

const maxPooledBytes = 1 << (len(pools) - 1)

// newBuffer returns memory that holds whatever it last did.
func newBuffer(size int) *buffer {
	if size > maxPooledBytes {
		return &buffer{bytes: make([]byte, size)}
	}
	class := bits.Len(uint(max(size, alignment) - 1))
	b, _ := pools[class].Get().(*buffer)
	if b == nil {
		b = &buffer{bytes: make([]byte, 1<<class), pool: &pools[class]}
	}
	b.bytes = b.bytes[:size]
	b.shares.Store(0)
	return b
}

func (b *buffer) share() *buffer {
	if b != nil {
		b.shares.Add(1)
	}
	return b
}

func (b *buffer) release() {
	if b != nil && b.shares.Add(-1) < 0 && b.pool != nil {
		b.pool.Put(b)
	}
}

// alignment is where tensors start within a buffer.
const alignment = 64

// divide returns one buffer, and a piece of it for each size.
func divide(sizes []int) (*buffer, [][]byte) {
	starts := make([]int, len(sizes)+1)
	for i, size := range sizes {
		starts[i+1] = starts[i] + (size+alignment-1)/alignment*alignment
	}
	b, pieces := newBuffer(starts[len(sizes)]), make([][]byte, len(sizes))
	for i, size := range sizes {
		pieces[i] = b.bytes[starts[i]:][:size:size]
	}
	return b, pieces
}
