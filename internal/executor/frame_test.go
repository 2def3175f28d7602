package executor

import (
	"testing"

	"github.com/trident-compiler/trident/backend"
)

type countingStream struct {
	backend.Stream
	allocations int
}

func (s *countingStream) Alloc(int64) (backend.Memory, error) {
	s.allocations++
	return backend.Memory{}, nil
}

func (*countingStream) Free(backend.Memory) {}

func TestMemoryThatGrowsInEachCallIsSeldomAllocated(t *testing.T) {
	const calls, perCall = 4096, 8 << 10
	var h holder
	stream := &countingStream{}
	for need := int64(perCall); need <= calls*perCall; need += perCall {
		if err := h.ensure(stream, need); err != nil || h.capacity < need || h.capacity > need+min(need, maxSlack) {
			t.Fatalf("%d bytes are held for a need of %d, with the error %v", h.capacity, need, err)
		}
	}
	if stream.allocations > 20 {
		t.Errorf("%d calls made %d allocations", calls, stream.allocations)
	}
}
