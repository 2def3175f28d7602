package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

type benchFlags struct {
	compileFlags
	shapes        []string
	json, profile bool
	duration      time.Duration
	ceilings      ceilings
	inputs        []*tensor.Tensor // from files, in place of random ones
}

func benchCommand() *cobra.Command {
	var flags benchFlags
	cmd := &cobra.Command{
		Use:     "bench MODEL|ENGINE [--shapes=SHAPES | [NAME=]FILE...]",
		Short:   "Time one call and the wait for it, with inputs and outputs on the device",
		Example: "  trident bench model.onnx --shapes=x:4x196x768 --minShapes=x:1x196x768 --maxShapes=x:32x196x768",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.SetContext(builder.ForTiming(cmd.Context(), target.FP16))
			return flags.bench(cmd, args[0], args[1:])
		},
	}
	flags.register(cmd)
	cmd.Flags().StringArrayVar(&flags.shapes, "shapes", nil, "the shapes to time (default: opt); repeat it to time several with one engine")
	cmd.Flags().BoolVar(&flags.json, "json", false, "print one JSON object for each --shapes")
	cmd.Flags().BoolVar(&flags.profile, "profile", false, "also time each step")
	cmd.Flags().DurationVar(&flags.duration, "duration", time.Second, "how long to time for, if 10 calls take less")
	cmd.Flags().Float64Var(&flags.ceilings.gigabytes, "peakGBps", 0, "the device's bandwidth, for the floors (default: the best that a step reached)")
	cmd.Flags().Float64Var(&flags.ceilings.teraflops, "peakTFLOPS", 0, "the device's arithmetic rate, for the floors (default: the best that a step reached)")
	return cmd
}

type benchResult struct {
	Device      string       `json:"device"`
	Target      string       `json:"target"`
	Shapes      string       `json:"shapes"`
	MedianUS    float64      `json:"median_us"`
	MinUS       float64      `json:"min_us"`
	P90US       float64      `json:"p90_us"`
	FirstCallUS float64      `json:"first_call_us"`
	Calls       int          `json:"calls"`
	BuildMS     float64      `json:"build_ms"`
	ArenaBytes  int64        `json:"arena_bytes"`
	LiveBytes   int64        `json:"live_bytes"`
	StateBytes  int64        `json:"state_bytes"`
	Steps       []stepResult `json:"steps,omitempty"`
}

func microseconds(d time.Duration) float64 { return float64(d) / 1e3 }

func (f *benchFlags) bench(cmd *cobra.Command, path string, files []string) (err error) {
	if len(files) > 0 && len(f.shapes) > 0 {
		return fmt.Errorf("bench takes --shapes or input files, but was given both: %s\n  fix: leave one out, or put quotes around a path or a list of shapes that has spaces", program.Quoted(files))
	}
	start := time.Now()
	s, err := f.open(cmd, path)
	if err != nil {
		return err
	}
	calls := make([][][]int, max(len(f.shapes), 1))
	for i, text := range f.shapes {
		var list shapeList
		if err = list.Set(text); err == nil {
			calls[i], err = list.byInput(s.names)
		}
		if err != nil {
			return err
		}
	}
	if len(files) > 0 {
		if f.inputs, err = s.readInputs(files); err != nil {
			return err
		}
		for _, t := range f.inputs {
			calls[0] = append(calls[0], t.Shape())
		}
	}
	for i, shapes := range calls {
		calls[i] = s.decoderShapes(shapes)
	}
	e, err := s.compileAhead(calls[0])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	built := time.Since(start)
	report, err := s.announce(e)
	for i := 0; err == nil && i < len(calls); i++ {
		result := benchResult{Device: report.Device, Target: report.Target.String(), BuildMS: microseconds(built) / 1e3,
			ArenaBytes: report.ArenaBytes, LiveBytes: report.LiveBytes, StateBytes: report.StateBytes}
		if err = f.measure(cmd, e, report.Target, calls[i], &result); err == nil {
			err = f.print(cmd, result)
		}
	}
	return err
}

