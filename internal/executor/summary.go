package executor

import (
	"slices"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
)

// A Summary describes a plan's steps and memory.
type Summary struct {
	Plan  *plan.Plan
	Steps []StepSummary
	// Arena is the bytes of the first arena at the largest shapes, and Live the least that it could be.
	// Both are 0 where a range has no end.
	Arena, Live int64
	Partial     bool      // other arenas follow, after the host has acted
	Tenancies   []Tenancy // the layout of that arena
	Weights     int64     // bytes of the constants that steps read
	Packed      int64     // bytes that the devices hold of them
}

// A StepSummary describes one step.
type StepSummary struct {
	Step   *plan.Step
	Tactic string
	OnHost bool // although the plan is for a GPU
}

// A Tenancy is the place of one temporary in an arena, from one step to another.
type Tenancy struct {
	Offset, Bytes int64
	First, Last   int
	Scratch       bool // it is a step's own, and not its result
}

// Summary describes what the runtime runs.
func (r *Runtime) Summary() Summary {
	summary := r.summary()
	for _, device := range r.devices {
		summary.Packed += device.ConstantBytes()
	}
	return summary
}

// Summarise describes a plan that has not been compiled, so its steps have no tactics and no scratch space.
func Summarise(p *program.Program, lowered *plan.Plan) Summary {
	a := arrangement{program: p, root: newRoutine(lowered, 0, new([2][]*segment))}
	a.root.each(planArenas)
	return a.summary()
}

func (a *arrangement) summary() Summary {
	summary, counted := Summary{Plan: a.root.Plan, Partial: a.root.first().Then != nil}, map[*plan.Buffer]bool{}
	a.root.each(func(r *routine) {
		for _, s := range r.segments {
			for i, step := range s.Steps {
				summary.Steps = append(summary.Steps, StepSummary{step, s.tactics[i], r.device != 0})
				step.Reads(func(b *plan.Buffer) {
					if b.Role == plan.Constant && !counted[b] {
						counted[b], summary.Weights = true, summary.Weights+b.Count.Typical()*int64(b.DType.Size())
					}
				})
			}
		}
	})
	for _, profile := range a.program.Profiles {
		if slices.Contains(slices.Concat(profile.Max...), sym.Unbounded) {
			continue
		}
		sizes, first := a.presumed(a.slicing.largest(a.program.SizesAt(profile.Max))), a.root.first().arena
		p := first.place(sizes)
		if summary.Live = max(summary.Live, first.peak(p.bytes)); p.total > summary.Arena {
			summary.Arena, summary.Tenancies = p.total, nil
			for i, t := range first.tenants {
				summary.Tenancies = append(summary.Tenancies, Tenancy{p.offsets[i], p.bytes[i], t.first, t.last, t.buffer == nil})
			}
		}
	}
	return summary
}
