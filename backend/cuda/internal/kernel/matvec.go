package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// fewRows is the most rows of one tensor-core instruction, which is all that a decoder's step has.
const fewRows = 16

// manyWeights is where a kernel of its own, with its sizes as constants, is worth compiling.
const manyWeights = 1 << 19

// hasFewRows is 1 at the sizes where a product's time is that of reading its weights.
func (p *product) hasFewRows() sym.Expr {
	if p.window != nil || p.addsZeros || p.step.Inputs[1].Buffer.Role != plan.Constant || !p.columns.IsConst() || !p.blocks.IsConst() || p.step.Block%32 != 0 {
		return sym.Zero
	}
	return p.rows.Less(sym.Int(fewRows + 1))
}

// depthWays is how many warps share the depth of eight columns: enough to give each a whole round
// of loads, and more where the columns alone would leave processors idle.
func (m *Machine) depthWays(units, blocks int64) int {
	ways := int64(1)
	for ways < 8 && (8*ways <= blocks || 2*ways <= blocks && units*ways < int64(8*m.Processors)) {
		ways *= 2
	}
	return int(ways)
}

func (p *product) matVec() {
	p.Tactic = "matvec, " + p.mode().String()
	s, blocks, slice := newSource("matvec", plainThreads), p.blocks.Typical(), p.perBlock()
	s.general = p.columns.Typical()*p.depth.Typical() < manyWeights
	p.describe(s, tile{rows: fewRows, columns: 8})
	if p.bits == nil {
		s.defineAll("B", plan.Operand{Buffer: p.packed}, "PADDED_COLUMNS", s.shared(p.paddedColumns), "B_CONSTANT", slices.Contains(p.Packed, p.packed))
	} else {
		s.define("B_CONSTANT", !slices.ContainsFunc(p.bits.operands, func(o plan.Operand) bool { return o.Buffer.Role != plan.Constant }))
		p.describeBits(s)
		blocks, slice = ceilDiv(p.depth.Typical(), 128), 128
	}
	ways, units := p.depthWays(ceilDiv(p.columns.Typical(), 8), blocks), p.columns.CeilDiv(sym.Int(8*p.parts()))
	s.defineAll("A", p.a, "BATCH_STRIDE", p.a.Strides[0], "ROW_STRIDE", s.shared(p.a.Strides[1]), "WAYS", ways,
		"WHOLE_SLICES", p.depth.MultipleOf(slice), "MOST_ROWS", min(p.rows.UpperBound(), fewRows))
	p.add(s.finish(blocksFor(p.batch.Mul(units).Mul(p.rows.Min(sym.One)), plainThreads/32/ways), "matvec.cu"))
}
