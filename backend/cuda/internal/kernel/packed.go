package kernel

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// fewBits holds the weights of a PackedMatMul, which stay as they are on the device.
type fewBits struct{ operands []plan.Operand }

func acceptsPacked(n *ir.Node) error {
	if n.Block%8 != 0 {
		return fmt.Errorf("the GPU's kernel takes blocks of a multiple of 8 weights, not %d", n.Block)
	}
	if dtype := n.Args[0].DType; n.DType != tensor.Float32 || dtype == tensor.Float64 {
		return fmt.Errorf("tensor cores do not sum %v in %v", dtype, n.DType)
	}
	return nil
}

// packedMatMul decodes the weights in registers for few rows. For many it spells them out in
// scratch space, which costs little beside the product.
func (c *cook) packedMatMul() {
	x := c.step.Inputs[0]
	p := &product{cook: c, batch: sym.One, rows: x.Shape[0], depth: x.Shape[1], columns: c.step.Shape[1]}
	p.takeBits(c.step.Inputs[1:])
	p.a, _ = asBatch(c.alignedRows(x, true))
	p.multiply()
	c.nameBits()
}

func (p *product) takeBits(operands []plan.Operand) {
	p.bits = &fewBits{slices.Clone(operands)}
	if integers := operands[0]; !integers.Offset.MultipleOf(16) {
		p.bits.operands[0] = p.copyAs(tensor.Uint8, integers.Shape, integers)
	}
	p.paddedColumns, p.blocks = roundUp(p.columns, 32), p.depth.CeilDiv(sym.Int(p.perBlock()))
}

func (c *cook) nameBits() {
	if c.step.Bits > 0 {
		c.Tactic += fmt.Sprintf(", %d-bit weights", c.step.Bits)
	}
}

func (p *product) describeBits(s *source) {
	weights := p.bits.operands
	s.defineAll("BITS", p.step.Bits, "SCALE_BLOCK", p.step.Block, "SCALE_BLOCKS", weights[0].Shape[1], "INTEGERS", weights[0], "SCALES", weights[1])
	if len(weights) > 2 {
		s.define("ZEROS", weights[2])
	}
	s.include("packed.cu")
}

func (p *product) unpack() {
	chunks := p.matrices().Mul(p.paddedColumns).Mul(p.blocks).Mul(sym.Int(8))
	p.packed = p.scratch(p.step.Compute, chunks.Mul(sym.Int(p.perCopy()*p.mode().planes())))
	s := newSource("unpack", plainThreads)
	s.defineAll("MODE", int(p.mode()), "T", p.step.Compute, "V", p.runWidth(), "PARTS", p.parts(), "OUTPUT", plan.Operand{Buffer: p.packed},
		"MATRICES", p.matrices(), "COLUMNS", p.columns, "PADDED_COLUMNS", p.paddedColumns, "DEPTH", p.depth, "BLOCKS", p.blocks)
	s.include("tensorcore.cu")
	p.describeBits(s)
	p.add(s.finish(blocksFor(chunks, plainThreads), "unpack.cu"))
}
