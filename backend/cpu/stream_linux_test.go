package cpu

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFreeingALargeBlockGivesItBackAtOnce(t *testing.T) {
	s := &stream{}
	small, large := must(s.Alloc(largeBlock-1)), must(s.Alloc(largeBlock))
	mapped := func() bool { return !errors.Is(unix.Madvise(large.Host, unix.MADV_NORMAL), unix.ENOMEM) }
	before := mapped()
	s.Free(small)
	s.Free(large)
	if after := mapped(); !before || after {
		t.Errorf("mapped before: %v; after: %v", before, after)
	}
	clear(small.Host) // it is the heap's, and would fault if it had been unmapped
}
