package executor

import (
	"slices"
	"time"

	"github.com/trident-compiler/trident/internal/environment"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/store"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
)

// Program returns what the engine computes, with the types that it takes and gives.
// Its constants may lack their data, which [Engine.Contents] always has.
func (e *Engine) Program() *program.Program { return e.program }

// Target returns the engine's target, with the device that was taken.
func (e *Engine) Target() target.Target { return e.target }

// Counts returns the kernels and timings that the build had to make, the bindings made, and the runs done.
func (e *Engine) Counts() (produced, bindings, runs int) {
	e.life.RLock()
	defer e.life.RUnlock()
	return int(e.cache.produced.Load()), int(e.bindings.Load()), int(e.runs.Load())
}

// request returns all that a build depends on.
func (e *Engine) request() *store.Contents {
	return &store.Contents{Program: e.traced, Target: e.target.String(), Device: e.devices[0].Name(), Compiler: compilerVersion(), Calibration: e.calibration}
}

// A Summary describes a built engine.
type Summary struct {
	Device    string
	Settings  []environment.Setting
	BuildTime time.Duration
	Notes     []string
	Steps     []StepSummary
	// Arena is the bytes of the first arena at the largest shapes, and Live the least that it could be.
	// Both are 0 where a range has no end.
	Arena, Live     int64
	Weights         int64 // bytes of the constants that steps read
	Packed          int64 // bytes that the devices hold of them
	Originals       int64 // bytes of the traced program's constants
	OriginalsOnDisk bool
}

// A StepSummary describes one step.
type StepSummary struct {
	Step   *plan.Step
	Tactic string
	OnHost bool // although the engine is on a GPU
}

// Summary describes the engine.
func (e *Engine) Summary() (Summary, error) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.refusal != nil {
		return Summary{}, e.refusal
	}
	summary := Summary{Device: e.devices[0].Name(), Settings: e.settings, BuildTime: e.buildTime, Notes: slices.Clone(e.notes)}
	summary.Originals, summary.OriginalsOnDisk = e.originals, e.saved != nil
	for _, device := range e.devices {
		summary.Packed += device.ConstantBytes()
	}
	weights := map[*plan.Buffer]bool{}
	e.root.each(func(r *routine) {
		for _, s := range r.segments {
			for i, step := range s.Steps {
				summary.Steps = append(summary.Steps, StepSummary{step, s.executable.Tactic(i), r.device != 0})
				step.Reads(func(b *plan.Buffer) { weights[b] = b.Role == plan.Constant })
			}
		}
	})
	for b, constant := range weights {
		if constant {
			summary.Weights += b.Count.Typical() * int64(b.DType.Size())
		}
	}
	for _, profile := range e.program.Profiles {
		if !slices.Contains(slices.Concat(profile.Max...), sym.Unbounded) {
			sizes, first := e.slicing.largest(e.program.SizesAt(profile.Max)), e.root.segments[0].arena
			_, total := first.place(sizes)
			summary.Arena, summary.Live = max(summary.Arena, total), max(summary.Live, first.peak(sizes))
		}
	}
	return summary, nil
}

// A Profile gathers the time and work of each step of a run. A step in a loop is listed once.
type Profile struct {
	Steps []StepProfile
	index map[*plan.Step]int
}

// A StepProfile is the time of one step, with the least that it must move and compute.
type StepProfile struct {
	StepSummary
	Seconds           float64
	Bytes, Operations int64
}

func (p *Profile) add(s *segment, seconds []float64, sizes []int64) {
	if p.index == nil {
		p.index = map[*plan.Step]int{}
	}
	for i, taken := range seconds {
		step := s.Steps[i]
		if _, listed := p.index[step]; !listed {
			p.index[step] = len(p.Steps)
			p.Steps = append(p.Steps, StepProfile{StepSummary: StepSummary{Step: step, Tactic: s.executable.Tactic(i)}})
		}
		entry := &p.Steps[p.index[step]]
		entry.Seconds += taken
		entry.Bytes += bytesMoved(step, sizes)
		entry.Operations += operations(step).Eval(sizes)
	}
}

// bytesMoved counts each element that a step reads or writes once.
func bytesMoved(step *plan.Step, sizes []int64) (total int64) {
	count := func(o plan.Operand, size int) {
		spanned := int64(1)
		for axis, stride := range o.Strides {
			if stride != sym.Zero {
				spanned *= o.Shape[axis].Eval(sizes)
			}
		}
		total += min(spanned, o.Buffer.Count.Eval(sizes)) * int64(size)
	}
	for _, in := range step.Inputs {
		count(in, min(in.Buffer.DType.Size(), step.Compute.Size()))
	}
	for _, p := range step.Programs() {
		for _, instr := range p.Code {
			if instr.Kind == plan.Load {
				count(plan.Operand{Buffer: instr.Buffer, Shape: p.Shape, View: instr.View}, instr.DType.Size())
			}
		}
	}
	count(step.Output, step.Output.Buffer.DType.Size())
	return total
}

// operations counts the multiplies and adds of a matrix product, convolution or attention.
func operations(step *plan.Step) sym.Expr {
	twice := sym.Product(step.Shape).Mul(sym.Int(2))
	switch step.Op {
	case ir.MatMul:
		return twice.Mul(step.Inputs[0].Shape[len(step.Shape)-1])
	case ir.Conv:
		return twice.Mul(sym.Product(step.Inputs[1].Shape[1:]))
	case ir.Attention:
		k := step.Inputs[1].Shape
		return sym.Product(step.Shape[:3]).Mul(sym.Int(2)).Mul(k[2]).Mul(k[3].Add(step.Shape[3]))
	}
	return sym.Zero
}
