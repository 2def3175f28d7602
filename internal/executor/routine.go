package executor

import (
	"context"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// A routine is a plan with its compiled segments.
type routine struct {
	*plan.Plan
	device   int // in Runtime.devices
	segments []*segment
	blocks   []int // by buffer ID: the block that holds it, or -1 for a constant
	arenas   int   // the block of the first segment's arena; the others follow it
}

type segment struct {
	*plan.Segment
	executable  backend.Executable
	scratch     []sym.Expr // bytes, by step; 0 before it is compiled
	tactics     []string   // by step; empty before it is compiled
	bodies      []*routine
	arena       *arena
	symbols     []int // those that its layout depends on
	writesInput bool  // of its routine, which is how state changes
}

func newRoutine(p *plan.Plan, device int, byDevice *[2][]*segment) *routine {
	r := &routine{Plan: p, device: device}
	for _, planned := range p.Segments {
		s := &segment{Segment: planned, scratch: make([]sym.Expr, len(planned.Steps)), tactics: make([]string, len(planned.Steps))}
		s.writesInput = writesInput(p, planned)
		r.segments, byDevice[device] = append(r.segments, s), append(byDevice[device], s)
		if planned.Then == nil {
			continue
		}
		for _, body := range planned.Then.Bodies {
			bodyDevice := device
			if planned.Then.Node.Op == ir.Call {
				bodyDevice = 1
			}
			s.bodies = append(s.bodies, newRoutine(body, bodyDevice, byDevice))
		}
	}
	return r
}

// each visits r and the routines within it.
func (r *routine) each(visit func(*routine)) {
	visit(r)
	for _, s := range r.segments {
		for _, body := range s.bodies {
			body.each(visit)
		}
	}
}

func symbolIDs(exprs []sym.Expr) []int {
	var ids []int
	for _, s := range sym.Symbols(exprs...) {
		ids = append(ids, s.ID)
	}
	return ids
}

func compile(ctx context.Context, device backend.Device, segments []*segment, cache backend.Cache) error {
	runs := make([][]*plan.Step, len(segments))
	for i, s := range segments {
		runs[i] = s.Steps
	}
	executables, err := device.Compile(ctx, runs, cache)
	for i, executable := range executables {
		s := segments[i]
		s.executable = executable
		for step := range s.Steps {
			s.scratch[step], s.tactics[step] = executable.Scratch(step), executable.Tactic(step)
		}
	}
	return err
}
