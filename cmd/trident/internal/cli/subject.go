package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/aot"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/frontend/pt2"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
)

// compileFlags holds the flags of every command that compiles.
type compileFlags struct {
	target   string
	ranges   rangeFlags
	dynamic  []string
	keepPast string
	sources  sources // what the command has read so far
}

func (f *compileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.target, "target", "", `auto (the default), cpu or cuda, then options, as in "cuda -precision=fp16 -io=fp16"`)
	cmd.Flags().Var(&f.ranges.min, "minShapes", "the smallest input shapes, as in x:1x196x768,mask:1x196")
	cmd.Flags().Var(&f.ranges.opt, "optShapes", "the usual input shapes")
	cmd.Flags().Var(&f.ranges.max, "maxShapes", "the largest input shapes")
	cmd.Flags().StringSliceVar(&f.dynamic, "dynamic", nil, "axes that an ONNX model fixes, to make dynamic, as in frames:0")
	cmd.Flags().StringVar(&f.keepPast, "keepPast", "", "keep an ONNX decoder's past as state, for a batch and a capacity in tokens, as in 1x2048")
}

// oneFile accepts the arguments of a command that takes shapes and a single file.
func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("say which file to work on, as in: trident %s", cmd.Use)
	}
	if len(args) > 1 {
		return fmt.Errorf("%s takes one file, but was given %s\n  fix: put quotes around a path or a list of shapes that has spaces", cmd.Name(), program.Quoted(args))
	}
	return nil
}

// A subject is the file that a command works on: a model, or something already traced.
type subject struct {
	*compileFlags
	cmd    *cobra.Command
	target target.Target

	module frontend.Module // of a model
	engine *engine.Engine  // of a saved engine or exported program
	inputs []frontend.Input
	names  []string
	noted  map[string]bool
}

// notef says something on standard error, once however many samples it is true of.
func (s *subject) notef(format string, args ...any) {
	if note := text.Line(fmt.Sprintf(format, args...)); !s.noted[note] {
		s.noted[note] = true
		s.cmd.PrintErrln("note:", note)
	}
}

// open reads a file by what it holds, whatever its extension.
func (f *compileFlags) open(cmd *cobra.Command, path string) (*subject, error) {
	defer showProgress(cmd, "loading")()
	s := &subject{compileFlags: f, cmd: cmd, noted: map[string]bool{}}
	var err error
	if s.target, err = target.Parse(f.target); err != nil {
		return nil, err
	}
	kind := store.Sniff(path)
	if kind == store.StateFile {
		return nil, fmt.Errorf("%s is a saved state, not a model\n  fix: give the model or engine first, and this file as --state", path)
	}
	if kind == "" {
		if s.module, err = f.loadModel(path); err != nil {
			return nil, err
		}
		f.sources.addModel(path, s.module, s.target)
		return s, s.include(0, f.ranges.names()...)
	}
	if f.ranges.given() || len(f.dynamic) > 0 || f.keepPast != "" {
		return nil, fmt.Errorf("%s already has its ranges\n  fix: leave out --minShapes, --optShapes, --maxShapes, --dynamic and --keepPast, or start from the model", path)
	}
	f.sources.addModel(path, nil, s.target)
	if s.engine, err = s.loadTraced(cmd.Context(), path, kind); err != nil {
		return nil, err
	}
	for _, port := range s.engine.Inputs() {
		s.inputs, s.names = append(s.inputs, frontend.Input{Name: port.Name, DType: port.DType}), append(s.names, port.Name)
	}
	return s, nil
}

// include makes inputs of those with defaults that are named, or of all if there are count tensors for them.
func (s *subject) include(count int, names ...string) (err error) {
	if s.module == nil {
		return nil
	}
	var signature frontend.Signature
	s.module, signature, err = capture.OpenFor(s.module, count, names...)
	s.inputs, s.names = signature.Inputs, capture.Names(signature)
	return err
}

func (s *subject) loadTraced(ctx context.Context, path string, kind store.Kind) (*engine.Engine, error) {
	if kind == store.ProgramFile {
		p, err := export.Load(path)
		if err != nil {
			return nil, err
		}
		return export.CompileContext(ctx, p, export.WithTarget(s.target))
	}
	if s.compileFlags.target == "" {
		return engine.Load(ctx, path)
	}
	return engine.Load(ctx, path, engine.WithTarget(s.target))
}

