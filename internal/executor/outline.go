package executor

import (
	"cmp"
	"context"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/environment"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
)

// An Outline is all that a build decides, for tools that show it.
type Outline struct {
	Summary
	Program   *program.Program
	Target    target.Target
	Plan      *plan.Plan
	Fallbacks []lower.Fallback
	// Tenancies is the layout of the arena that Summary.Arena measures.
	Tenancies []Tenancy
}

// A Tenancy is the place of one temporary in an arena, from one step to another.
type Tenancy struct {
	Offset, Bytes int64
	First, Last   int
	Scratch       bool // it is a step's own, and not its result
}

// Outline describes the engine.
func (e *Engine) Outline() (*Outline, error) {
	summary, err := e.Summary()
	e.life.RLock()
	defer e.life.RUnlock()
	if err = cmp.Or(err, e.refusal); err != nil {
		return nil, err
	}
	o := &Outline{Summary: summary, Program: e.program, Target: e.target, Plan: e.root.Plan, Fallbacks: e.fallbacks}
	for _, profile := range e.program.Profiles {
		if slices.Contains(slices.Concat(profile.Max...), sym.Unbounded) {
			continue
		}
		sizes, first := e.slicing.largest(e.program.SizesAt(profile.Max)), e.root.segments[0].arena
		if offsets, total := first.place(sizes); total == summary.Arena {
			for i, t := range first.tenants {
				o.Tenancies = append(o.Tenancies, Tenancy{offsets[i], t.size(sizes), t.first, t.last, t.buffer == nil})
			}
			break
		}
	}
	return o, nil
}

// Draft outlines what Build would make, on a device that need not be present. It compiles nothing,
// so the steps have no tactics and no scratch space.
func Draft(ctx context.Context, p *program.Program, t target.Target, options Options) (_ *Outline, err error) {
	defer contain(&err)
	e := &Engine{resources: &resources{}, originals: constantBytes(p)}
	if e.target, e.settings, err = environment.Override(t, cmp.Or(options.Source, environment.FromTarget)); err != nil {
		return nil, err
	}
	if asked := e.target.Device; asked != target.CPU && asked != target.CUDA {
		e.target.Device = target.CUDA
		if _, _, err := cuda.GPU(e.target.GPU).Memory(); err != nil {
			e.target.Device = target.CPU
			e.notef("no usable GPU was found, so this is the plan for the CPU; the target cuda plans for a GPU without one")
		}
	}
	e.program, e.devices = p.WithIO(DTypeOf(e.target.IO)), []backend.Device{unopened{name: string(e.target.Device)}}
	var lowered *plan.Plan
	if lowered, e.fallbacks, err = Lower(ctx, e.program, e.target, nil, options.Observe); err != nil {
		return nil, err
	}
	e.root = newRoutine(lowered, 0, new([2][]*segment))
	e.root.each(func(r *routine) {
		for _, s := range r.segments {
			s.executable = uncompiled{}
		}
		planArenas(r)
	})
	return e.Outline()
}

// unopened and uncompiled answer what an Outline asks. The engine that holds them never leaves Draft.
type (
	unopened struct {
		backend.Device
		name string
	}
	uncompiled struct{ backend.Executable }
)

func (d unopened) Name() string         { return d.name }
func (unopened) ConstantBytes() int64   { return 0 }
func (uncompiled) Scratch(int) sym.Expr { return sym.Zero }
func (uncompiled) Tactic(int) string    { return "" }
