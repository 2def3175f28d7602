package kernel

import (
	"fmt"
	"math/bits"
)

// This file has both sides of the one structure that a kernel takes: its declaration, and its bytes.

// A Header is the part of a kernel's arguments that the device knows.
type Header struct {
	Maps              []uint64 // the encoded tensor maps
	Report            uint64   // where a bad index is reported
	FirstSite         int      // the number of the kernel's first index check
	Turn              int64    // which of its stage's launches this is
	Ahead, AheadBytes uint64   // constants that it may prefetch for later steps
}

// declareArgs returns the structure in CUDA. An array cannot be empty, so three have a spare element.
func (k *Kernel) declareArgs() string {
	maps := ""
	if len(k.Maps) > 0 {
		maps = fmt.Sprintf("TensorMap maps[%d]; ", len(k.Maps))
	}
	return fmt.Sprintf("struct Args { %sBadIndex* report; u64 site; i64 turn; const u8* ahead; u64 ahead_bytes; void* pointers[%d]; i64 sizes[%d]; Divisor divisors[%d]; u64 literals[%d]; };\n",
		maps, len(k.Pointers), len(k.Sizes)+1, len(k.Divisors)+1, len(k.Literals)+1)
}

// Args returns the structure for one launch, given the address of each of Pointers.
func (k *Kernel) Args(h Header, pointers []uint64, sizes []int64) []uint64 {
	const spare, alignment = 0, 8 // words; a tensor map's alignment pads the structure
	head := []uint64{h.Report, uint64(h.FirstSite), uint64(h.Turn), h.Ahead, h.AheadBytes}
	count := len(h.Maps) + len(head) + len(pointers) + len(k.Sizes) + 1 + 3*(len(k.Divisors)+1) + len(k.Literals) + 1
	words := append(append(append(make([]uint64, 0, (count+alignment-1)&^(alignment-1)), h.Maps...), head...), pointers...)
	for _, size := range k.Sizes {
		words = append(words, uint64(size.Eval(sizes)))
	}
	words = append(words, spare)
	for _, divisor := range k.Divisors {
		words = appendDivisor(words, uint64(max(divisor.Eval(sizes), 1)))
	}
	return append(appendDivisor(words, 1), k.Literals...)[:cap(words)]
}

// appendDivisor appends the Divisor of types.cu. Rounded up, a reciprocal is too large by so little that no quotient changes.
func appendDivisor(words []uint64, d uint64) []uint64 {
	shift := uint64(bits.Len64(d - 1))
	reciprocal, _ := bits.Div64(1<<shift>>1, 1<<shift<<63, d)
	return append(words, d, reciprocal+1, uint64(uint32(reciprocal>>32+1))|shift<<32)
}
