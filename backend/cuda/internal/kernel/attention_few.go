package kernel

import (
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// A splitting shares the keys of few queries among several blocks.
type splitting struct {
	ways  sym.Expr
	parts *plan.Buffer
}

// hasFewQueries is 1 at the sizes where reading the keys is most of the work, as in decoding.
func (a *attention) hasFewQueries() sym.Expr {
	const fewQueries, manyKeys = 64, 128
	queries, keys := a.q.Shape[2], a.k.Shape[2]
	if queries == keys {
		return sym.Zero
	}
	return a.group.Mul(queries).Less(sym.Int(fewQueries + 1)).Min(sym.Int(manyKeys).Less(keys))
}

// splitKeys is the tactic for few queries. How the keys are shared changes rounding, so it follows from the sizes alone.
func (a *attention) splitKeys() {
	const widest, warps = 128, 8
	a.Tactic = "flash split, " + a.mode().String()
	few := *a
	few.columns, few.slabs, few.splitting = min(a.columns*a.slabs, widest), ceilDiv(a.width, widest), &splitting{}
	jobs := a.k.Shape[0].Mul(a.k.Shape[1]).Mul(few.rows().CeilDiv(sym.Int(fewTile.rows))).Mul(sym.Int(few.slabs))
	rounds := a.k.Shape[2].CeilDiv(sym.Int(warps * fewTile.columns)) // of tiles, if one block took them all
	// Joining takes longer than a second round.
	ways := sym.Int(a.Processors).Div(jobs.Max(sym.One)).Min(rounds.Mul(sym.Int(2).Less(rounds))).Max(sym.One)
	few.splitting = &splitting{ways, a.scratch(tensor.Float32, sym.Product(a.step.Shape[:3]).Mul(ways).Mul(sym.Int(a.partPitch())))}
	doubled := sym.Zero // with small heads a processor has the registers for twice the warps
	if few.headSize() <= a.perBlock() {
		doubled = sym.Int(a.Processors / 2).Less(jobs).Min(sym.Int(4).Less(rounds))
	}
	a.onlyIf(doubled, func() { a.add(few.fewKernel(2*warps, jobs)) })
	a.onlyIf(sym.One.Sub(doubled), func() { a.add(few.fewKernel(warps, jobs.Mul(ways))) })
	a.onlyIf(sym.One.Less(ways), few.join)
}

var fewTile = tile{rows: 16, columns: 16}

func (a *attention) fewKernel(warps int, blocks sym.Expr) *Kernel {
	resident := 1
	if a.headSize() <= a.perBlock() {
		resident = 16 / warps
	}
	s, rows := a.start(fewTile, 32*warps, resident, 0), a.rows().Min(sym.Int(fewTile.rows))
	rowBytes := warps * 4 * (ceilDiv(a.columns, a.perBlock())*a.perBlock() + 4)
	s.Shared, s.even = int(rows.UpperBound())*rowBytes, false
	s.arrange = func(sizes []int64) (shared, cluster int) { return int(rows.Eval(sizes)) * rowBytes, 0 }
	s.define("MOST_ROWS", rows.UpperBound())
	return s.finish(blocksFor(blocks, 1), "attention_few.cu")
}

// partPitch is the floats in one block's findings for a query: its sums, largest score and total weight.
func (a *attention) partPitch() int { return ceilDiv(a.width+2, 4) * 4 }

func (a *attention) join() {
	s := a.describe("attention join", plainThreads)
	runs := sym.Product(a.step.Shape[:3]).Mul(sym.Int(a.width / a.runWidth()))
	k := s.finish(blocksFor(runs, plainThreads/32), "attention_place.cu", "attention_join.cu")
	if a.add(k); a.splitting != nil {
		k.yield()
	}
}
