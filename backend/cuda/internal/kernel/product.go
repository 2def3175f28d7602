package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A mode is how tensor cores multiply. The values are those of tensorcore.cu.
type mode int

const (
	signed mode = iota
	unsigned
	float8
	half
	bfloat
	tf32
	split
)

func (c *cook) mode() mode {
	switch {
	case c.step.InFloat8():
		return float8
	case c.step.Compute == tensor.Int8:
		return signed
	case c.step.Compute == tensor.Uint8:
		return unsigned
	case c.step.Compute == tensor.Float16:
		return half
	case c.step.Compute == tensor.BFloat16:
		return bfloat
	case c.Target.Precision == target.TF32:
		return tf32
	}
	return split
}

func (m mode) String() string {
	return [...]string{"int8", "uint8 x int8", "fp8", "fp16", "bf16", "tf32", "split fp32"}[m]
}

// sums returns the type of the accumulators.
func (m mode) sums() tensor.DType {
	if m <= unsigned {
		return tensor.Int32
	}
	return tensor.Float32
}

// planes is the number of 128-byte blocks that a packed column has for each block of depth.
func (m mode) planes() int { return 1 + int(m/split) }

// A product is a matmul or a convolution, in the form that our own kernels take.
type product struct {
	*cook
	// a is [batch, rows, depth], or an image [n, space..., channels] whose groups are the batch. Its rows start at multiples of 16 bytes.
	a                    plan.Operand
	window               *window // nil for a matmul
	batch, rows, columns sym.Expr
	depth                sym.Expr

	// addsZeros says that some results take weights of 0 times values that are not theirs. An infinity
	// would turn that into NaN, so such results are computed again from the original.
	addsZeros bool
	original  *convolution

	// halo is the pixels by which a row of taps reaches beyond its first, where one load serves all across of them.
	halo, across int
	bits         *fewBits     // the weights, if they come packed
	norm         *normalizing // nil unless it normalizes its rows

	runs   sym.Expr     // of a GroupedMatMul; otherwise 0
	pieces *plan.Buffer // if not nil, lists what the batch counts; a has all rows as one matrix

	packed        *plan.Buffer
	paddedColumns sym.Expr
	blocks        sym.Expr // of 128 bytes of depth, over all taps
	batched       bool     // the packed operand has a matrix for each of the batch
}

func (c *cook) perCopy() int  { return 16 / c.step.Compute.Size() }
func (c *cook) perBlock() int { return 128 / c.step.Compute.Size() }

// runWidth is how many neighbouring results a thread stores.
func (p *product) runWidth() int { return max(min(16/p.step.Epilogue.DType().Size(), 8), 4) }

// parts is how many results the epilogue takes for each that it stores.
func (c *cook) parts() int { return 1 + int(number.Truth(c.step.Paired)) }

// taps is how many of a row each stage serves.
func (p *product) taps() int { return max(p.across, 1) }

// asBatch merges the leading axes of an operand into one, if its strides allow.
func asBatch(o plan.Operand) (plan.Operand, bool) {
	leading := len(o.Shape) - 2
	shape := append([]sym.Expr{sym.Product(o.Shape[:leading])}, o.Shape[leading:]...)
	view, ok := o.Reshape(o.Shape, shape)
	return plan.Operand{Buffer: o.Buffer, Shape: shape, View: view}, ok
}

// alignedRows returns an operand whose rows are whole 16-byte chunks at rising addresses: the
// operand itself, or a copy padded with zeros. Either way the products are the same.
func (c *cook) alignedRows(o plan.Operand, usable bool) plan.Operand {
	last := len(o.Shape) - 1
	for axis, stride := range o.Strides[:last] {
		usable = usable && (o.Shape[axis] == sym.One || stride.AtLeast(sym.One))
	}
	if usable && o.Shape[last].MultipleOf(c.perCopy()) && aligned(o.View, last, c.perCopy()) {
		return o
	}
	return c.copyInto(ir.WithSize(o.Shape, last, roundUp(o.Shape[last], c.perCopy())), o, within(len(o.Shape), last, o.Shape[last]))
}

