package testkit

import (
	"runtime/metrics"
	"testing"
)

// AllocatesAtMost fails the test if the process allocates more than limit bytes during work.
func AllocatesAtMost(t testing.TB, limit int, work func()) {
	t.Helper()
	before := allocated()
	work()
	if bytes := allocated() - before; bytes > uint64(limit) {
		t.Errorf("%d bytes were allocated, and %d are allowed", bytes, limit)
	}
}

// InProportion is AllocatesAtMost for work that reads a file of some size. The factor is what
// decoding takes when each two or three bytes become a struct.
func InProportion(t testing.TB, size int, work func()) {
	t.Helper()
	AllocatesAtMost(t, 32<<20+1000*size, work)
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
