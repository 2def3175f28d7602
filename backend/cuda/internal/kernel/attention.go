package kernel

import (
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const largestHead, largestRaggedHead = 512, 256 // the kernel that needs no tiles is not ragged

func acceptsAttention(n *ir.Node) error {
	largest := int64(largestHead)
	if n.Attending().Starts != nil {
		largest = largestRaggedHead
	}
	for _, size := range []sym.Expr{n.Args[0].Shape[3], n.Shape[3]} {
		if fixed, ok := size.Const(); !ok || fixed < 1 || fixed > largest {
			return fmt.Errorf("the GPU's kernel takes a fixed head size up to %d, not %v", largest, size)
		}
	}
	return onTensorCores(n)
}

// An attention is the step in the form that its kernels take.
type attention struct {
	*cook
	q, k, v    plan.Operand // their rows are whole chunks of 16 bytes
	bias, mask *plan.Operand
	starts     *plan.Operand // of ragged sequences, or nil
	depth      int
	// The result's width is cut into slabs of columns, each with blocks of its own.
	width, slabs, columns int
	group                 sym.Expr // the heads of q that share one of k and v
	splitting             *splitting
}

func (c *cook) attention() {
	in := c.step.Inputs
	a := &attention{cook: c, width: int(in[2].Shape[3].Typical()), group: in[0].Shape[1].Div(in[1].Shape[1].Max(sym.One)).Max(sym.One)}
	a.bias, a.mask = c.step.BiasAndMask()
	a.depth = ceilDiv(int(in[0].Shape[3].Typical()), c.perCopy()) * c.perCopy()
	a.slabs = ceilDiv(a.width, 4*c.perBlock()) // as many as leave a thread 128 sums at most
	a.columns = ceilDiv(a.width, a.slabs*c.perCopy()) * c.perCopy()
	a.q, a.k, a.v = a.padded(in[0], a.depth), a.padded(in[1], a.depth), a.padded(in[2], a.slabs*a.columns)
	a.q, a.k, a.v, a.starts = c.step.Unragged(a.q), c.step.Unragged(a.k), c.step.Unragged(a.v), c.step.Starts()

	few := a.hasFewQueries()
	c.onlyIf(few, a.splitKeys)
	long, short := a.isLong().Mul(a.isEven()), a.isShort().Mul(a.isEven()).Mul(sym.One.Sub(few))
	c.onlyIf(long, a.long)
	c.onlyIf(short, a.short)
	c.onlyIf(sym.One.Sub(few.Max(long).Max(short)), func() {
		if tiles := a.wgmmaTiles(); c.usesWGMMA() && len(tiles) > 0 {
			a.wgmma(tiles)
		} else {
			a.mma()
		}
	})
}

// padded returns an operand with aligned rows of a length, copying it with zeros if it must.
func (a *attention) padded(o plan.Operand, length int) plan.Operand {
	if o.Shape[3] == sym.Int(length) && aligned(o.View, 3, a.perCopy()) {
		return o
	}
	return a.copyInto(ir.WithSize(o.Shape, 3, sym.Int(length)), o, within(4, 3, o.Shape[3]))
}

// isEven is 1 at the sizes where all sequences are of one length.
func (a *attention) isEven() sym.Expr {
	return sym.One.Sub(sym.Product(a.step.Shape[:2]).Less(a.q.Shape[0].Mul(a.q.Shape[2])))
}

func (a *attention) headSize() int { return max(a.depth, a.columns) }
func (a *attention) masked() bool  { return a.bias != nil || a.mask != nil }

// sharedBytes leaves room for what the kernels declare themselves.
func (a *attention) sharedBytes() int { return a.SharedBytes - 64 }

func (a *attention) mmaBytes(t tile) int {
	size := a.step.Compute.Size()
	keyPitch, valuePitch := ceilDiv(a.depth*size, 32)*32+16, ceilDiv(a.columns, 16)*16*size+16
	return 2*t.columns*(keyPitch+valuePitch) + t.rows*keyPitch
}

func (a *attention) mmaTile() (t tile, fits bool) {
	keys := a.perBlock()
	tiles := []tile{{rows: 64, columns: keys}, {rows: 64, columns: keys / 2}, {rows: 64, columns: 16}, {rows: 32, columns: 16}, {rows: 16, columns: 16}}
	for _, t = range tiles {
		if a.mmaBytes(t) <= a.sharedBytes() {
			return t, true
		}
	}
	return t, false
}

// mma is the tactic for any GPU.
func (a *attention) mma() {
	t, fits := a.mmaTile()
	if !fits {
		a.Tactic = "plain"
		a.join()
		return
	}
	a.Tactic = "flash mma, " + a.mode().String()
	resident := 2
	if a.mode() < tf32 && a.headSize() <= 64 {
		resident = 4
	}
	a.add(a.start(t, 2*t.rows, resident, a.mmaBytes(t)).finish(blocksFor(a.blocks(t), 1), "attention_mma.cu"))
}

func (a *attention) runWidth() int {
	return min(runWidth(sym.Int(a.width), a.step.Epilogue.DType()), runWidth(sym.Int(a.columns), a.step.Epilogue.DType()))
}

// describe writes what attention_place.cu needs.
func (a *attention) describe(name string, threads int) *source {
	step, s := a.step, newSource(name, threads)
	s.epilogue(step.Epilogue, step.Output, tensor.Float32, a.runWidth())
	for i, o := range []*plan.Operand{&a.q, &a.k, &a.v, a.bias, a.mask} {
		if o != nil {
			s.defineStrided([]string{"Q", "K", "VALUES", "BIAS", "MASK"}[i], *o)
		}
	}
	offset, late, hidden := sym.Zero, a.bias == nil && step.Cap == 0 && step.Scalar > 1e-6 && step.Scalar <= 1, step.MaskedScore()
	if step.Causal {
		offset = step.Sizes[0]
	}
	if late && step.Filler != 0 {
		hidden = max(hidden/step.Scalar, -math.MaxFloat32)
	}
	s.defineAll("T", step.Compute, "DEPTH", a.depth, "WIDTH", a.width, "BATCH", a.q.Shape[0], "HEADS", a.q.Shape[1], "GROUP", a.group, "QUERIES", a.q.Shape[2], "KEYS", a.k.Shape[2],
		"SCALE", float32(step.Scalar), "SCALE_LATE", late, "CAUSAL", step.Causal, "OFFSET", offset, "WINDOW", step.Window,
		"MASKED_SCORE", float32(step.MaskedScore()), "UNSCALED_MASKED_SCORE", float32(hidden), "ZERO_IF_BLIND", step.ZeroIfBlind, "HIDES", a.masked() || step.Causal)
	if step.Cap != 0 {
		s.define("CAP", float32(step.Cap))
	}
	if a.starts != nil {
		s.defineAll("STARTS", *a.starts, "TOKENS", step.Shape[1])
	}
	if split := a.splitting; split != nil {
		s.defineAll("SPLITS", split.ways, "PARTS", plan.Operand{Buffer: split.parts}, "PART_PITCH", a.partPitch())
	}
	return s
}

// start writes what the kernels with tiles have in common.
func (a *attention) start(t tile, threads, resident, sharedBytes int) *source {
	s := a.describe(fmt.Sprintf("attention %dx%d", t.rows, t.columns), threads)
	s.Shared = sharedBytes
	s.even = true
	if a.splitting == nil {
		s.define("SPLITS", 1)
	}
	// With a filler a blind query takes every key, so only a mask that all rows share can be trusted to skip.
	oneRow := a.mask != nil && a.mask.Strides[2] == sym.Zero && (a.splitting == nil || a.mask.Strides[1] == sym.Zero)
	skips := a.mask != nil && (a.step.Filler == 0 || a.step.Filler <= -1e30 && oneRow && a.bias == nil && a.splitting == nil)
	s.defineAll("RESIDENT", resident, "MODE", int(a.mode()), "COLUMNS", a.columns, "SLABS", a.slabs, "QUERY_TILE", t.rows, "KEY_TILE", t.columns,
		"BY_TILES", by{a.rows().CeilDiv(sym.Int(t.rows))}, "FOLDED", a.splitting != nil, "SKIPS_MASKED", skips, "ONE_MASK_ROW", oneRow, "ROUNDS_FIRST", a.roundsFirst())
	s.include("tensorcore.cu", "attention_place.cu", "attention.cu", "attention_mask.cu", "attention_softmax.cu", "attention_result.cu")
	return s
}

// roundsFirst reports whether the epilogue gives 16 bits and takes no notice of positions, so that any thread can apply it.
func (a *attention) roundsFirst() bool {
	epilogue := a.step.Epilogue
	return epilogue.DType().Size() == 2 && a.runWidth() == 8 && len(epilogue.Views()) == 0 &&
		!slices.ContainsFunc(epilogue.Code, func(i plan.Instr) bool { return i.Op == ir.CheckIndex })
}

// rows is how many queries the tiles for one head of keys have among them.
func (a *attention) rows() sym.Expr {
	if a.splitting != nil {
		return a.group.Mul(a.q.Shape[2])
	}
	return a.q.Shape[2]
}

func (a *attention) blocks(t tile) sym.Expr {
	return sym.Product(a.q.Shape[:2]).Mul(a.q.Shape[2].CeilDiv(sym.Int(t.rows))).Mul(sym.Int(a.slabs))
}

func (s *source) defineStrided(name string, o plan.Operand) {
	s.define(name, o)
	for axis, part := range []string{"BATCH", "HEAD", "ROW", "KEY"} {
		s.define(name+"_"+part+"_STRIDE", o.Strides[axis])
	}
}
