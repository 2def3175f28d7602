// Package inspect describes what the compiler makes of a model: as text, as JSON, and as an HTML
// page that also draws the graph after each pass.
package inspect

import (
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Report is the description, and its JSON form.
type Report struct {
	File string `json:"file"`
	// Unsupported lists the operators that kept the model from being traced. If there are any, the rest is empty.
	Unsupported []string     `json:"unsupported,omitempty"`
	Device      string       `json:"device,omitempty"`
	Target      string       `json:"target,omitempty"`
	Notes       []string     `json:"notes,omitempty"`
	Inputs      []Port       `json:"inputs,omitempty"`
	Outputs     []Port       `json:"outputs,omitempty"`
	State       []Port       `json:"state,omitempty"`
	Changed     []string     `json:"changed_inputs,omitempty"`
	Dims        []Dim        `json:"dims,omitempty"`
	Constraints []Constraint `json:"constraints,omitempty"`
	Partitions  []Partition  `json:"partitions,omitempty"`
	Fallbacks   []Fallback   `json:"fallbacks,omitempty"`
	SpelledOut  []Fallback   `json:"spelled_out,omitempty"`
	Steps       []Step       `json:"steps,omitempty"`
	Memory      *Memory      `json:"memory,omitempty"`
	Profile     *Profile     `json:"profile,omitempty"`
}

// A Port is an input or an output.
type Port struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Shape []string     `json:"shape"`
}

// A Dim is a symbolic size.
type Dim struct {
	Name     string `json:"name"`
	Min      int64  `json:"min"`
	Max      *int64 `json:"max"` // nil if the range has no end
	FromData bool   `json:"from_data"`
}

// A Constraint is a demand on sizes that each call is held to.
type Constraint struct {
	Condition string `json:"condition"`
	Origin    string `json:"origin"`
	Reason    string `json:"reason"`
}

// A Partition is a stretch of work on one device.
type Partition struct {
	Device target.Device `json:"device"`
	Steps  int           `json:"steps"`
	// Receives and Returns hold the types of what is copied for a stretch that falls back.
	Receives []string `json:"receives,omitempty"`
	Returns  []string `json:"returns,omitempty"`
}

// A Fallback is an op that misses its device's kernels.
type Fallback struct {
	Op     string `json:"op"`
	Origin string `json:"origin"`
	Reason string `json:"reason"`
}

// A Step is one kernel.
type Step struct {
	Kind   string   `json:"kind"`
	Result string   `json:"result"`
	Tactic string   `json:"tactic,omitempty"`
	Fused  []string `json:"fused,omitempty"`
	Origin string   `json:"origin"`
	OnHost bool     `json:"on_host,omitempty"`
}

// Memory is what one call needs at the largest shapes. Only the weights are known where a range has no end.
type Memory struct {
	Weights int64   `json:"weight_bytes"`
	Arena   int64   `json:"arena_bytes"`
	Live    int64   `json:"live_bytes"`
	Bounded bool    `json:"bounded"`
	Blocks  []Block `json:"blocks,omitempty"`
	// Partial says that the host acts during a call, and the figures are for the steps before it first does.
	Partial bool `json:"partial"`
}

// A Block is the place of one temporary in the arena, from one step to another.
type Block struct {
	Offset  int64 `json:"offset"`
	Bytes   int64 `json:"bytes"`
	First   int   `json:"first_step"`
	Last    int   `json:"last_step"`
	Scratch bool  `json:"scratch,omitempty"`
}

// A Profile is the time of each step that ran, at some shapes.
type Profile struct {
	Shapes string     `json:"shapes"`
	Steps  []StepTime `json:"steps"`
}

// A StepTime is how long a step took, beside the least that it must move and compute.
type StepTime struct {
	Step
	Microseconds float64 `json:"time_us"`
	Bytes        int64   `json:"bytes"`
	Operations   int64   `json:"operations"`
}

