// Package step runs each kind of step of a plan: it cuts the work into tasks that suit the caches,
// and hands their innermost loops to package kernel.
//
// How the work is cut may depend on the number of threads. The order in which any one result is
// summed never does.
package step

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/program"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A Compiled step is immutable.
type Compiled struct {
	Tactic  string
	Scratch sym.Expr // bytes
	// Buffers holds those that must be in the Machine's memory while the step runs.
	Buffers []*plan.Buffer
	// Symbols are the sizes that Bind reads.
	Symbols []sym.Symbol

	source             plan.Step
	bind               func(c *Compiled, sizes []int64) Bound
	kernels            *kernel.Set
	prologue, epilogue *program.Code
	format             kernel.Format    // of a product
	packed             [4][]float32     // by input: the weights that are constant
	spills             [][]kernel.Spill // by matrix and panel
}

// A Bound step has concrete sizes. One Machine runs it at a time.
type Bound interface {
	run(m *Machine)
}

// A Compiler compiles the steps of one engine, which share their packed weights.
type Compiler struct {
	kernels *kernel.Set
	machine *Machine
	packed  map[packKey]packedConstant
}

// NewCompiler returns a compiler that packs weights on the given number of threads.
func NewCompiler(kernels *kernel.Set, threads int) *Compiler {
	return &Compiler{kernels, &Machine{Threads: threads}, map[packKey]packedConstant{}}
}

// PackedBytes returns the memory of the weights that have been packed.
func (c *Compiler) PackedBytes() (total int64) {
	for _, weights := range c.packed {
		total += 4 * int64(len(weights.words))
		for _, spills := range weights.spills {
			total += int64(len(spills)) * int64(unsafe.Sizeof(kernel.Spill{}))
		}
	}
	return total
}

// Compile prepares a step.
func (c *Compiler) Compile(s *plan.Step) (*Compiled, error) {
	tactic, err := tactics.For(s)
	if err != nil {
		return nil, err
	}
	k := tactic.Write
	out := &Compiled{Tactic: tactic.Name, Symbols: sym.Symbols(s.Exprs()...), bind: k.bind, source: *s, kernels: c.kernels}
	if s.Prologue != nil {
		out.prologue = program.Compile(s.Prologue, c.kernels)
	}
	if s.Epilogue != nil {
		out.epilogue = program.Compile(s.Epilogue, c.kernels)
	}
	if s.Op == ir.MatMul || s.Op == ir.Conv {
		out.format = formatOf(s, c.kernels)
	}
	if k.weights != nil {
		for _, spec := range k.weights(out) {
			if err := c.prepareWeights(out, spec); err != nil {
				return nil, fmt.Errorf("%s: %w", s.Origin, err)
			}
		}
	}
	out.Tactic += "/" + c.kernels.Name
	out.Buffers = []*plan.Buffer{s.Output.Buffer}
	out.source.Reads(func(b *plan.Buffer) {
		if b != nil && !slices.Contains(out.Buffers, b) {
			out.Buffers = append(out.Buffers, b)
		}
	})
	return out, nil
}

// Bind fixes the sizes of a step. It returns nil if the step then has no results.
func (c *Compiled) Bind(sizes []int64) Bound {
	if slices.Contains(sym.EvalAll(c.source.Output.Shape, sizes), 0) {
		return nil
	}
	return c.bind(c, sizes)
}

// bindEpilogue returns the epilogue as a matrix.
func (c *Compiled) bindEpilogue(sizes []int64) *program.Loop {
	return c.epilogue.Bind(sizes, &c.source.Output).MergeRows()
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
func roundUp(a, b int) int { return ceilDiv(a, b) * b }

// evenly returns the multiple of unit that cuts total into the fewest pieces of about most or less.
func evenly(total, most, unit int) int {
	return roundUp(ceilDiv(total, ceilDiv(total, max(most, 1))), unit)
}
