package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/cmd/trident/internal/inspect"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
)

type inspectFlags struct {
	compileFlags
	shapes        shapeList
	html          string
	json, profile bool
}

func inspectCommand() *cobra.Command {
	var flags inspectFlags
	cmd := &cobra.Command{
		Use:     "inspect MODEL|ENGINE",
		Short:   "Show shapes, constraints, partitions, fused steps and memory, as text, JSON or an HTML page",
		Example: "  trident inspect model.onnx --minShapes=x:1x128 --maxShapes=x:32x128 --target=cuda --html=model.html",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return flags.inspect(cmd, args[0]) },
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one JSON object")
	cmd.Flags().StringVar(&flags.html, "html", "", "write a page that also draws the graph after each pass, and the memory plan")
	cmd.Flags().BoolVar(&flags.profile, "profile", false, "also time each step")
	cmd.Flags().Var(&flags.shapes, "shapes", "the shapes to time (default: opt)")
	return cmd
}

func (f *inspectFlags) inspect(cmd *cobra.Command, path string) error {
	var stages inspect.Stages
	report, failure := f.examine(cmd, path, &stages)
	if lacking, ok := errors.AsType[*diag.UnsupportedError](failure); ok {
		report = &inspect.Report{File: path, Unsupported: lacking.Operators}
		if f.html != "" { // the model did not load, so it has not named its files
			f.sources.addUnloaded(path)
		}
	} else if failure != nil {
		return failure
	}
	if f.html != "" {
		if err := f.sources.guard(cmd, output{"--html", f.html}); err != nil {
			return err
		}
		if err := atomicfile.Write(f.html, func(w io.Writer) error { return report.WritePage(w, &stages) }); err != nil {
			return err
		}
	}
	switch {
	case f.json:
		return errors.Join(failure, json.NewEncoder(cmd.OutOrStdout()).Encode(report))
	case f.html != "":
		printf(cmd, "%ssaved      %s\n", report.Overview(), f.html)
	default:
		printf(cmd, "%v", report)
	}
	return failure
}

// examine builds the engine, or where its GPU is missing only plans it.
func (f *inspectFlags) examine(cmd *cobra.Command, path string, stages *inspect.Stages) (_ *inspect.Report, err error) {
	b, err := f.prepareBuild(cmd, path, true)
	if err != nil {
		return nil, err
	}
	defer showProgress(cmd, "compiling")()
	if f.html != "" {
		stages.Observe("as traced", b.program.Graph)
		b.options.Observe = stages.Observe
	}
	var outline *builder.Outline
	built, err := builder.Build(cmd.Context(), b.program, b.target, b.options)
	if err == nil {
		defer func() { err = errors.Join(err, built.Close()) }()
		outline, err = built.Outline()
	} else if errors.Is(err, cuda.ErrUnavailable) && !f.profile {
		why := builder.WhyNoGPU(err)
		if outline, err = builder.Draft(cmd.Context(), b.program, b.target, b.options); err == nil {
			outline.Notes = append(outline.Notes, why+", so nothing was compiled, and the steps have no tactics")
		}
	}
	if err != nil {
		return nil, err
	}
	stages.ObservePlan(outline)
	report := inspect.Describe(path, outline)
	if f.profile {
		report.Profile, err = f.timeSteps(cmd, (*engine.Engine)(built), outline)
	}
	return report, err
}

func (f *inspectFlags) timeSteps(cmd *cobra.Command, e *engine.Engine, outline *builder.Outline) (*inspect.Profile, error) {
	names, timed := outline.Program.InputNames(), shapeList{}
	shapes, err := f.shapes.byInput(names)
	if err != nil {
		return nil, err
	}
	for i, r := range e.Profiles()[0] {
		if shapes[i] == nil {
			shapes[i] = followShapes(e.Inputs(), shapes, i, r.Opt)
		}
		timed[names[i]] = shapes[i]
	}
	inputs, err := randomInputs(e, outline.Target, shapes)
	if err != nil {
		return nil, err
	}
	for _, t := range inputs {
		if t.Len() == 0 && len(f.shapes) == 0 {
			return nil, errors.New("the model does not say what shapes to time\n  fix: give --shapes")
		}
	}
	steps, err := profileSteps(cmd.Context(), e, inputs, ceilings{})
	profile := &inspect.Profile{Shapes: timed.String()}
	for _, s := range steps {
		step := inspect.Step{Kind: s.Kind, Result: s.Result, Tactic: s.Tactic, Origin: s.Origin}
		if s.Fused != "" {
			step.Fused = strings.Fields(s.Fused)
		}
		profile.Steps = append(profile.Steps, inspect.StepTime{Step: step, Microseconds: s.TimeUS, Bytes: s.Bytes, Operations: s.Operations})
	}
	return profile, err
}

// dryRun prints what a build would decide. It compiles and writes nothing.
func dryRun(cmd *cobra.Command, flags *compileFlags, path string) error {
	b, err := flags.prepareBuild(cmd, path, false)
	if err != nil {
		return err
	}
	stop := showProgress(cmd, "planning")
	outline, err := builder.Draft(cmd.Context(), b.program, b.target, b.options)
	if stop(); err != nil {
		return err
	}
	printf(cmd, "%sdry run    nothing was compiled or written\n", inspect.Describe(path, outline).Overview())
	return nil
}

// A preparedBuild holds the arguments of builder.Build.
type preparedBuild struct {
	program *program.Program
	target  target.Target
	options builder.Options
}

// prepareBuild traces a model, or reads what was traced, and stops short of compiling.
func (f *compileFlags) prepareBuild(cmd *cobra.Command, path string, allowUnbounded bool) (b preparedBuild, err error) {
	if kind := store.Sniff(path); kind != "" {
		return f.prepareTraced(path, kind)
	}
	s, err := f.open(cmd, path)
	if err != nil {
		return b, err
	}
	ranges, err := f.ranges.byInput(s.names)
	if err != nil {
		return b, err
	}
	inputs := make([]capture.Input, len(ranges))
	for i, r := range ranges {
		if r.opt != nil {
			inputs[i].Axes = make([]capture.Axis, len(r.opt))
		}
		for axis := range r.opt {
			inputs[i].Axes[axis] = capture.Axis{Mode: capture.Ranged, Min: r.min[axis], Opt: r.opt[axis], Max: r.max[axis]}
		}
	}
	defer showProgress(cmd, "tracing")()
	b.target = s.target
	b.program, err = capture.Program(cmd.Context(), s.module, capture.Request{Profiles: [][]capture.Input{inputs},
		IO: builder.DTypeOf(s.target.IO), AllowUnbounded: allowUnbounded, Spell: func([]diag.Limit) []string { return nil }})
	return b, s.explain(err)
}

func (f *compileFlags) prepareTraced(path string, kind store.Kind) (b preparedBuild, err error) {
	if f.ranges.given() || len(f.dynamic) > 0 {
		return b, fmt.Errorf("%s already has its ranges\n  fix: leave out --minShapes, --optShapes, --maxShapes and --dynamic, or start from the model", path)
	}
	saved, err := store.Load(path, kind)
	if err != nil {
		return b, err
	}
	if b.program = saved.Program; kind == store.EngineFile {
		if b.options.Saved = saved; f.target == "" {
			b.options.SavedTarget = true
		}
	}
	b.target, err = target.Parse(cmp.Or(f.target, saved.Target))
	f.sources.addModel(path, nil, b.target)
	return b, err
}
