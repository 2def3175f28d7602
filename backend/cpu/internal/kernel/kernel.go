// Package kernel holds the innermost loops of the CPU back end: in Go for every processor, and in
// assembly for some.
//
// Kernels trust their addresses; their callers check bounds. Within one [Set], the result for an
// element never depends on where in a tile the element lies.
package kernel

//go:generate go run -C gen . -isa AVX2 -pkg kernel -out ../avx2_amd64.s -stubs ../avx2_amd64.go
//go:generate go run -C gen . -isa AVX512 -pkg kernel -out ../avx512_amd64.s -stubs ../avx512_amd64.go
//go:generate go run -C gen . -isa NEON

import (
	"unsafe"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// MaxRows is the most rows of a [Product] whose sums are in registers at once.
const MaxRows = 6

// MaxLanes is a multiple of the Lanes of every set.
const MaxLanes = 16

// RowWidth is the columns, in several panels, that a Product of one row may have.
const RowWidth = 64

// GroupRows is the most rows that [Set.Grouped] takes.
const GroupRows = 4

// A Func computes a tile, element by element.
type Func func(*Operands)

// A Set is the kernels for one instruction set.
type Set struct {
	Name  string
	Lanes int // a Product reads the rows of B in whole multiples of this
	Panel int // the most columns that one Product has; it divides 64

	Multiply func(*Product)
	// Integers is the format in which Multiply takes 8-bit integers.
	Integers Format
	// HasSmallQuads says that Multiply takes those too, and faster.
	HasSmallQuads bool
	// Wide says that Multiply takes RowWidth columns of one row, which keeps more sums in flight.
	Wide bool

	// Expand stores the weights of Blocks as a panel of float32, and Dot adds one row of A times that
	// panel to Dst, as Multiply would. Both are listed by the bits of a weight.
	Expand, Dot map[int]func(*Blocks)
	// Grouped adds rows of Groups, times 4-bit weights, to Dst.
	Grouped func(*Blocks)
	// RoundGroups makes Groups of rows of float32, whose length is a multiple of 32.
	RoundGroups Func

	Filter func(*Window)
	// Spread and Collect are Winograd's transforms: of 6x6 inputs, and of 6x6 products to 4x4 outputs.
	Spread, Collect func(*Patch)
	// Widen is the transform of the weights, for those that are too large to keep transformed.
	Widen func(*FilterRow)

	// Butterflies, which may be missing, are listed by radix. One joins points of Src that are Apart from one another, all
	// but the first times a complex number from Turns, and stores them Done apart. Turns start again in each of the Groups of Done.
	Butterflies map[int]func(*Pass)
	// Separate, which may be missing, stores Done points. Point k is point k of Src times a 2x2 matrix from Turns, plus point Apart-k times the next.
	Separate func(*Pass)

	// Twice, which may be missing, stores each float32 of a row twice. It takes whole vectors, in order.
	Twice Func
	// Prefetch, which may be missing, starts to fetch Cols bytes of each row of A, in whole lines of 64.
	Prefetch Func
	// AddPicked, which may be missing, adds to one row of float32, in order, the rows of A whose numbers are in
	// the int64 column B. It starts to fetch those in the column C. Cols is a multiple of 8.
	AddPicked Func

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
	// Skip returns a number of leading elements of which none, times Scale, exceeds Shift or is NaN.
	// It stops at the first that does, or less than 8 short of the end.
	Skip func(*Row) int

	// These may be missing. They need tiles that are dense along their rows, except that one
	// operand of a binary op, and that of fill, may be constant along them.
	elementwise   map[ir.Op]Func
	accumulate    Func // as Accumulate
	nearestBFloat Func
	move, fill    Func // Dst = A, for any type of four bytes
	// These take only whole vectors.
	choose, chooseWide   Func
	casts                map[[2]tensor.DType]Func // from, to; one from a float to 8 bits saturates
	typed                map[typedOp]Func
	quantize, dequantize map[tensor.DType]Func
	// transpose is move for an A that is dense along its columns, in multiples of 8 both ways.
	transpose Func
	// These are the same for elements that are two apart, and for those of eight bytes.
	transposeEveryOther, transposeWide Func
	// strided is move for any A, in multiples of 8 columns.
	strided Func
	// everyOther is move for an A whose elements are two apart, and interleave stores those of A and B in turn. Both take multiples of 8.
	everyOther, interleave Func
}

type typedOp struct {
	op    ir.Op
	dtype tensor.DType
}

// Depth returns how many elements make one unit of a format's depth.
func (f Format) Depth() int { return [...]int{1, 1, 1, 2, 2, 4, 4, 4}[f] }

// Bytes returns the size of one column of B, for one unit of depth.
func (f Format) Bytes() int { return [...]int{4, 2, 2, 2, 4, 4, 4, 4}[f] }

// IsInteger reports whether a format's sums are int32.
func (f Format) IsInteger() bool { return f >= Pairs }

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
	return Finish{advance(f.Offset), f.Convert, advance(f.Scale), advance(f.Bias), f.Residual.At(row, col), f.Activation}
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