func (c *cook) matMul() {
	a, b := c.step.Inputs[0], c.step.Inputs[1]
	// Our kernels pack the second operand, which is free only for weights.
	if asked := c.Target.Tactic; (asked == target.CuBLASLt || asked == "" && b.Buffer.Role != plan.Constant) && c.step.Compute.IsFloat() && !c.step.Paired && c.HasCuBLASLt() {
		c.library()
		return
	}
	_, mergeable := asBatch(a)
	p := &product{cook: c, depth: a.Shape[len(a.Shape)-1]}
	p.a, _ = asBatch(c.alignedRows(a, mergeable))
	if _, mergeable = asBatch(b); !mergeable {
		b = c.copyInto(b.Shape, b)
	}
	b, _ = asBatch(b)
	p.batch, p.rows, p.columns, p.batched = p.a.Shape[0], p.a.Shape[1], b.Shape[2], b.Strides[0] != sym.Zero
	p.packMatrices(b)
	p.multiply()
}

// matrices is how many the second operand has.
func (p *product) matrices() sym.Expr {
	if p.batched {
		return p.batch
	}
	return p.runs.Max(sym.One)
}

// packMatrices is pack for [matrices, depth, columns].
func (p *product) packMatrices(b plan.Operand) {
	p.pack(b, [2]int{1, 1}, [5]sym.Expr{b.Strides[0], b.Strides[2], sym.Zero, sym.Zero, b.Strides[1]})
}

// pack lays out the second operand as pack.cu describes, given its strides in that file's order.
func (p *product) pack(b plan.Operand, taps [2]int, strides [5]sym.Expr) {
	matrices, paddedDepth := p.matrices(), roundUp(p.depth, p.perBlock())
	p.paddedColumns, p.blocks = roundUp(p.columns, 32), p.depth.CeilDiv(sym.Int(p.perBlock())).Mul(sym.Int(taps[0]*taps[1]))
	elements := matrices.Mul(p.paddedColumns).Mul(p.blocks).Mul(sym.Int(p.perBlock()))
	p.packed = p.derive(b, p.step.Compute, elements.Mul(sym.Int(p.mode().planes())), func(to *plan.Buffer) *Kernel {
		s := newSource("pack", plainThreads)
		s.general, s.wide = true, true
		s.define("MODE", int(p.mode()))
		s.define("T", to.DType)
		s.define("INPUT", b)
		s.define("OUTPUT", plan.Operand{Buffer: to})
		sizes := slices.Concat(strides[:], sym.Ints(p.parts(), p.runWidth(), taps[0], taps[1]), []sym.Expr{matrices, p.columns, p.paddedColumns, p.depth, paddedDepth})
		for i, name := range []string{"BATCH_STRIDE", "COLUMN_STRIDE", "TAP_ROW_STRIDE", "TAP_COLUMN_STRIDE", "CHANNEL_STRIDE",
			"PARTS", "V", "TAP_ROWS", "TAP_COLUMNS", "BATCH", "COLUMNS", "PADDED_COLUMNS", "DEPTH", "PADDED_DEPTH"} {
			s.define(name, s.argument(sizes[i]))
		}
		if p.norm != nil {
			p.describePacking(s)
		}
		return s.finish(blocksFor(elements, plainThreads), "tensorcore.cu", "pack.cu")
	})
}

func (m *Machine) usesWGMMA() bool { return m.Capability == 90 && m.Target.Tactic != target.MMA }

func (p *product) multiply() {
	few := p.hasFewRows()
	p.onlyIf(few, p.matVec)
	p.onlyIf(sym.One.Sub(few), func() {
		if p.bits != nil {
			p.unpack()
		}
		p.inTiles()
	})
}

func (p *product) inTiles() {
	if !p.usesWGMMA() || !p.suitsTensorMaps() || p.mode() == unsigned && !p.MixesSigns() {
		p.measured((*product).mma)
		return
	}
	shares := p.sharesPixels()
	p.onlyIf(shares, func() { p.withHalo().wgmma() })
	p.onlyIf(sym.One.Sub(shares), func() { p.measured((*product).wgmma) })
}

// An extent is a product's sizes in one call.
type extent struct{ batch, rows, columns, blocks int64 }

func (p *product) extentAt(sizes []int64) extent {
	return extent{p.batch.Eval(sizes), p.rows.Eval(sizes), p.columns.Eval(sizes), p.blocks.Eval(sizes)}
}

