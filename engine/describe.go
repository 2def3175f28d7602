package engine

import (
	"context"
	"slices"
	"time"

	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Port describes an input, an output or a weight.
type Port struct {
	Name  string
	DType tensor.DType
	// Shape has -1 for each axis that is dynamic.
	Shape []int
	// Dims has each size as text, such as "768" or "24*clips".
	Dims []string
	// Alias is an output's second name, if it has one, such as the key that a PyTorch model returned it under.
	Alias string
}

func portsOf(names []string, nodes []*ir.Node) []Port {
	ports := make([]Port, len(nodes))
	for i, n := range nodes {
		ports[i] = Port{Name: names[i], DType: n.DType, Shape: []int{}, Dims: []string{}}
		for _, size := range n.Shape {
			value, static := size.Const()
			if !static {
				value = -1
			}
			ports[i].Shape, ports[i].Dims = append(ports[i].Shape, int(value)), append(ports[i].Dims, size.String())
		}
	}
	return ports
}

// Inputs describes the engine's inputs, in order.
func (e *Engine) Inputs() []Port {
	p := e.core().Program()
	return portsOf(p.InputNames(), p.Inputs())
}

// Outputs describes the engine's outputs, in order.
func (e *Engine) Outputs() []Port {
	p := e.core().Program()
	ports := portsOf(p.Outputs, p.Results())
	for i := range ports {
		ports[i].Alias = p.Alias(i)
	}
	return ports
}

// OutputShapes returns the shapes that a call with these inputs would give, with -1 for a size that
// depends on their values, or else the error that the call would give for their types and shapes.
func (e *Engine) OutputShapes(inputs ...*tensor.Tensor) ([][]int, error) {
	if err := e.core().Refusal(); err != nil {
		return nil, err
	}
	return e.core().Program().OutputShapes(inputs)
}

// Weights describes the constants that [Engine.Refit] can replace. They have the names that the
// model's file, or frontend.Weight, gave them.
func (e *Engine) Weights() []Port { return portsOf(e.core().Program().Weights()) }

// Unbounded is the Max of an axis whose range has no end. It is also the largest Max that can be asked for.
const Unbounded = sym.Unbounded

// A Range is the shapes that one input may have.
type Range struct {
	Min, Opt, Max []int
}

// Profiles returns the ranges that the engine serves: for each profile, one for each input.
func (e *Engine) Profiles() [][]Range {
	var profiles [][]Range
	for _, p := range e.core().Program().Profiles {
		ranges := make([]Range, len(p.Min))
		for i := range ranges {
			ranges[i] = Range{Min: slices.Clone(p.Min[i]), Opt: slices.Clone(p.Opt[i]), Max: slices.Clone(p.Max[i])}
		}
		profiles = append(profiles, ranges)
	}
	return profiles
}

// Stats counts what an engine has done.
type Stats struct {
	// KernelsCompiled counts the GPU kernels compiled, and timings taken, because no cache had them.
	// All of that happens during the build.
	KernelsCompiled int
	// Bindings counts the times that offsets, grids and algorithms were worked out for a shape.
	Bindings int
	Runs     int
}

// Stats returns the engine's counters.
func (e *Engine) Stats() Stats {
	var s Stats
	s.KernelsCompiled, s.Bindings, s.Runs = e.core().Counts()
	return s
}

// A Report describes what a build made.
type Report struct {
	Device string
	Target target.Target // with the device that was taken
	// Settings lists the device that was asked for and every option, with where each came from.
	Settings  []Setting
	BuildTime time.Duration
	// Notes holds what a user should know, such as that the engine was rebuilt for another GPU.
	Notes []string
	Steps []Step
	// Fallbacks lists the ops that run on the CPU although the engine is on a GPU.
	Fallbacks []Fallback
	// SpelledOut lists the products, convolutions, norms and attentions that their device has no kernel
	// for. They run as elementwise ops and reductions, which is right but may be slow.
	SpelledOut []Fallback
	// TimingOnly says that the engine's ranges are made up, so that it refuses every call.
	TimingOnly bool
	// RowsMayMix is empty if each row of the outputs is proved to depend only on that row of the inputs,
	// so that batches can be joined. Otherwise it says why not.
	RowsMayMix string
	// WeightBytes is the size of the constants that steps read, and PackedBytes the memory that they
	// take on the device, in the forms that its kernels want. Engines that have the same weights share it.
	WeightBytes, PackedBytes int64
	// OriginalBytes is the size of the constants as the model gave them, which Save and Refit need.
	// They are in host memory too, unless OriginalsOnDisk says that they went to a temporary file.
	OriginalBytes   int64
	OriginalsOnDisk bool
	// ArenaBytes is the memory for intermediate tensors that one call needs at the largest shapes,
	// up to the first size that depends on data. LiveBytes is the most that is in use at once.
	// Both are 0 where a range has no end.
	ArenaBytes, LiveBytes int64
	// StateBytes is the memory that each session holds on the device.
	StateBytes int64
}

// A Setting is one part of an engine's target.
type Setting struct {
	Key   string // "device", or an option's name, such as "precision"
	Value string // empty for the default
	// Source is "default", "target", "engine file", or the name of an environment variable.
	Source string
}

// A Fallback is one op that missed its device's kernels, and why.
type Fallback struct{ Op, Origin, Reason string }

// A Step is one fused operation of an engine.
type Step struct {
	Kind   string // "MatMul", "Conv", "Attention", "Map", ...
	Origin string // the node or source line that it comes from
	Tactic string // the kernel that does it
	Result string // its type and symbolic shape
	Fused  []string
	OnHost bool // it runs on the CPU although the engine is on a GPU
}

func stepOf(s executor.StepSummary) Step {
	return Step{Kind: s.Step.Kind(), Origin: s.Step.Origin, Tactic: s.Tactic, Result: s.Step.Result().String(), Fused: s.Step.Fused(), OnHost: s.OnHost}
}

// Report describes the engine.
func (e *Engine) Report() (Report, error) {
	o, err := e.core().Outline()
	if err != nil {
		return Report{}, err
	}
	report := Report{Device: o.Device, Target: o.Target, BuildTime: o.BuildTime, Notes: o.Notes, RowsMayMix: o.RowsMayMix, TimingOnly: o.TimingOnly,
		Fallbacks: fallbacksOf(o.Fallbacks), SpelledOut: fallbacksOf(o.SpelledOut),
		WeightBytes: o.Weights, PackedBytes: o.Packed, OriginalBytes: o.Originals, OriginalsOnDisk: o.OriginalsOnDisk,
		ArenaBytes: o.Arena, LiveBytes: o.Live, StateBytes: o.Program.StateBytes()}
	for _, setting := range o.Settings {
		report.Settings = append(report.Settings, Setting(setting))
	}
	for _, step := range o.Steps {
		report.Steps = append(report.Steps, stepOf(step))
	}
	return report, nil
}

func fallbacksOf(listed []lower.Fallback) (fallbacks []Fallback) {
	for _, f := range listed {
		fallbacks = append(fallbacks, Fallback(f))
	}
	return fallbacks
}

// A StepTime is how long a step took, beside the least that it must do.
type StepTime struct {
	Step
	Time       time.Duration
	Bytes      int64 // read and written, each element once
	Operations int64 // multiplies and adds of matrix arithmetic
}

// TimeSteps runs the steps one at a time on the inputs, and returns what each took. A step in a loop
// is listed once, with the sum over its iterations.
func (e *Engine) TimeSteps(ctx context.Context, inputs ...*tensor.Tensor) ([]StepTime, error) {
	var profile executor.Profile
	outputs := make([]*tensor.Tensor, len(e.core().Program().Outputs))
	if err := e.core().Run(ctx, executor.Call{Profile: &profile}, outputs, inputs); err != nil {
		return nil, err
	}
	return stepTimes(profile, outputs)
}

// stepTimes also releases the outputs of the call that was profiled.
func stepTimes(profile executor.Profile, outputs []*tensor.Tensor) ([]StepTime, error) {
	for _, t := range outputs {
		if err := t.Close(); err != nil {
			return nil, err
		}
	}
	times := make([]StepTime, len(profile.Steps))
	for i, s := range profile.Steps {
		times[i] = StepTime{Step: stepOf(s.StepSummary), Time: time.Duration(s.Seconds * 1e9), Bytes: s.Bytes, Operations: s.Operations}
	}
	return times, nil
}