// Describe reports on what was made of a file.
func Describe(file string, o *builder.Outline) *Report {
	p := o.Program
	r := &Report{File: file, Device: o.Device, Target: o.Target.String(), Notes: o.Notes, Dims: dimsOf(p),
		Inputs: portsOf(p.InputNames(), p.Inputs()), Outputs: portsOf(p.Outputs, p.Results()), Memory: memoryOf(o)}
	for _, input := range p.Updates {
		if n := p.Graph.Inputs[input]; input < len(p.Inputs()) {
			r.Changed = append(r.Changed, n.Name)
		} else {
			r.State = append(r.State, portsOf([]string{n.Name}, []*ir.Node{n})...)
		}
	}
	seen := map[string]bool{}
	for _, c := range p.Graph.Checks {
		if condition := c.String(); !seen[condition] {
			seen[condition], r.Constraints = true, append(r.Constraints, Constraint{condition, c.Origin, c.Reason})
		}
	}
	for _, f := range o.SpelledOut {
		r.SpelledOut = append(r.SpelledOut, Fallback(f))
	}
	for _, f := range o.Fallbacks {
		r.Fallbacks = append(r.Fallbacks, Fallback(f))
	}
	for _, s := range o.Steps {
		r.Steps = append(r.Steps, stepOf(s))
	}
	r.partition(o.Plan, o.Target.Device)
	return r
}

func portsOf(names []string, nodes []*ir.Node) []Port {
	ports := make([]Port, len(nodes))
	for i, n := range nodes {
		ports[i] = Port{names[i], n.DType, texts(n.Shape)}
	}
	return ports
}

func texts[T fmt.Stringer](items []T) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = item.String()
	}
	return all
}

func dimsOf(p *program.Program) (dims []Dim) {
	for _, s := range p.Symbols {
		input, _ := p.Home(s.ID)
		dim := Dim{Name: s.Name, Min: s.Min, FromData: input < 0}
		if s.Max < sym.Unbounded {
			dim.Max = &s.Max
		}
		dims = append(dims, dim)
	}
	return dims
}

func memoryOf(o *builder.Outline) *Memory {
	m := &Memory{Weights: o.Weights, Arena: o.Arena, Live: o.Live, Partial: o.Partial}
	m.Bounded = slices.ContainsFunc(o.Program.Profiles, func(p program.Profile) bool { return !slices.Contains(slices.Concat(p.Max...), sym.Unbounded) })
	for _, t := range o.Tenancies {
		m.Blocks = append(m.Blocks, Block(t))
	}
	return m
}

func stepOf(s executor.StepSummary) Step {
	return Step{Kind: s.Step.Kind(), Origin: s.Step.Origin, Tactic: s.Tactic, Result: s.Step.Result().String(), Fused: s.Step.Fused(), OnHost: s.OnHost}
}

func typesOf(operands []plan.Operand) (types []string) {
	for _, o := range operands {
		types = append(types, ir.Type{DType: o.Buffer.DType, Shape: o.Shape}.String())
	}
	return types
}

// partition lists a plan's stretches in the order in which they run. A Go function counts as a step.
func (r *Report) partition(p *plan.Plan, device target.Device) {
	add := func(steps int) {
		if last := len(r.Partitions) - 1; last >= 0 && r.Partitions[last].Device == device {
			r.Partitions[last].Steps += steps
		} else if steps > 0 {
			r.Partitions = append(r.Partitions, Partition{Device: device, Steps: steps})
		}
	}
	for _, s := range p.Segments {
		if add(len(s.Steps)); s.Then == nil {
			continue
		}
		within := device
		switch s.Then.Node.Op {
		case ir.Custom:
			add(1)
		case ir.Call:
			within = target.CPU
			r.Partitions = append(r.Partitions, Partition{Device: within, Receives: typesOf(s.Then.Inputs), Returns: typesOf(s.Then.Outputs)})
		}
		for _, body := range s.Then.Bodies {
			r.partition(body, within)
		}
	}
}
