package builder

import (
	"context"
	"slices"
	"time"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
)

// A Report is what a build has to say about itself.
type Report struct {
	BuildTime time.Duration
	Notes     []string
	Detours
	RowsMayMix string // why, or "" if each row of the outputs depends only on that row of the inputs
	TimingOnly bool   // its ranges are made up
	Originals  int64  // bytes of the traced program's constants
}

// An Outline is all that a build decides, for reports and for tools that show it.
type Outline struct {
	Settled
	Report
	executor.Summary
	Device          string
	Program         *program.Program
	OriginalsOnDisk bool
}

// Outline describes the engine.
func (e *Engine) Outline() (*Outline, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.refusal != nil {
		return nil, e.refusal
	}
	o := &Outline{e.Settled, e.report, e.runtime.Summary(), e.device.Name(), e.program, e.saved != nil}
	o.Notes = slices.Clone(o.Notes)
	return o, nil
}

// Draft outlines what Build would make, for a device that need not be present. It compiles nothing,
// so the steps have no tactics and no scratch space.
func Draft(ctx context.Context, p *program.Program, t target.Target, options Options) (_ *Outline, err error) {
	defer executor.Contain(&err)
	o := &Outline{Report: Report{Originals: constantBytes(p)}}
	if o.Settled, err = options.settle(t); err != nil {
		return nil, err
	}
	if asked := o.Target.Device; asked != target.CPU && asked != target.CUDA {
		o.Target.Device = target.CUDA
		if _, _, err := cuda.GPU(o.Target.GPU).Memory(); err != nil {
			o.Target.Device = target.CPU
			o.Notes = []string{WhyNoGPU(err) + ", so this is the plan for the CPU; the target cuda plans for a GPU without one"}
		}
	}
	o.Program, o.Device = storedFor(p, o.Target), string(o.Target.Device)
	var lowered *plan.Plan
	if lowered, o.Detours, err = Lower(ctx, o.Program, o.Target, nil, options.Observe); err != nil {
		return nil, err
	}
	o.Summary = executor.Summarise(o.Program, lowered)
	return o, nil
}
