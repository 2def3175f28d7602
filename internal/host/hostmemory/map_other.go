//go:build !linux

package hostmemory

// Map returns nil: here all memory comes from Go's heap.
func Map(int) []byte { return nil }

// Unmap does nothing.
func Unmap([]byte) {}
