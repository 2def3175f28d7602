package hostmemory

import "golang.org/x/sys/unix"

// Map returns zeroed memory outside Go's heap, which Unmap gives straight back to the system, or nil.
func Map(bytes int) []byte {
	data, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(data, unix.MADV_HUGEPAGE) // for fewer page faults; small pages serve too
	mapped.Add(int64(bytes))
	return data
}

// Unmap releases what Map returned. It does nothing to any other memory.
func Unmap(data []byte) {
	if unix.Munmap(data) == nil {
		mapped.Add(-int64(len(data)))
	}
}
