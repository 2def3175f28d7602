package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// fewRows is the most rows of one tensor-core instruction, which is all that a decoder's step has.
const fewRows = 16

// manyWeights is where a kernel of its own, with its sizes as constants, is worth compiling.
const manyWeights = 1 << 19

// hasFewRows is 1 at the sizes where a product's time is that of reading its weights.
func (p *product) hasFewRows() sym.Expr {
	return p.rows.Less(sym.Int(fewRows + 1)).Mul(p.suitsMatVec())
}

func (p *product) suitsMatVec() sym.Expr {
	if p.window != nil || p.addsZeros || p.step.Inputs[1].Buffer.Role != plan.Constant || !p.columns.IsConst() || !p.blocks.IsConst() || p.step.Block%32 != 0 {
		return sym.Zero
	}
	return sym.One
}

// slice is the depth that a warp loads at a time.
func (p *product) slice() int {
	if p.bits != nil {
		return 128
	}
	return p.perBlock()
}

// depthWays is how many warps share the depth of eight columns: enough to give each a whole round
// of loads, and more where the columns alone would leave processors idle.
func (p *product) depthWays() int {
	units, slices, ways := int(ceilDiv(p.columns.Typical(), 8)), int(ceilDiv(p.depth.Typical(), int64(p.slice()))), 1
	for ways < 8 && (8*ways <= slices || 2*ways <= slices && units*ways < 8*p.Processors) {
		ways *= 2
	}
	// Fewer let all blocks start at once. Below four, that pays only where decoding keeps a warp busy.
	for (ways > 4 || ways > 1 && p.bits != nil) && units*ways > 16*p.Processors*p.parts() {
		ways /= 2
	}
	return ways
}

func (p *product) matVec() {
	p.Tactic = "matvec, " + p.mode().String()
	blocks := p.batch.Mul(p.columns.CeilDiv(sym.Int(8 * p.parts()))).Mul(p.rows.Min(sym.One)).CeilDiv(sym.Int(plainThreads / 32 / p.depthWays()))
	inlines := sym.Zero
	if norm := p.inlinableNorm(); norm != nil && blocks.Typical() <= int64(4*p.Processors) {
		inlines = p.rows.Less(sym.Int(2))
		p.onlyIf(inlines, func() { p.add(p.matVecKernel(1, norm).finish(blocksFor(blocks, 1), "matvec.cu")) })
		for _, stage := range p.previousRecipe.Stages {
			stage.Launches = stage.Launches.Mul(sym.One.Sub(inlines))
		}
	}
	p.onlyIf(sym.One.Sub(inlines), func() {
		p.add(p.matVecKernel(min(p.rows.UpperBound(), fewRows), nil).finish(blocksFor(blocks, 1), "matvec.cu"))
	})
}

func (p *product) matVecKernel(mostRows int64, norm *plan.Step) *source {
	s := newSource("matvec", plainThreads)
	s.general = p.columns.Typical()*p.depth.Typical() < manyWeights
	if norm != nil {
		s.enclose("before", func() {
			s.describeRows(norm, rowTiers[slices.IndexFunc(rowTiers, func(t tier) bool { return p.depth.Typical() <= t.limit })], false)
			s.define("INLINED", true)
			s.include("rows.cu")
		})
		s.define("NORMALIZED", p.depth.Typical())
	}
	p.describe(s, tile{rows: fewRows, columns: 8})
	if p.bits == nil {
		s.defineAll("B", plan.Operand{Buffer: p.packed}, "PADDED_COLUMNS", s.shared(p.paddedColumns), "B_CONSTANT", slices.Contains(p.Packed, p.packed))
	} else {
		s.define("B_CONSTANT", !slices.ContainsFunc(p.bits.operands, func(o plan.Operand) bool { return o.Buffer.Role != plan.Constant }))
		p.describeBits(s)
	}
	s.defineAll("A", p.a, "BATCH_STRIDE", p.a.Strides[0], "ROW_STRIDE", s.shared(p.a.Strides[1]), "WAYS", p.depthWays(),
		"WHOLE_SLICES", p.depth.MultipleOf(p.slice()), "MOST_ROWS", mostRows, "GENERAL", s.general)
	return s
}

// inlinableNorm returns the step before, if it is a norm that gives the product its rows. Each block can then
// normalize a single row for itself, to the same bits, and the weights load while the kernel before that runs.
func (p *product) inlinableNorm() *plan.Step {
	const shortest = 129 // from where a row has a whole warp
	norm := p.previous
	if norm == nil || norm.Op != ir.Norm || norm.Sequel != nil || p.pieces != nil || p.batch != sym.One || p.depth.Typical() < shortest || p.depth.Typical() > longestHeld {
		return nil
	}
	rows, columns := rowsAndColumns(norm.Shape)
	result := norm.Output
	fits := result.Buffer == p.a.Buffer && result.Offset == p.a.Offset && result.Strides[len(result.Strides)-1] == sym.One &&
		rows == p.rows && columns == p.depth && timesRead(result.Buffer, p.step) == 1
	// The arena may put the product's results where something lay that nothing reads after the norm.
	norm.Reads(func(b *plan.Buffer) {
		fits = fits && (b.Role == plan.Constant || b != p.step.Output.Buffer && slices.ContainsFunc(p.later, func(s *plan.Step) bool { return timesRead(b, s) > 0 }))
	})
	if !fits {
		return nil
	}
	return norm
}