// randomInputs returns seeded inputs on the target's device. An input with no shape gets its opt,
// except along the axes that it shares with an input that has one, or that would not fit the others.
func randomInputs(e *engine.Engine, t target.Target, shapes [][]int) ([]*tensor.Tensor, error) {
	ports, shared := e.Inputs(), map[string]int{}
	for i, shape := range shapes {
		for axis, size := range shape {
			if len(shape) == len(ports[i].Shape) && ports[i].Shape[axis] < 0 {
				shared[ports[i].Dims[axis]] = size
			}
		}
	}
	usual := make([][]int, len(ports))
	for i, port := range ports {
		shape := e.Profiles()[0][i].Opt
		for axis, dim := range port.Dims {
			if size, given := shared[dim]; given {
				shape[axis] = size
			}
		}
		if shapes != nil && shapes[i] != nil {
			shape = shapes[i]
		}
		usual[i] = shape
	}
	if slices.EqualFunc(usual, ports, func(shape []int, port engine.Port) bool { return len(shape) == len(port.Shape) }) {
		usual = (*builder.Engine)(e).Program().Reconcile(usual, shapes)
	}
	var inputs []*tensor.Tensor
	for i, shape := range usual {
		x, err := tensor.Random(uint64(i), ports[i].DType, shape...)
		if err == nil {
			x, err = onDevice(x, t)
		}
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, x)
	}
	return inputs, nil
}

func (f *benchFlags) inputsFor(e *engine.Engine, t target.Target, shapes [][]int) (inputs []*tensor.Tensor, err error) {
	if f.inputs == nil {
		return randomInputs(e, t, shapes)
	}
	inputs = make([]*tensor.Tensor, len(f.inputs))
	for i, x := range f.inputs {
		if inputs[i], err = onDevice(x, t); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func onDevice(x *tensor.Tensor, t target.Target) (*tensor.Tensor, error) {
	if t.Device == target.CUDA {
		return cuda.GPU(t.GPU).Upload(x)
	}
	return x, nil
}

// timeCalls returns the time of a first call, and the times of the calls after a warm-up.
func timeCalls(ctx context.Context, r engine.Runner, outputs, inputs []*tensor.Tensor, duration time.Duration) (first time.Duration, times *stopwatch.Summary, err error) {
	call := func() error { return r.RunInto(ctx, outputs, inputs...) }
	if times, err = stopwatch.Times(ctx, 1, 0, call); err != nil {
		return 0, nil, err
	}
	if first, err = times.Min, stopwatch.Repeat(ctx, 1, duration/5, call); err == nil {
		times, err = stopwatch.Times(ctx, 10, duration, call)
	}
	return first, times, err
}

func (f *benchFlags) measure(cmd *cobra.Command, e *engine.Engine, t target.Target, shapes [][]int, result *benchResult) (err error) {
	defer showProgress(cmd, "timing")()
	inputs, err := f.inputsFor(e, t, shapes)
	if err != nil {
		return err
	}
	session, err := newEndless(e, inputs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	timed := shapeList{}
	for i, port := range e.Inputs() {
		timed[port.Name] = inputs[i].Shape()
	}
	first, times, err := timeCalls(cmd.Context(), session, make([]*tensor.Tensor, len(e.Outputs())), inputs, f.duration)
	if err != nil {
		return err
	}
	result.Shapes, result.Calls, result.FirstCallUS = timed.String(), times.Count, microseconds(first)
	result.MinUS, result.MedianUS, result.P90US = microseconds(times.Min), microseconds(times.Median()), microseconds(times.Percentile(90))
	if f.profile {
		result.Steps, err = profileSteps(cmd.Context(), e, inputs, f.ceilings)
	}
	return err
}

func (f *benchFlags) print(cmd *cobra.Command, r benchResult) error {
	if f.json {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(r)
	}
	if r.Steps != nil {
		printProfile(cmd, r.Steps)
	}
	printf(cmd, "%s on %s (%s): median %.1f µs, min %.1f, p90 %.1f over %d calls; built in %.0f ms\n",
		r.Shapes, r.Device, r.Target, r.MedianUS, r.MinUS, r.P90US, r.Calls, r.BuildMS)
	return nil
}
