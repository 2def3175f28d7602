package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/cmd/trident/internal/trtexec"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// errReported ends a command that has written its own error.
var errReported = errors.New("the command failed")

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                "exec --onnx=FILE|--loadEngine=FILE",
		Short:              "Build and time an engine with trtexec's flags, summary and JSON files",
		DisableFlagParsing: true, // the order of trtexec's flags matters, and an error must end in FAILED
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := trtexec.Parse(args)
			if len(args) == 0 || err == nil && options.Help {
				return cmd.Help()
			}
			log := trtexec.Log{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}
			log.Status("RUNNING", args)
			if err == nil {
				err = (&execution{Options: options, cmd: cmd, log: log}).run()
			}
			if err != nil {
				log.Error(err)
				log.Status("FAILED", args)
				return errReported
			}
			log.Status("PASSED", args)
			return nil
		},
	}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { printf(cmd, "%s", trtexec.Usage()) })
	return cmd
}

// An execution is one use of trident exec.
type execution struct {
	*trtexec.Options
	cmd    *cobra.Command
	log    trtexec.Log
	engine *engine.Engine
	report engine.Report
}

func (x *execution) run() (err error) {
	path, err := filepath.Abs(cmp.Or(x.Model, x.LoadEngine))
	if err != nil {
		return err
	}
	x.cmd.SetContext(builder.ForTiming(x.cmd.Context(), x.FloatPrecision()))
	if x.Model != "" {
		x.engine, err = x.build(path)
	} else {
		x.engine, err = x.load(path)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.engine.Close()) }()
	if x.report, err = x.engine.Report(); err != nil {
		return err
	}
	if err := cmp.Or(checkTypes("input", x.engine.Inputs(), x.InputTypes), checkTypes("output", x.engine.Outputs(), x.OutputTypes)); err != nil {
		return err
	}
	x.describe()
	defer func() {
		// This comes last, where the timings cannot bury it.
		if err == nil && x.report.TimingOnly {
			x.log.Warn("THIS ENGINE IS FOR TIMING ONLY: its ranges are made up, so run and serve refuse it. For --calib=FILE, " + quantize.HowToCalibrate)
		}
	}()
	if x.SaveEngine != "" {
		if err := x.engine.Save(x.SaveEngine); err != nil {
			return err
		}
		x.log.Infof("Saved the engine to %s", x.SaveEngine)
	}
	err = trtexec.WriteLayers(x.ExportLayerInfo, x.report.Steps, slices.Concat(x.engine.Inputs(), x.engine.Outputs()))
	if err != nil || x.SkipInference {
		return err
	}
	return x.infer()
}

func checkTypes(kind string, ports []engine.Port, asked []tensor.DType) error {
	if len(asked) > 1 && len(asked) != len(ports) {
		return fmt.Errorf("--%[1]sIOFormats has %[2]d entries, but the model has %[3]d %[1]ss", kind, len(asked), len(ports))
	}
	for i := 0; len(asked) > 0 && i < len(ports); i++ {
		if want := asked[i%len(asked)]; ports[i].DType != want {
			return fmt.Errorf("--%[1]sIOFormats asks for %[2]v, but %[1]s %[3]q is %[4]v\n  fix: only float32 can change, to fp16 or bf16, and then everywhere", kind, want, ports[i].Name, ports[i].DType)
		}
	}
	return nil
}

func (x *execution) describe() {
	r := x.report
	x.log.Warn(r.Notes...)
	x.log.Infof("Selected Device: %s (Trident target %q)", r.Device, r.Target)
	if r.Target.Device == target.CPU {
		x.log.Infof("Layers: all %d run on the CPU, so the GPU times below are the CPU's, and nothing is transferred", len(r.Steps))
	} else {
		onGPU := len(slices.DeleteFunc(slices.Clone(r.Steps), func(s engine.Step) bool { return s.OnHost }))
		x.log.Infof("Layers: %d run on the GPU, and %d on the CPU", onGPU, len(r.Steps)-onGPU)
	}
	for _, f := range r.Fallbacks {
		x.log.Warn(fmt.Sprintf("%s, from %s, runs on the CPU: %s", f.Op, f.Origin, f.Reason))
	}
	verb := "built"
	if x.LoadEngine != "" {
		verb = "deserialized"
	}
	x.log.Infof("Engine %s in %.3f sec.", verb, r.BuildTime.Seconds())
	x.log.Infof("Memory: %.1f MiB of weights, and %.1f MiB for each stream at the largest shapes", mebibytes(r.WeightBytes), mebibytes(r.ArenaBytes))
	for _, s := range r.Settings {
		if x.Verbose {
			x.log.Infof("Setting %s=%s, from %s", s.Key, cmp.Or(s.Value, "default"), s.Source)
		}
	}
	if x.Verbose || x.DumpLayerInfo {
		x.log.Layers(r.Steps)
	}
	for _, w := range x.engine.Weights() {
		if x.DumpWeights {
			x.log.Infof("Refittable weight %s: %v %s", w.Name, w.DType, shapeText(w.Shape))
		}
	}
	for number, profile := range x.engine.Profiles() {
		for i := 0; x.DumpRanges && i < len(profile); i++ {
			x.log.Infof("Model input %s (profile %d): min=%s, opt=%s, max=%s", x.engine.Inputs()[i].Name, number, shapeText(profile[i].Min), shapeText(profile[i].Opt), shapeText(profile[i].Max))
		}
	}
}

