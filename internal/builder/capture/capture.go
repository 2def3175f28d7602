// Package capture traces a model over the ranges that an entry point asks for. It is the one place
// where a request meets what the model declares and what tracing finds.
package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/internal/trace"
	"github.com/trident-compiler/trident/tensor"
)

// A Mode says how firmly a request states the size of an axis.
type Mode int

// The modes, weakest first. Where axes share a name, the strongest holds for all.
const (
	Unstated Mode = iota
	Seen          // static at Opt, unless the model brings a range of its own
	Auto          // as much of Min..Max as the model allows, which may be one size
	Dynamic       // as much of Min..Max as the model allows, which must be more than one size
	Ranged        // all of Min..Max
)

// An Axis is a request for one axis.
type Axis struct {
	Mode          Mode
	Min, Opt, Max int
	// Name, if not empty, makes the axis Scale*Name + Offset.
	Name          string
	Scale, Offset int
}

// An Input is a request for one input. The zero Input leaves all to the model.
type Input struct {
	DType tensor.DType
	Axes  []Axis // nil if the rank is not stated
	// Example lets the trace depend on the input's values.
	Example *tensor.Tensor
}

// Like returns the request for exactly t's type and shape.
func Like(t *tensor.Tensor) Input {
	in := Input{DType: t.DType(), Axes: make([]Axis, t.Rank())}
	for axis, size := range t.Shape() {
		in.Axes[axis] = Axis{Mode: Seen, Opt: size}
	}
	return in
}

// Complete fills in those of an input's min, opt and max shapes that are nil, as trtexec does, and
// checks that they are in order.
func Complete(input string, lo, opt, hi []int) (_, _, _ []int, err error) {
	first := func(shapes ...[]int) []int {
		return shapes[max(slices.IndexFunc(shapes, func(shape []int) bool { return shape != nil }), 0)]
	}
	lo, opt, hi = first(lo, opt, hi), first(opt, hi, lo), first(hi, opt, lo)
	if len(lo) != len(opt) || len(hi) != len(opt) {
		return nil, nil, nil, &diag.ShapeError{Kind: diag.BadRequest, Input: input, Axis: -1,
			Problem: fmt.Sprintf("input %q has min %v, opt %v and max %v, which differ in rank", input, lo, opt, hi)}
	}
	for axis := range opt {
		if err := checkOrder(input, axis, Axis{Min: lo[axis], Opt: opt[axis], Max: hi[axis]}); err != nil {
			return nil, nil, nil, err
		}
	}
	return lo, opt, hi, nil
}

func checkOrder(input string, axis int, a Axis) error {
	if 0 <= a.Min && a.Min <= a.Opt && a.Opt <= a.Max && a.Max <= sym.Unbounded {
		return nil
	}
	return &diag.ShapeError{Kind: diag.BadRequest, Input: input, Axis: axis, Fix: "give sizes with 0 <= min <= opt <= max",
		Problem: fmt.Sprintf("input %q axis %d has min %d, opt %d and max %d", input, axis, a.Min, a.Opt, a.Max)}
}

// A Request is what an entry point knows of a model's inputs.
type Request struct {
	Profiles [][]Input // each has one entry for each input
	// IO is the type that stands for float32 in the request, if there is one.
	IO tensor.DType
	// AllowUnbounded accepts a model's own range that has no end.
	AllowUnbounded bool
	// Spell writes, as the entry point's user would, the request that keeps to the limits.
	Spell func(limits []diag.Limit) (lines []string)
}

// Open returns a model as a module, with its signature.
func Open(model frontend.Model) (module frontend.Module, signature frontend.Signature, err error) {
	defer trace.Catch(&err)
	if module, err = frontend.AsModule(model); err != nil {
		return nil, signature, err
	}
	signature = module.Signature()
	names := Names(signature)
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) != len(names) {
		err = &diag.ModelError{Problem: "two inputs have the same name among " + program.Quoted(names)}
	}
	return module, signature, err
}

