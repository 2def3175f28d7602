// Package kernel holds the innermost loops of the CPU back end: in Go for every processor, and in
// assembly for some.
//
// Kernels trust their addresses; their callers check bounds. Within one [Set], the result for an
// element never depends on where in a tile the element lies.
package kernel

//go:generate go run -C gen . -isa AVX2 -pkg kernel -out ../avx2_amd64.s -stubs ../avx2_amd64.go
//go:generate go run -C gen . -isa AVX512 -pkg kernel -out ../avx512_amd64.s -stubs ../avx512_amd64.go

import (
	"unsafe"

	"github.com/trident-compiler/trident/internal/ir"
)

// MaxRows is the most rows of a [Product] whose sums are in registers at once.
const MaxRows = 6

// MaxLanes is a multiple of the Lanes of every set.
const MaxLanes = 16

// A Func computes a tile, element by element.
type Func func(*Operands)

// A Set is the float32 kernels for one instruction set.
type Set struct {
	Name  string
	Lanes int // a Product reads the rows of B in whole multiples of this
	Panel int // the most columns that one Product has; it divides 64

	Multiply func(*Product)
	Filter   func(*Window)
	// Spread and Collect are Winograd's transforms: of 6x6 inputs, and of 6x6 products to 4x4 outputs.
	Spread, Collect func(*Patch)
	// Widen is the transform of the weights, for those that are too large to keep transformed.
	Widen func(*FilterRow)

	// Sum adds up the elements of Src.
	Sum func(*Row) float32
	// SumSquares adds up (Src - Shift)².
	SumSquares func(*Row) float32
	// Largest returns the largest element of Src. What it does with NaN is unspecified.
	Largest func(*Row) float32
	// Exponentiate stores exp(Src - Shift), which may not exceed 1, and returns the sum.
	Exponentiate func(*Row) float32
	// Rescale stores (Src - Shift) * Scale.
	Rescale func(*Row)

	// These may be missing. They need tiles that are dense along their rows, except that one
	// operand of a binary op, and that of fill, may be constant along them.
	elementwise map[ir.Op]Func
	accumulate  Func // as Accumulate
	move, fill  Func // Dst = A, for any type of four bytes
	// These, like the comparisons among the above, take only whole vectors.
	choose, fromHalf, toHalf Func
	// transpose is move for an A that is dense along its columns, in multiples of 8 both ways.
	transpose Func
}

// Available returns the sets that this processor can run, the fastest first.
func Available() []*Set { return append(accelerated(), portable) }

// At returns the part of t that starts at an element.
func (t Tile) At(row, col int) Tile {
	return Tile{unsafe.Add(t.P, row*t.Row+col*t.Col), t.Row, t.Col}
}

// Transposed returns t with its rows as columns.
func (t Tile) Transposed() Tile { return Tile{t.P, t.Col, t.Row} }

// At returns the finish of the part of a tile that starts at an element.
func (f *Finish) At(row, col int) Finish {
	advance := func(p unsafe.Pointer) unsafe.Pointer {
		if p == nil {
			return nil
		}
		return unsafe.Add(p, 4*col)
	}
	return Finish{advance(f.Scale), advance(f.Bias), f.Residual.At(row, col), f.Activation}
}

// Dense returns a tile over data whose rows are stride elements apart.
func Dense[T any](data []T, stride int) Tile {
	size := int(unsafe.Sizeof(data[0]))
	return Tile{unsafe.Pointer(unsafe.SliceData(data)), stride * size, size}
}

// Element returns the address of an element of t.
func Element[T any](t Tile, row, col int) *T { return (*T)(unsafe.Add(t.P, row*t.Row+col*t.Col)) }

// Slice returns the whole elements in data.
func Slice[T any](data []byte) []T {
	count := len(data) / int(unsafe.Sizeof(*new(T)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&data[0])), count)
}

// Aligned returns zeroed memory that starts at a multiple of alignment, a power of two.
func Aligned(size, alignment int) []byte {
	data := make([]byte, size+alignment)
	skip := int(-uintptr(unsafe.Pointer(&data[0]))) & (alignment - 1)
	return data[skip : skip+size]
}

// Zeros returns a tile of any size and type that holds zeros.
func Zeros() Tile { return Tile{P: unsafe.Pointer(&zero)} }

var zero uint64
