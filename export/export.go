// Package export traces a model over symbolic dims into a Program, which can be printed, saved,
// and compiled later without the model's code.
package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Shapes gives the Dims of axes, by input name and axis. An axis that is not listed keeps the size
// of its example, unless the model names it like one that is, or brings its own range for it.
type Shapes map[string]map[int]Dim

// A Program is a traced model with its weights, ranges and constraints. It belongs to no device.
type Program program.Handle

func (p *Program) traced() *program.Program { return (*program.Handle)(p).Program() }

// Export traces a model. The examples give each input's type and usual shape; their values are not
// used. They may be nil for a model that declares its inputs, as an imported one does.
func Export(model frontend.Model, examples []*tensor.Tensor, shapes Shapes) (*Program, error) {
	return ExportContext(context.Background(), model, examples, shapes)
}

// ExportContext is Export with a context that can cancel it.
func ExportContext(ctx context.Context, model frontend.Model, examples []*tensor.Tensor, shapes Shapes) (*Program, error) {
	module, signature, err := capture.OpenFor(model, len(examples), slices.Collect(maps.Keys(shapes))...)
	if err != nil {
		return nil, err
	}
	names := capture.Names(signature)
	inputs, exampleShapes := make([]capture.Input, len(names)), make([][]int, len(names))
	if examples != nil {
		if err := program.CheckCount(names, examples); err != nil {
			return nil, err
		}
		for i, t := range examples {
			inputs[i], exampleShapes[i] = capture.Like(t), t.Shape()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		i, err := capture.Position(names, name)
		if err != nil {
			return nil, err
		}
		if inputs[i].Axes == nil && !signature.Inputs[i].AnyRank {
			inputs[i].Axes = make([]capture.Axis, len(signature.Inputs[i].Shape))
		}
		if err := applyDims(name, inputs[i].Axes, shapes[name]); err != nil {
			return nil, err
		}
	}
	if err := checkExamples(names, exampleShapes, shapes); err != nil {
		return nil, err
	}
	traced, err := capture.Program(ctx, module, capture.Request{Profiles: [][]capture.Input{inputs}, Spell: func(limits []diag.Limit) []string {
		return spell(shapes, names, exampleShapes, limits)
	}})
	if err != nil {
		return nil, err
	}
	return (*Program)(traced.Handle()), nil
}

func applyDims(input string, axes []capture.Axis, dims map[int]Dim) error {
	for _, axis := range slices.Sorted(maps.Keys(dims)) {
		err := fmt.Errorf("has a Dim, but the input has %d axes", len(axes))
		if axis >= 0 && axis < len(axes) {
			example := -1
			if axes[axis].Mode == capture.Seen {
				example = axes[axis].Opt
			}
			axes[axis], err = dims[axis].request(example)
		}
		if err != nil {
			return &diag.ShapeError{Kind: diag.BadRequest, Input: input, Axis: axis, Problem: fmt.Sprintf("input %q axis %d %v", input, axis, err)}
		}
	}
	return nil
}

// checkExamples reports two axes that share a Dim, but whose examples give it different values.
func checkExamples(names []string, examples [][]int, shapes Shapes) error {
	type sighting struct {
		input            string
		axis, size, root int
	}
	firsts := map[string]sighting{}
	for i, name := range names {
		for axis, size := range examples[i] {
			d := shapes[name][axis]
			if d.name == "" {
				continue
			}
			here := sighting{name, axis, size, (size - d.offset) / d.scale}
			if first, seen := firsts[d.name]; !seen {
				firsts[d.name] = here
			} else if first.root != here.root {
				return &diag.ShapeError{Kind: diag.Unsatisfied, Input: name, Axis: axis,
					Problem: fmt.Sprintf("input %q axis %d is %d in the example, but input %q axis %d is %d, and both come from the Dim %q",
						name, axis, size, first.input, first.axis, first.size, d.name),
					Fix: fmt.Sprintf("give an example in which it is %d, or a Dim with another name", d.scale*first.root+d.offset)}
			}
		}
	}
	return nil
}

var errNoProgram = errors.New("the Program is nil, or did not come from Export or Load")

// String lists the program's dims, graph and constraints.
func (p *Program) String() string {
	if p.traced() == nil {
		return "no program"
	}
	return p.traced().String()
}

// Save writes the program to a file, which is replaced whole or not at all.
func (p *Program) Save(path string) error {
	if p.traced() == nil {
		return errNoProgram
	}
	return store.Save(path, store.ProgramFile, &store.Contents{Program: p.traced()})
}

// Load reads a program that Save wrote. For PyTorch's exported programs, see package frontend/pt2.
func Load(path string) (*Program, error) {
	contents, err := store.Load(path, store.ProgramFile)
	if err != nil {
		return nil, err
	}
	return (*Program)(contents.Program.Handle()), nil
}

// An Option changes how [Compile] works.
type Option func(*settings)

type settings struct{ target target.Target }

// WithTarget sets the device, the precision and every other compile setting.
func WithTarget(t target.Target) Option { return func(s *settings) { s.target = t } }

// Compile builds one engine for all the shapes that the program's dims allow.
func Compile(p *Program, options ...Option) (*engine.Engine, error) {
	return CompileContext(context.Background(), p, options...)
}

// CompileContext is Compile with a context that can cancel it.
func CompileContext(ctx context.Context, p *Program, options ...Option) (*engine.Engine, error) {
	if p.traced() == nil {
		return nil, errNoProgram
	}
	var s settings
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	built, err := builder.Build(ctx, p.traced(), s.target, builder.Options{})
	return (*engine.Engine)(built), err
}