func (e extent) tiles(t tile) int64 {
	return e.batch * ceilDiv(e.rows, int64(t.rows)) * ceilDiv(e.columns, int64(t.columns))
}

func (p *product) tileCount(t tile, sizes []int64) int64 { return p.extentAt(sizes).tiles(t) }

func (p *product) stageBytes(t tile) int {
	return 128 * (ceilDiv(t.rows+p.halo, 8)*8 + p.taps()*p.mode().planes()*t.columns)
}

// band is how many rows of tiles go across the columns together. One is enough while the weights stay in the cache.
func (p *product) band() int {
	const partOfTheCache, rows = 12 << 20, 16
	if p.columns.Typical()*p.blocks.Typical()*128*int64(p.mode().planes()) > partOfTheCache && p.columns.Typical() > 2048 && p.pieces == nil {
		return rows
	}
	return 1
}

// start writes what the two families of kernels have in common.
func (p *product) start(name string, t tile, threads int) *source {
	s := newSource(name, threads)
	s.general, s.early = true, isLargeLoad
	p.describe(s, t)
	s.writeTouches(p.step.Epilogue)
	across, down := p.columns.CeilDiv(sym.Int(t.columns)), p.rows.CeilDiv(sym.Int(t.rows))
	s.defineAll("TILES", s.argument(p.batch.Mul(down).Mul(across)), "BY_ACROSS", s.sharedDivisor(across), "BY_DOWN", s.sharedDivisor(down), "BAND", p.band())
	if p.band() > 1 {
		s.define("BY_LAST_BAND", s.sharedDivisor(down.Mod(sym.Int(p.band()))))
	}
	s.define("SHIFTS_STORES", s.unaligned && p.step.Epilogue.DType().Size()*p.runWidth() == 16 && !p.addsZeros && (p.window == nil || !p.batched))
	s.include("tile_store.cu")
	return s
}

func (p *product) describe(s *source, t tile) {
	s.paired = p.step.Paired
	s.epilogue(p.step.Epilogue, p.step.Output, p.mode().sums(), p.runWidth())
	steps := 4 // of 32 bytes in a block; those that hold only padding are skipped
	if depth, ok := p.depth.Const(); ok {
		steps = max(min(ceilDiv(int(depth), p.perBlock()/4), 4), 1)
	}
	s.define("MODE", int(p.mode()))
	s.define("T", p.step.Compute)
	s.define("TILE_ROWS", t.rows)
	s.define("TILE_COLUMNS", t.columns)
	s.define("STEPS", steps)
	s.define("BATCH", p.batch)
	s.define("B_BATCHED", p.batched)
	s.define("ROWS", s.shared(p.rows))
	s.define("COLUMNS", s.shared(p.columns))
	s.define("DEPTH", s.shared(p.depth))
	s.define("BLOCKS", s.shared(p.blocks))
	s.define("CONVOLUTION", len(p.spatialAxes()))
	s.define("GROUPED", p.window != nil && p.batched)
	s.defineWindow("", p.window, p.spatialAxes()...)
	for _, axis := range p.spatialAxes() {
		s.define("BY_OUT_"+"ZYX"[axis:axis+1], s.sharedDivisor(p.window.out[axis]))
		s.define("BY_TAPS_"+"ZYX"[axis:axis+1], s.sharedDivisor(sym.Int(p.window.taps[axis])))
	}
	if p.window != nil {
		s.define("BY_TAP_BLOCKS", s.sharedDivisor(p.depth.CeilDiv(sym.Int(p.perBlock()))))
	}
	s.defineAll("ADDS_ZEROS", p.addsZeros, "HALO", p.halo, "ACROSS", p.taps(), "PARTS", p.parts())
	if s.include("tensorcore.cu"); p.addsZeros {
		p.original.describe(s)
	}
	if p.describeNorm(s); p.pieces != nil {
		p.describePieces(s)
	}
	s.include("tile.cu")
}

func (p *product) addTiles(tiles []tile, cost func(tile, []int64) float64, write func(tile) *Kernel) {
	work := p.batch.Mul(p.rows).Mul(p.columns)
	p.addCheapest(p.fitting(tiles), p.Target.Tune, sym.Symbols(work, p.blocks), cost, write).Work = work
}
