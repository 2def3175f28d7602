package hostmemory

import "testing"

func TestMappedMemoryCountsAgainstTheLimitUntilItIsUnmapped(t *testing.T) {
	const size = 64 << 20 // never touched, so it costs nothing
	before := free()
	data := Map(size)
	during := free()
	Unmap(data)
	if after := free(); min(before, after)-during < size/2 {
		t.Errorf("free before, during and after: %d, %d, %d", before, during, after)
	}
}