// inputs returns what --loadInputs names, and seeded random tensors for the rest.
func (x *execution) inputs() ([]*tensor.Tensor, error) {
	ports, profiles := x.engine.Inputs(), x.engine.Profiles()
	if x.UseProfile >= len(profiles) {
		return nil, fmt.Errorf("--useProfile=%d, but the engine's last profile is %d", x.UseProfile, len(profiles)-1)
	}
	names := make([]string, len(ports))
	for i, port := range ports {
		names[i] = port.Name
	}
	files, err := byInput(x.InputFiles, names)
	if err != nil {
		return nil, fmt.Errorf("--loadInputs: %w", err)
	}
	text := x.Shapes
	if x.LoadEngine != "" && x.UseProfile < len(x.Profiles) {
		text = cmp.Or(text, x.Profiles[x.UseProfile].Opt)
	}
	shapes, err := shapesByInput(text, names)
	inputs := make([]*tensor.Tensor, len(ports))
	for i := 0; err == nil && i < len(ports); i++ {
		if shapes[i] == nil {
			shapes[i] = followShapes(ports, shapes, i, profiles[x.UseProfile][i].Opt)
		}
		if path := files[i]; path != "" {
			x.log.Infof("Using values loaded from %s for input %s", path, names[i])
			inputs[i], err = trtexec.ReadInput(path, ports[i].DType, shapes[i])
		} else {
			x.log.Infof("Using random values for input %s", names[i])
			inputs[i], err = tensor.Random(uint64(i), ports[i].DType, shapes[i]...)
		}
	}
	return inputs, err
}

// followShapes returns an input's opt shape, with the sizes that other inputs give the axes it shares with them.
func followShapes(ports []engine.Port, shapes [][]int, input int, opt []int) []int {
	for i, shape := range shapes {
		for axis, dim := range ports[input].Dims {
			if other := slices.Index(ports[i].Dims, dim); other >= 0 && other < len(shape) && ports[input].Shape[axis] < 0 {
				opt[axis] = shape[other]
			}
		}
	}
	return opt
}

func (x *execution) infer() error {
	inputs, err := x.inputs()
	if err != nil {
		return err
	}
	for i, port := range x.engine.Inputs() {
		x.log.Infof("Input binding for %s with dimensions %s is created.", port.Name, shapeText(inputs[i].Shape()))
	}
	x.log.Infof("Starting inference")
	trace, err := x.measure(inputs)
	if err != nil {
		return err
	}
	x.log.Summary(trace, x.Options)
	if x.DumpOutput {
		err = x.log.Outputs(x.engine.Outputs(), trace.Outputs)
	}
	err = errors.Join(err, trtexec.WriteOutputs(x.ExportOutput, x.engine.Outputs(), trace.Outputs), trtexec.WriteTimes(x.ExportTimes, trace.Calls))
	if err != nil || !x.DumpProfile && x.ExportProfile == "" {
		return err
	}
	layers, err := trtexec.ProfileLayers(x.cmd.Context(), x.engine, inputs)
	if err != nil {
		return err
	}
	if x.DumpProfile {
		x.log.Profile(layers)
	}
	return trtexec.WriteProfile(x.ExportProfile, layers)
}

func (x *execution) measure(inputs []*tensor.Tensor) (trace *trtexec.Trace, err error) {
	defer showProgress(x.cmd, "timing")()
	var gpu backend.Device
	if x.report.Target.Device == target.CUDA {
		if gpu, err = cuda.New(x.report.Target); err != nil {
			return trace, err
		}
		defer func() { err = errors.Join(err, gpu.Close()) }()
	}
	return x.Timing.Measure(x.cmd.Context(), x.engine, gpu, inputs)
}