// Names returns the names of a signature's inputs.
func Names(signature frontend.Signature) []string {
	names := make([]string, len(signature.Inputs))
	for i, in := range signature.Inputs {
		names[i] = in.Name
	}
	return names
}

// Position returns the position of the input that has a name.
func Position(names []string, name string) (int, error) {
	if i := slices.Index(names, name); i >= 0 {
		return i, nil
	}
	return 0, &diag.ShapeError{Kind: diag.BadRequest, Input: name, Axis: -1,
		Problem: fmt.Sprintf("the model has no input %q", name), Fix: "use one of its inputs: " + program.Quoted(names)}
}

// Program traces a module. Where a range may shrink to fit the model, it traces again with the
// tighter bounds, which simplify more.
func Program(ctx context.Context, module frontend.Module, request Request) (p *program.Program, err error) {
	defer nameFreshSizes(&err)
	defer trace.Catch(&err)
	signature := module.Signature()
	shapes, profiles, err := resolveProfiles(signature, request)
	if err != nil {
		return nil, inTermsOf(module, err)
	}
	for narrowed := true; narrowed; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		p = traceOnce(ctx, module, signature, shapes)
		if p.Profiles = profiles; profiles == nil {
			p.Profiles = []program.Profile{shapes.profile()}
		}
		if narrowed, err = fitRanges(p, shapes, request); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// An adviser is a module that knows how an axis is made dynamic in the source that it came from.
type adviser interface {
	StaticAxisFix(input string, axis int) string
}

func inTermsOf(module frontend.Module, err error) error {
	if e, ok := errors.AsType[*diag.ShapeError](err); ok && e.Kind == diag.StaticAxis {
		if a, advises := module.(adviser); advises {
			e.Fix = a.StaticAxisFix(e.Input, e.Axis)
		}
	}
	return err
}

func traceOnce(ctx context.Context, module frontend.Module, signature frontend.Signature, shapes *inputShapes) *program.Program {
	p := &program.Program{Symbols: shapes.number(), Fixed: map[int]*tensor.Tensor{}, Aliases: slices.Clone(signature.Aliases)}
	values, inputs := make([]frontend.Value, len(shapes.inputs)), make([]*ir.Node, len(shapes.inputs))
	for i, in := range shapes.inputs {
		value := trace.NewInput(in.name, in.irType(), in.example)
		trace.StopWith(ctx, value)
		values[i], inputs[i] = frontend.Value(value), value.Node()
	}
	var outputs []*ir.Node
	for i, v := range module.Trace(slices.Clone(values)) {
		name := fmt.Sprintf("output_%d", i)
		if i < len(signature.Outputs) && signature.Outputs[i] != "" {
			name = signature.Outputs[i]
		}
		if v.IsZero() {
			trace.Fail(&diag.ModelError{Problem: fmt.Sprintf("the model's output %q is a Value that was never set", name)})
		}
		outputs, p.Outputs = append(outputs, trace.Value(v).Node()), append(p.Outputs, name)
	}
	if len(outputs) == 0 {
		trace.Fail(&diag.ModelError{Problem: "the model has no outputs"})
	}
	for i, v := range values {
		if trace.Guarded(trace.Value(v)) {
			var err error
			if p.Fixed[i], err = shapes.inputs[i].example.Clone(); err != nil {
				trace.Fail(err)
			}
		}
	}
	for _, u := range trace.Updates(inputs, outputs) {
		if initial := trace.Initial(u.Target); initial != nil {
			inputs, p.State = append(inputs, u.Target), append(p.State, program.NewVariable(u.Target.Name, initial))
		}
		outputs, p.Updates = append(outputs, u.Next), append(p.Updates, slices.Index(inputs, u.Target))
	}
	p.Graph = trace.Collect(inputs, outputs)
	p.Graph.Checks = append(shapes.checks(), p.Graph.Checks...)
	numberFreshSymbols(p)
	return p
}
