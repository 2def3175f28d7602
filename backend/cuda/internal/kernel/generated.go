package kernel

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

const plainThreads = 256

func rowsAndColumns(shape []sym.Expr) (rows, columns sym.Expr) {
	return sym.Product(shape[:len(shape)-1]), shape[len(shape)-1]
}

func (c *cook) elementwise() { c.addPart(mapping(c.step.Epilogue, c.step.Output)) }

func mapping(p *plan.Program, output plan.Operand) part {
	p, output, tileRows := facingItsLoads(p, output)
	rows, columns := rowsAndColumns(p.Shape)
	width := runWidth(columns, p.DType())
	if n, static := columns.Const(); static && n > 0 && n < 8 {
		width = 1 << bits.Len64(uint64(n-1)) // a thread takes a whole short row, such as a pixel
	} else if !static || n >= 32 {
		width = runWidth(sym.Int(8), p.DType()) // whether a run is whole and aligned shows at run time
	}
	runs := columns.CeilDiv(sym.Int(width))
	blocks := rows.Mul(runs).CeilDiv(sym.Int(plainThreads))
	if runs.UpperBound() < 4 {
		tileRows = 0
	} else if tileRows > 0 {
		blocks = rows.CeilDiv(sym.Int(32)).Mul(runs.CeilDiv(sym.Int(8)))
	}
	return part{"map", "map.cu", blocks, func(s *source) {
		s.epilogue(p, output, p.DType(), width)
		s.defineAll("ROWS", rows, "COLUMNS", columns, "BY_RUNS", by{runs}, "ONE_ROW", rows == sym.One, "WARP_ROWS", tileRows)
	}}
}

// facingItsLoads finds a load that runs down the rows, as in a transpose. It makes that the last
// of the rows' axes, and returns how many rows a warp must take to use whole sectors; or else 0.
func facingItsLoads(p *plan.Program, output plan.Operand) (*plan.Program, plan.Operand, int) {
	last := len(p.Shape) - 1
	for _, instr := range p.Code {
		if instr.Kind != plan.Load || cmp.Or(instr.Strides[last], instr.Stride).UpperBound() < 4 {
			continue
		}
		axis := slices.Index(instr.Strides[:last], sym.One)
		if axis < 0 {
			axis = slices.Index(instr.Strides[:last], sym.Int(2)) // one part of complex numbers
		}
		if axis < 0 || p.Shape[axis].UpperBound() < 8 {
			continue
		}
		order := slices.Insert(slices.Delete(ir.Axes(last+1), axis, axis+1), last-1, axis)
		p = p.Clone()
		p.Shape = plan.Permuted(p.Shape, order)
		for _, view := range p.Views() {
			*view = view.Permute(order)
		}
		return p, output.Transposed(order), max(8, min(16, 32/instr.DType.Size()))
	}
	return p, output, 0
}

// A tier is a variant of a kernel that serves the lengths up to a limit.
type tier struct {
	limit int64
	lanes int
}

// addTiers adds a stage that picks its variant by a length alone, since the variants round
// differently. Only those that the length's bounds reach are written.
func (c *cook) addTiers(length sym.Expr, tiers []tier, write func(tier) *Kernel) {
	at := func(n int64) int { return slices.IndexFunc(tiers, func(t tier) bool { return n <= t.limit }) }
	lo, hi := length.Bounds()
	stage := &Stage{Choose: func(sizes []int64) int { return at(length.Eval(sizes)) - at(lo) }}
	for _, t := range tiers[at(lo) : at(hi)+1] {
		stage.Variants = append(stage.Variants, write(t))
	}
	c.addStage(stage)
}

const anyLength = 1<<63 - 1

// loading returns the program that only reads an operand.
func loading(o plan.Operand) *plan.Program {
	return &plan.Program{Shape: o.Shape, Code: []plan.Instr{{Kind: plan.Load, DType: o.Buffer.DType, Buffer: o.Buffer, View: o.View}}}
}

// copyInto returns a dense copy of an operand, in the step's Compute type. The shape may be larger
// than the operand's: positions that the guards exclude are zeros.
func (c *cook) copyInto(shape []sym.Expr, from plan.Operand, guards ...plan.Guard) plan.Operand {
	return c.copyAs(c.step.Compute, shape, from, guards...)
}

func (c *cook) copyAs(dtype tensor.DType, shape []sym.Expr, from plan.Operand, guards ...plan.Guard) plan.Operand {
	p := loading(from)
	p.Shape, p.Code[0].Guards = shape, guards
	if from.Buffer.DType != dtype {
		p.Code = append(p.Code, plan.Instr{Op: ir.Cast, DType: dtype, Args: []int{0}})
	}
	return plan.Whole(c.derive(from, dtype, sym.Product(shape), func(to *plan.Buffer) *Kernel {
		return kernelOf(false, mapping(p, plan.Whole(to, shape)))
	}), shape)
}

// within returns the guard that admits the first limit positions along an axis.
func within(rank, axis int, limit sym.Expr) plan.Guard {
	return plan.Guard{View: plan.View{Strides: ir.WithSize(make([]sym.Expr, rank), axis, sym.One)}, Limit: limit}
}
