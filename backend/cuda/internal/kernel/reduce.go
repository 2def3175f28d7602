package kernel

import (
	"encoding/binary"
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// longestFold is the most terms that one group of threads adds. A longer reduction goes in stages,
// which both fills the GPU and keeps the error from growing with the length.
const longestFold = 2048

// A reduction is one stage of a Reduce.
type reduction struct {
	*cook
	terms   *plan.Program
	reduced int // trailing axes of the terms
	tiers   []tier
}

func (c *cook) reduce() {
	reduction{c, c.step.Prologue, c.step.Reduced, []tier{{32, 1}, {96, 8}, {anyLength, 32}}}.add()
}

func (r reduction) length() sym.Expr {
	return sym.Product(r.terms.Shape[len(r.terms.Shape)-r.reduced:])
}

func (r reduction) add() {
	length := r.length()
	long := sym.Int(longestFold).Less(length)
	r.onlyIf(sym.One.Sub(long), func() {
		r.addTiers(length.Min(sym.Int(longestFold)), r.tiers, func(t tier) *Kernel { return r.kernel(t.lanes, nil) })
	})
	r.onlyIf(long, func() {
		chunks := length.CeilDiv(sym.Int(longestFold / 2))
		shape := append(slices.Clone(r.step.Shape), chunks)
		parts := plan.Whole(r.scratch(r.terms.DType(), sym.Product(shape)), shape)
		r.cook.add(r.kernel(32, &parts))
		reduction{r.cook, loading(parts), 1, []tier{{anyLength, 32}}}.add()
	})
}

// kernel folds all of the terms and applies the epilogue, or else folds each chunk of them into parts.
func (r reduction) kernel(lanes int, parts *plan.Operand) *Kernel {
	step, p, length := r.step, r.terms, r.length()
	kept := len(p.Shape) - r.reduced
	rows, columns := rowsAndColumns(step.Shape)
	columnsFast := !slices.ContainsFunc(p.Code, func(i plan.Instr) bool {
		return i.Kind == plan.Load && i.Strides[len(p.Shape)-1] == sym.One && i.Strides[kept-1] != sym.Zero && i.Strides[kept-1] != sym.One
	})
	width, chunks := 1, sym.One
	if columnsFast {
		width = min(runWidth(columns, step.Epilogue.DType()), 32/p.DType().Size())
	}
	s := newSource("reduce", plainThreads)
	if parts == nil {
		s.epilogue(step.Epilogue, step.Output, p.DType(), width)
	} else {
		chunks = parts.Shape[len(parts.Shape)-1]
		s.defineAll("V", width, "PARTS", *parts, "CHUNK", longestFold/2)
	}
	s.prologue(p, r.reduced, width)
	s.defineFold(step.Combine, p.DType())
	s.defineAll("T", p.DType(), "ROWS", rows, "COLUMNS", columns, "LENGTH", length, "CHUNKS", chunks, "LANES", lanes, "COLUMNS_FAST", columnsFast && columns != sym.One)
	s.define("UNROLL_TERMS", map[bool]string{true: "UNROLL", false: `_Pragma("unroll 8")`}[length.UpperBound() <= 64 && length.IsConst()])
	return s.finish(blocksFor(rows.Mul(columns).Mul(chunks), plainThreads/lanes*width), "reduce.cu")
}

func (s *source) defineFold(combine ir.Op, dtype tensor.DType) {
	s.define("COMBINE", "op_"+combine.String())
	s.printf("#define IDENTITY %#xull\n", binary.LittleEndian.Uint64(append(slices.Clone(ir.Identity(combine, dtype).Bytes()), make([]byte, 8)...)))
}

// rows is the tactic for Norm and Softmax.
func (c *cook) rows() {
	const width, held = 4, 8
	step := c.step
	rows, columns := rowsAndColumns(step.Shape)
	c.addTiers(columns, []tier{{32, 4}, {128, 8}, {32 * width * held, 32}, {256 * width * held, 256}, {anyLength, 1024}}, func(t tier) *Kernel {
		s := newSource("rows", max(t.lanes, 128))
		if step.Sequel != nil {
			s.sequel, s.sequelOutput = step.Sequel, step.MoreOutputs[0]
		}
		s.epilogue(step.Epilogue, step.Output, tensor.Float32, width)
		s.prologue(step.Prologue, 0, width)
		chunks := int64(0)
		if t.limit != anyLength {
			chunks = max(ceilDiv(min(t.limit, columns.UpperBound()), int64(t.lanes*width)), 1)
		}
		s.defineAll("ROWS", rows, "COLUMNS", columns, "LANES", t.lanes, "HELD", chunks, "WHOLE_CHUNKS", columns.MultipleOf(width),
			"SOFTMAX", step.Op == ir.Softmax, "CENTERED", step.Centered, "EPSILON", float32(step.Scalar))
		return s.finish(blocksFor(rows, s.Threads/t.lanes), "rows.cu")
	})
}
