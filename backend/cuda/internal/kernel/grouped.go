package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A GroupedMatMul's runs are cut into pieces, each a tile's worth of rows. Only the device knows where, so the
// product has a batch of as many as there could be, and a first kernel lists them.

func acceptsGrouped(n *ir.Node) error {
	if n.Bits > 0 {
		return acceptsPacked(n)
	}
	return onTensorCores(n)
}

// groupedMatMul takes pieces of about the length of a mean run, since the rest of a run's last piece is wasted.
func (c *cook) groupedMatMul() {
	x, ends := c.step.Inputs[0], c.step.Inputs[len(c.step.Inputs)-1]
	rows, groups := x.Shape[0], ends.Shape[0]
	p := &product{cook: c, depth: x.Shape[1], columns: c.step.Shape[1], runs: groups}
	p.a, _ = asBatch(c.alignedRows(x, true))
	if b := c.step.Inputs[1]; c.step.Bits > 0 {
		p.takeBits(c.step.Inputs[1:3])
	} else {
		p.packMatrices(b)
	}
	c.backwards = false // the pieces that do not exist come last
	runsUpTo := func(length int) sym.Expr { return rows.Less(groups.Mul(sym.Int(length)).Add(sym.One)) }
	few, some := runsUpTo(4).Mul(p.suitsMatVec()), runsUpTo(48)
	c.onlyIf(few, func() { p.inPieces(ends, 8).matVec() })
	c.onlyIf(sym.One.Sub(few), func() {
		if p.bits != nil {
			p.unpack()
		}
		c.onlyIf(some, func() { p.inPieces(ends, 64).inTiles() })
		c.onlyIf(sym.One.Sub(some), func() { p.inPieces(ends, 128).inTiles() })
	})
	c.Tactic += ", by runs"
	c.nameBits()
}

// inPieces adds the kernel that lists pieces of up to so many rows, and returns the product of those.
func (p *product) inPieces(ends plan.Operand, length int) *product {
	cut, rows := *p, p.a.Shape[1]
	cut.batch, cut.rows = rows.Min(rows.Div(sym.Int(length)).Add(p.runs)), sym.Int(length)
	cut.pieces = p.scratch(tensor.Int64, cut.batch.Mul(sym.Int(3)))
	s := newSource("pieces", 32)
	s.general = true
	s.defineAll("ENDS", ends, "RUNS", s.argument(p.runs), "ROWS", s.argument(rows), "LENGTH", length, "MOST", s.argument(cut.batch))
	cut.describePieces(s)
	p.add(s.finish(blocksFor(rows.Min(sym.One), 1), "pieces_list.cu"))
	return &cut
}

func (p *product) describePieces(s *source) {
	s.define("PIECE_LIST", plan.Operand{Buffer: p.pieces})
	s.include("pieces.cu")
}

// fitting returns the tiles that a product may use.
func (p *product) fitting(tiles []tile) []tile {
	return slices.DeleteFunc(tiles, func(t tile) bool { return p.pieces != nil && sym.Int(t.rows) != p.rows })
}
