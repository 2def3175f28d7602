package kernel

import "unsafe"

// The assembly takes the layout of these types from this file, which therefore stands alone.

// A Tile is a matrix in memory. Its strides are in bytes; 0 repeats a row or a column.
type Tile struct {
	P        unsafe.Pointer
	Row, Col int
}

// Operands are the arguments of a [Func]. Rows and Cols are positive. Rows are done in order, so
// a Dst that is also A, with a Row of 0, folds the rows of B. A kernel with fewer than three
// operands is given one of them again for each of the others.
type Operands struct {
	Dst, A, B, C Tile
	Rows, Cols   int
}

// A Finish is what a kernel does to its sums before it stores them: each stage that is present, in
// this order. Every stage rounds as the elementwise op does.
// Integer sums have the first two stages, and the others only if they are converted.
type Finish struct {
	Offset     unsafe.Pointer // subtract: one int32 for each column
	Convert    int            // if not 0, from int32 to float32
	Scale      unsafe.Pointer // multiply: one for each column
	Bias       unsafe.Pointer // add: one for each column
	Residual   Tile           // add
	Activation Activation
}

// An Activation is made of the ramp min(max(x*Slope + Offset, Low), High). The ramp treats zeros
// as Max and Min do only if High is positive, and no -0 can meet a Low of 0.
type Activation struct {
	Kind                     int
	Slope, Offset, Low, High float32
}

// The kinds of [Activation].
const (
	Identity = iota
	Rectify  // max(x, 0)
	Ramp     // as in ReLU6 and the hard sigmoid
	Gated    // x times the ramp, as in the hard swish
)

// A Format says what the operands of a [Product] hold for one unit of depth. A has four bytes for it.
type Format int

// The formats. Those of integers have exact int32 sums.
const (
	Float32     Format = iota
	Float16            // in B; A is float32
	BFloat16           // in B; A is float32
	Pairs              // two int16 in A, and two int8 in B
	WidePairs          // two int16 in each
	SmallQuads         // as Quads, but no two neighbours in B, times any in A, sum beyond int16
	Quads              // four uint8 in A, and four int8 in B
	SignedQuads        // four int8 in each
)

// A Product is Dst = A x B + Partial, summed in order of depth, and then finished.
// Rows is at most MaxRows, or a multiple of it. All tiles are dense along their rows.
type Product struct {
	Dst, A, B         Tile
	Rows, Cols, Depth int
	Format            Format
	NextPanel         int     // bytes from one panel of B to the next, if Cols spans several
	Partial           Tile    // the sum over earlier depths, if there is one
	Spills            []Spill // more terms for one panel of SmallQuads
	Finish

	// Ahead is memory that a later product will read. It is fetched into the cache meanwhile,
	// AheadStep bytes for each unit of depth. The kernel advances it. It need not be valid.
	Ahead     uintptr
	AheadStep int
}

// A Spill holds what had to be taken out of one row of a panel, for it to be SmallQuads.
type Spill struct {
	Depth   int
	Weights [16][4]int8
}

// A Window is a depthwise convolution over a run of pixels, which are the rows of Dst and Src:
// Dst = the sum, in order, of Src * Weights at each tap, finished.
type Window struct {
	Dst, Src         Tile
	Weights          unsafe.Pointer
	Taps             []Tap
	Pixels, Channels int
	Integers         int // if not 0, the sums are whole, and are finished as int32
	Finish

	// Ahead is as in a Product, with AheadRate bytes fetched for each byte of Dst.
	Ahead     uintptr
	AheadRate int
}

// A Tap holds byte offsets from a Window's Src and Weights.
type Tap struct{ Src, Weights int }

// A Row is a run of float32 elements that is normalised. Len is positive.
type Row struct {
	Dst, Src     unsafe.Pointer
	Len          int
	Shift, Scale float32
}

// A Patch is a square of pixels that a Winograd transform maps to another. Each element of its
// tiles is the start of Channels consecutive float32 values.
type Patch struct {
	Dst, Src Tile
	Channels int
}

// A FilterRow is one of the six rows of Winograd's transform of some 3x3 filters. Src has nine rows,
// one for each tap, and Dst six, each of Len float32 values. Top, Middle and Bottom weigh the filter's rows.
type FilterRow struct {
	Dst, Src            Tile
	Len                 int
	Top, Middle, Bottom float32
}

// A Pass goes over the points of a Fourier transform. A point is PassLanes real parts, and then as many imaginary ones.
type Pass struct {
	Dst, Src, Turns     unsafe.Pointer
	Apart, Done, Groups int
}

// PassLanes is how many transforms a [Pass] does side by side.
const PassLanes = 8

// Blocks is part of one whole panel of weights that have a few bits each. A row of Words has four bytes
// of each column, low bits first, and a row of Scales and of Zeros a float32 for each column and block.
type Blocks struct {
	Dst, A               Tile
	Words, Scales, Zeros Tile
	Rows                 int // of A
	Count, Length        int // blocks, and rows of Words in each; both are positive
}

// A Group is 32 elements of a row, rounded to 8 bits: first those at even places, to meet the low
// halves of the bytes of 4-bit weights, and then the others.
type Group struct {
	Values     [32]int8
	Scale, Sum float32
}
