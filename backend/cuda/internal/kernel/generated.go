package kernel

import (
	"encoding/binary"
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

func (c *cook) elementwise() { c.add(mapKernel(c.step.Epilogue, c.step.Output, c.apart)) }

func mapKernel(p *plan.Program, output plan.Operand, apart bool) *Kernel {
	rows, columns := rowsAndColumns(p.Shape)
	s, width := newSource("map", plainThreads), runWidth(columns, p.DType())
	if n, static := columns.Const(); static && n > 0 && n < 8 {
		width = 1 << bits.Len64(uint64(n-1)) // a thread takes a whole short row, such as a pixel
	}
	s.Apart = apart
	s.define("APART", apart)
	s.epilogue(p, output, p.DType(), width)
	s.define("ROWS", rows)
	s.define("COLUMNS", columns)
	s.define("ONE_ROW", rows == sym.One)
	return s.finish(blocksFor(rows.Mul(columns.CeilDiv(sym.Int(width))), plainThreads), "map.cu")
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
	c.Stages = append(c.Stages, stage)
}

const anyLength = 1<<63 - 1

func bitsOf(scalar *tensor.Tensor) uint64 {
	return binary.LittleEndian.Uint64(append(slices.Clone(scalar.Bytes()), make([]byte, 8)...))
}

func (c *cook) reduce() {
	step, p := c.step, c.step.Prologue
	kept := len(p.Shape) - step.Reduced
	length := sym.Product(p.Shape[kept:])
	rows, columns := rowsAndColumns(step.Shape)
	columnsFast := !slices.ContainsFunc(p.Code, func(i plan.Instr) bool {
		return i.Kind == plan.Load && i.Strides[len(p.Shape)-1] == sym.One && i.Strides[kept-1] != sym.Zero && i.Strides[kept-1] != sym.One
	})
	width := 1
	if columnsFast {
		width = min(runWidth(columns, step.Epilogue.DType()), 32/p.DType().Size())
	}
	c.addTiers(length, []tier{{64, 1}, {512, 8}, {8192, 32}, {anyLength, plainThreads}}, func(t tier) *Kernel {
		s := newSource("reduce", plainThreads)
		s.epilogue(step.Epilogue, step.Output, p.DType(), width)
		s.prologue(p, step.Reduced, width)
		s.define("T", p.DType())
		s.define("ROWS", rows)
		s.define("COLUMNS", columns)
		s.define("LENGTH", length)
		s.define("LANES", t.lanes)
		s.define("COLUMNS_FAST", columnsFast && columns != sym.One)
		s.define("COMBINE", "op_"+step.Combine.String())
		s.printf("#define IDENTITY %#xull\n", bitsOf(ir.Identity(step.Combine, p.DType())))
		s.define("UNROLL_TERMS", map[bool]string{true: "UNROLL", false: `_Pragma("unroll 4")`}[length.UpperBound() <= 64 && length.IsConst()])
		return s.finish(blocksFor(rows.Mul(columns), plainThreads/t.lanes*width), "reduce.cu")
	})
}

func (c *cook) rows() {
	const width, held = 4, 8
	step := c.step
	rows, columns := rowsAndColumns(step.Shape)
	c.addTiers(columns, []tier{{32 * width * held, 32}, {256 * width * held, 256}, {anyLength, 1024}}, func(t tier) *Kernel {
		s := newSource("rows", max(t.lanes, 128))
		s.epilogue(step.Epilogue, step.Output, tensor.Float32, width)
		s.prologue(step.Prologue, 0, width)
		chunks := int64(0)
		if t.limit != anyLength {
			chunks = max(ceilDiv(min(t.limit, columns.UpperBound()), int64(t.lanes*width)), 1)
		}
		s.define("ROWS", rows)
		s.define("COLUMNS", columns)
		s.define("LANES", t.lanes)
		s.define("HELD", chunks)
		s.define("WHOLE_CHUNKS", columns.MultipleOf(width))
		s.define("SOFTMAX", step.Op == ir.Softmax)
		s.define("CENTERED", step.Centered)
		s.define("EPSILON", float32(step.Scalar))
		return s.finish(blocksFor(rows, s.Threads/t.lanes), "rows.cu")
	})
}

func (c *cook) scan() {
	step, s := c.step, newSource("scan", plainThreads)
	wide := step.Compute
	if wide.IsFloat() {
		wide = tensor.Float64
	}
	s.define("T", step.Compute)
	s.define("Wide", wide)
	s.define("INPUT", step.Inputs[0])
	s.define("OUTPUT", step.Output)
	s.define("COLUMNS", step.Shape[1])
	s.define("COMBINE", "op_"+step.Combine.String())
	s.define("IDENTITY", step.Combine == ir.Mul)
	c.add(s.finish(blocksFor(step.Shape[0], 1), "scan.cu"))
}

func (c *cook) scatter() {
	c.InPlace = true
	step := c.step
	index := step.Inputs[0]
	outer, count, inner := index.Shape[0], index.Shape[1], index.Shape[2]
	start := func() *source {
		s := newSource("scatter", plainThreads)
		s.define("INDEX", index)
		s.define("UPDATES", step.Inputs[1])
		s.define("OUTPUT", step.Output)
		s.define("OUTER", outer)
		s.define("COUNT", count)
		s.define("INNER", inner)
		s.define("LENGTH", step.Shape[1])
		return s
	}
	hasTargets := step.Shape[1].Min(sym.One)
	if step.Combine != ir.Invalid {
		s := start()
		s.define("COMBINE", "op_"+step.Combine.String())
		c.add(s.finish(blocksFor(outer.Mul(inner).Mul(hasTargets), plainThreads), "scatter.cu"))
		return
	}
	claims := c.scratch(tensor.Uint64, sym.Product(step.Shape))
	for phase := range 3 {
		s := start()
		s.define("CLAIMS", plan.Operand{Buffer: claims})
		s.general = true // the three phases share their source
		s.define("PHASE", s.argument(sym.Int(phase)))
		c.add(s.finish(blocksFor(sym.Product(index.Shape).Mul(hasTargets), plainThreads), "scatter.cu"))
	}
}

// copyInto returns a dense copy of an operand, in the step's Compute type. The shape may be larger
// than the operand's: positions that the guards exclude are zeros.
func (c *cook) copyInto(shape []sym.Expr, from plan.Operand, guards ...plan.Guard) plan.Operand {
	p := &plan.Program{Shape: shape, Code: []plan.Instr{{Kind: plan.Load, DType: from.Buffer.DType, Buffer: from.Buffer, View: from.View, Guards: guards}}}
	if from.Buffer.DType != c.step.Compute {
		p.Code = append(p.Code, plan.Instr{Op: ir.Cast, DType: c.step.Compute, Args: []int{0}})
	}
	return plan.Whole(c.derive(from, c.step.Compute, sym.Product(shape), func(to *plan.Buffer) *Kernel {
		return mapKernel(p, plan.Whole(to, shape), false)
	}), shape)
}

// within returns the guard that admits the first limit positions along an axis.
func within(rank, axis int, limit sym.Expr) plan.Guard {
	return plan.Guard{View: plan.View{Strides: ir.WithSize(make([]sym.Expr, rank), axis, sym.One)}, Limit: limit}
}
