package hostmemory

import (
	"bytes"
	"hash/maphash"
	"runtime"
	"sync"
	"unsafe"
	"weak"
)

// A sample stands for the contents of a block, of which it reads only a little.
type sample struct {
	length int
	hash   uint64
}

var (
	seed     = maphash.MakeSeed()
	interned sync.Map // from a sample to a weak.Pointer to the first byte of its block
)

// Intern returns a block in use that has the same bytes as data, or else data. It is how the engines
// of one model come to share their packed weights. data must be on Go's heap, and must never change.
func Intern[T any](data []T) []T {
	const worthwhile = 4 << 10
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(data[0])))
	if len(raw) < worthwhile {
		return data
	}
	key := sampleOf(raw)
	if earlier, found := interned.Load(key); found {
		if first := earlier.(weak.Pointer[byte]).Value(); first != nil && bytes.Equal(unsafe.Slice(first, len(raw)), raw) {
			return unsafe.Slice((*T)(unsafe.Pointer(first)), len(data))
		}
	}
	pointer := weak.Make(&raw[0])
	interned.Store(key, pointer)
	runtime.AddCleanup(&raw[0], func(key sample) { interned.CompareAndDelete(key, pointer) }, key)
	return data
}

func sampleOf(raw []byte) sample {
	const pieces, length = 64, 64
	var hash maphash.Hash
	hash.SetSeed(seed)
	for piece := range pieces {
		_, _ = hash.Write(raw[piece*(len(raw)/pieces):][:length]) // it cannot fail
	}
	return sample{len(raw), hash.Sum64()}
}