func (f *compileFlags) loadModel(path string) (frontend.Module, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, store.PathError(path, err)
	} else if isPipeline(path) {
		return nil, fmt.Errorf("%s is a folder of transformers' kind, not a model's file\n  fix: give it to trident embed, rerank, classify, generate or serve", path)
	}
	if store.Head(path, len(zipMagic)) == zipMagic {
		if len(f.dynamic) > 0 {
			return nil, fmt.Errorf("--dynamic takes an ONNX model, and %s is not one\n  fix: export it again, with that axis in dynamic_shapes", path)
		}
		if f.keepPast != "" {
			return nil, fmt.Errorf("--keepPast takes an ONNX model, and %s is not one\n  fix: export it with its cache in buffers, which become state", path)
		}
		return pt2.Load(path)
	}
	var options []onnx.Option
	for _, text := range f.dynamic {
		colon := strings.LastIndexByte(text, ':')
		axis, err := strconv.Atoi(text[colon+1:])
		if colon < 1 || err != nil {
			return nil, fmt.Errorf("--dynamic=%s does not name an input and an axis\n  fix: write it as in --dynamic=frames:0", text)
		}
		options = append(options, onnx.Dynamic(text[:colon], axis))
	}
	if f.keepPast != "" {
		before, after, _ := strings.Cut(f.keepPast, "x")
		batch, err := strconv.Atoi(before)
		capacity, alsoErr := strconv.Atoi(after)
		if err != nil || alsoErr != nil {
			return nil, fmt.Errorf("--keepPast=%s is not a batch and a capacity\n  fix: write it as in --keepPast=1x2048", f.keepPast)
		}
		options = append(options, onnx.KeepPast(batch, capacity))
	}
	return onnx.Load(path, options...)
}

// compileAhead returns the subject's engine. An input that has no range gets its shape from shapes,
// if that has one for it and the model does not name its axes like those that have a range.
func (s *subject) compileAhead(shapes [][]int) (*engine.Engine, error) {
	if s.engine != nil {
		return s.engine, nil
	}
	defer showProgress(s.cmd, "compiling")()
	ranges, err := s.ranges.byInput(s.names)
	if err != nil {
		return nil, err
	}
	options := []aot.Option{aot.WithTarget(s.target)}
	for i, r := range ranges {
		in := aot.Input{Name: s.names[i], Min: r.min, Opt: r.opt, Max: r.max}
		if r.opt == nil && shapes != nil && !s.followsOthers(i, ranges) {
			in.Shape = shapes[i]
		}
		options = append(options, in)
	}
	e, err := aot.CompileContext(s.cmd.Context(), s.takeModule(), options...)
	return e, s.explain(err)
}

// takeModule gives up the model, so that the memory of its weights can go once they are packed.
func (s *subject) takeModule() frontend.Module {
	module := s.module
	s.module = nil
	return module
}

// followsOthers reports whether every dynamic axis of an input shares its name with one that has a range.
func (s *subject) followsOthers(input int, ranges []shapeRange) bool {
	ranged := map[string]bool{}
	for i, in := range s.inputs {
		for _, axis := range in.Shape {
			ranged[axis.Name] = ranged[axis.Name] || ranges[i].opt != nil && axis.Name != ""
		}
	}
	for _, axis := range s.inputs[input].Shape {
		if axis.Dynamic && !ranged[axis.Name] {
			return false
		}
	}
	return !s.inputs[input].AnyRank
}

// explain puts an error's advice in the command's own terms.
func (s *subject) explain(err error) error {
	if e, ok := errors.AsType[*diag.ShapeError](err); ok {
		s.ranges.respell(e, s.names)
		if e.Kind == diag.BadRequest && !s.ranges.given() && e.Input != "" {
			e.Fix = fmt.Sprintf("give its range, as in --minShapes=%[1]s:... --optShapes=%[1]s:... --maxShapes=%[1]s:...", text.Line(e.Input))
		}
	}
	return err
}

// announce says on standard error what a user should know of an engine, and returns its report.
func (s *subject) announce(e *engine.Engine) (engine.Report, error) {
	report, err := e.Report()
	for _, note := range report.Notes {
		s.notef("%s", note)
	}
	if n := len(report.Fallbacks); n > 0 {
		s.notef("%d ops run on the CPU, such as %s: %s", n, report.Fallbacks[0].Op, report.Fallbacks[0].Reason)
	}
	if asked := s.target.Device; (asked == "" || asked == target.Auto) && s.engine == nil && report.Target.Device == target.CUDA {
		s.cmd.PrintErrln("note: the GPU was taken:", report.Device)
	}
	return report, err
}
