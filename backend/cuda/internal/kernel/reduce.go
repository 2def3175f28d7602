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

const (
	longestAlone = 32 // the most terms that one thread folds
	farApart     = 8  // elements between threads, beyond which a warp's loads take too many lines of the cache
)

// A reduction is one stage of a Reduce.
type reduction struct {
	*cook
	terms   *plan.Program
	reduced int // trailing axes of the terms
	tiers   []tier
}

func (c *cook) reduce() {
	reduction{c, c.step.Prologue, c.step.Reduced, []tier{{longestAlone, 1}, {96, 8}, {anyLength, 32}}}.add()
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
	apart := int64(0) // from one result's terms to the next's, where its own are neighbours
	for _, i := range p.Code {
		if i.Kind == plan.Load && i.Strides[len(p.Shape)-1] == sym.One && i.Strides[kept-1] != sym.Zero && i.Strides[kept-1] != sym.One {
			apart = max(apart, i.Strides[kept-1].Typical(), -i.Strides[kept-1].Typical(), 2)
		}
	}
	columnsFast, width, chunks := apart == 0, 1, sym.One
	if columnsFast {
		width = min(runWidth(columns, step.Epilogue.DType()), 32/p.DType().Size())
	}
	s := newSource("reduce", plainThreads)
	if lanes == 1 && apart > farApart && length.UpperBound() > farApart {
		s = newSource("reduce", plainThreads/2) // so that any type fits in shared memory
		s.define("PITCH", min(length.UpperBound(), longestAlone)|1)
	}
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
	return s.finish(blocksFor(rows.Mul(columns).Mul(chunks), s.Threads/lanes*width), "reduce.cu")
}

func (s *source) defineFold(combine ir.Op, dtype tensor.DType) {
	s.define("COMBINE", "op_"+combine.String())
	s.printf("#define IDENTITY %#xull\n", binary.LittleEndian.Uint64(append(slices.Clone(ir.Identity(combine, dtype).Bytes()), make([]byte, 8)...)))
}
