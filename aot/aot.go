// Package aot compiles a model ahead of time, for the shapes between a min and a max.
//
// [Compile] takes an [Input] for each of the model's inputs, and returns one engine that serves
// every shape in their ranges. A range that the model cannot serve is refused, with one that works.
package aot

import (
	"context"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// An Input gives the shapes of one input: either Shape, or Min, Opt and Max. As in trtexec, a
// missing Min or Max takes Opt, else the other end, and a missing Opt takes Max, else Min.
//
// An input can be left out where the model fixes its shape, brings its own range, or names its
// dynamic axes like those of an input that is given.
type Input struct {
	// Name picks the input. Inputs without one fill the others in order.
	Name          string
	Shape         []int
	Min, Opt, Max []int
	// DType is by default the model's own, or float32 if the model does not say.
	DType tensor.DType
	// Dims names axes, by position. Axes with one name, in any inputs, always have one size.
	Dims map[int]string
}

// A Profile is one set of ranges. An engine with several shares its weights and kernels among
// them, and serves a call whose shapes lie within any one.
type Profile []Input

// An Option is an [Input], a [Profile], or [WithTarget].
type Option interface{ apply(*settings) }

type settings struct {
	inputs   Profile
	profiles []Profile
	target   target.Target
}

func (in Input) apply(s *settings)  { s.inputs = append(s.inputs, in) }
func (p Profile) apply(s *settings) { s.profiles = append(s.profiles, p) }

type targetOption target.Target

func (t targetOption) apply(s *settings) { s.target = target.Target(t) }

// WithTarget sets the device, the precision and every other compile setting.
func WithTarget(t target.Target) Option { return targetOption(t) }

// Compile builds one engine for all the shapes that the options give. Inputs given outside a
// Profile make the first profile.
func Compile(model frontend.Model, options ...Option) (*engine.Engine, error) {
	return CompileContext(context.Background(), model, options...)
}

// CompileContext is Compile with a context that can cancel it.
func CompileContext(ctx context.Context, model frontend.Model, options ...Option) (*engine.Engine, error) {
	var s settings
	for _, option := range options {
		// A pointer to an Input or a Profile is an Option too.
		if option != nil && option != (*Input)(nil) && option != (*Profile)(nil) {
			option.apply(&s)
		}
	}
	if len(s.inputs) > 0 || len(s.profiles) == 0 {
		s.profiles = slices.Insert(s.profiles, 0, s.inputs)
	}
	var named []string
	for _, in := range slices.Concat(s.profiles...) {
		named = append(named, in.Name)
	}
	module, signature, err := capture.OpenFor(model, len(s.profiles[0]), named...)
	if err != nil {
		return nil, err
	}
	names, request := capture.Names(signature), capture.Request{IO: builder.DTypeOf(s.target.IO)}
	request.Spell = func(limits []diag.Limit) []string { return spell(names, request.Profiles, limits) }
	for _, profile := range s.profiles {
		inputs, err := profile.request(names)
		if err != nil {
			return nil, err
		}
		request.Profiles = append(request.Profiles, inputs)
	}
	p, err := capture.Program(ctx, module, request)
	if err != nil {
		return nil, err
	}
	built, err := builder.Build(ctx, p, s.target, builder.Options{})
	return (*engine.Engine)(built), err
}

func badRequest(input, problem string, args ...any) error {
	return &diag.ShapeError{Kind: diag.BadRequest, Input: input, Axis: -1, Problem: fmt.Sprintf(problem, args...)}
}

// request lines the profile up with the model's inputs.
func (p Profile) request(names []string) ([]capture.Input, error) {
	inputs, taken := make([]capture.Input, len(names)), make([]bool, len(names))
	named := func(in Input) bool { return in.Name != "" }
	for _, in := range slices.Concat(slices.DeleteFunc(slices.Clone(p), func(in Input) bool { return !named(in) }), slices.DeleteFunc(slices.Clone(p), named)) {
		i := slices.Index(taken, false)
		var err error
		if named(in) {
			i, err = capture.Position(names, in.Name)
		}
		switch {
		case err != nil:
			return nil, err
		case i < 0:
			return nil, badRequest("", "%d inputs were given, but the model takes %d (%s)", len(p), len(names), program.Quoted(names))
		case taken[i]:
			return nil, badRequest(in.Name, "input %q is given twice", in.Name)
		}
		taken[i] = true
		if inputs[i], err = in.request(names[i]); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func (in Input) request(name string) (capture.Input, error) {
	request := capture.Input{DType: in.DType}
	if in.Shape != nil {
		if in.Min != nil || in.Opt != nil || in.Max != nil {
			return request, badRequest(name, "input %q has both a Shape and a range", name)
		}
		in.Opt = in.Shape
	}
	lo, opt, hi, err := capture.Complete(name, in.Min, in.Opt, in.Max)
	if err != nil {
		return request, err
	}
	if opt != nil {
		request.Axes = make([]capture.Axis, len(opt))
	}
	for axis := range opt {
		request.Axes[axis] = capture.Axis{Mode: capture.Ranged, Min: lo[axis], Opt: opt[axis], Max: hi[axis], Name: in.Dims[axis]}
	}
	for axis := range in.Dims {
		if axis < 0 || axis >= len(opt) {
			return request, badRequest(name, "input %q has a name for axis %d, but its shape %v has no such axis", name, axis, opt)
		}
	}
	return request, nil
}
