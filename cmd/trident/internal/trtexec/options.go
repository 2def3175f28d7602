// Package trtexec holds what is particular to NVIDIA's trtexec, so that its users' command lines and
// scripts work with trident exec: its flags, its timing loop, its log and its JSON files.
package trtexec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/text"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Options is a parsed command line.
type Options struct {
	Model, LoadEngine, SaveEngine string
	Calibration                   string
	SkipInference, Verbose, Help  bool

	// Profiles has at least one entry. It and Shapes hold shape lists as they were written.
	Profiles   []Profile
	UseProfile int
	Shapes     string
	// InputTypes and OutputTypes are empty, or hold one type for all, or one for each.
	InputTypes, OutputTypes []tensor.DType

	Timing      Timing
	Percentiles []float64

	// InputFiles holds paths by input name, in which one * stands for any text.
	InputFiles                                                      map[string]string
	DumpOutput, DumpProfile, DumpLayerInfo, DumpWeights, DumpRanges bool
	ExportOutput, ExportTimes, ExportProfile, ExportLayerInfo       string

	// Notes says which flags have no effect, and why.
	Notes []string

	baseTarget          string
	buildFlags          []string // those given that a saved engine has no use for
	gpu                 int      // or -1
	workspace           int64
	tune                bool
	profile             int // the one that shape flags belong to
	fp16, bf16, noTF32  bool
	stronglyTyped       bool
	dla, gpuFallback    bool
	int8, fp8, unpinned bool
	pins                []string
}

// A Profile holds the values of --minShapes, --optShapes and --maxShapes.
type Profile struct{ Min, Opt, Max string }

// Parse reads flags of the form --name or --name=value.
func Parse(args []string) (*Options, error) {
	o := &Options{Profiles: make([]Profile, 1), gpu: -1, Percentiles: []float64{90, 95, 99}, InputFiles: map[string]string{},
		Timing: Timing{Iterations: 10, Duration: 3 * time.Second, WarmUp: 200 * time.Millisecond, Streams: 1, Transfers: true, AverageOver: 10}}
	for _, arg := range args {
		if err := o.set(arg); err != nil {
			return nil, err
		}
	}
	if o.Help {
		return o, nil
	}
	o.Timing.KeepsCalls = o.ExportTimes != ""
	return o, o.validate()
}

func (o *Options) set(arg string) error {
	if arg == "-h" {
		arg = "--help"
	}
	name, value, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
	if !strings.HasPrefix(arg, "--") {
		return fmt.Errorf("%q is not a flag\n  fix: write flags as --name=value, as in --onnx=model.onnx", arg)
	}
	if reason, found := refused[name]; found {
		return fmt.Errorf("--%s: %s", name, reason)
	}
	f, known := o.flags()[name]
	switch reason, harmless := ignored[name]; {
	case harmless:
		o.notef("--%s is ignored: %s", name, reason)
		return nil
	case !known:
		return fmt.Errorf("unknown flag --%s\n  fix: the nearest is --%s; --help lists them all", name, o.nearest(name))
	case f.value == "" && hasValue:
		return fmt.Errorf("--%s takes no value", name)
	case f.value != "" && value == "":
		return fmt.Errorf("--%[1]s needs a value\n  fix: write --%[1]s=%[2]s", name, f.value)
	}
	if f.builds {
		o.buildFlags = append(o.buildFlags, "--"+name)
	}
	if err := f.set(value); err != nil {
		return fmt.Errorf("%s: %w", arg, err)
	}
	return nil
}

func (o *Options) nearest(name string) string {
	return text.Nearest(name, slices.Concat(slices.Sorted(maps.Keys(o.flags())), slices.Sorted(maps.Keys(ignored)), slices.Sorted(maps.Keys(refused))))[0]
}

func (o *Options) notef(format string, args ...any) {
	o.Notes = append(o.Notes, fmt.Sprintf(format, args...))
}

func (o *Options) validate() error {
	switch {
	case (o.Model == "") == (o.LoadEngine == ""):
		return errors.New("give either a model, with --onnx=FILE, or an engine, with --loadEngine=FILE")
	case o.stronglyTyped && (o.fp16 || o.bf16 || o.int8 || o.fp8):
		return errors.New("--stronglyTyped keeps the model's own types, so it cannot go with --fp16, --bf16, --int8, --fp8 or --best")
	case narrowest(o.InputTypes) != narrowest(o.OutputTypes) && o.Model != "":
		return errors.New("one type stands for float32 in both the inputs and the outputs\n  fix: give it to both --inputIOFormats and --outputIOFormats")
	}
	if o.unpinned && len(o.pins) > 0 {
		o.pins = nil
		o.notef("--layerPrecisions is ignored, as --precisionConstraints=none asks")
	}
	if o.bf16 && (o.fp16 || o.int8 || o.fp8) {
		o.notef("--bf16 is ignored: one 16-bit type holds for the whole model, and fp16 is the more accurate")
	}
	if o.fp8 && o.int8 {
		o.notef("--int8 is ignored: one 8-bit type holds for the whole model")
	}
	if t, err := o.Target(""); err == nil && o.Model != "" && o.Calibration != "" && !builder.NeedsCalibration(t.Precision) {
		o.notef("--calib is ignored without --int8 or --fp8")
	}
	if o.LoadEngine != "" && len(o.buildFlags) > 0 {
		o.notef("the engine is built already, so these do not change it: %s", strings.Join(o.buildFlags, " "))
	}
	return nil
}

// narrowest returns the 16-bit precision among some types, if there is one.
func narrowest(types []tensor.DType) target.Precision {
	switch {
	case slices.Contains(types, tensor.Float16):
		return target.FP16
	case slices.Contains(types, tensor.BFloat16):
		return target.BF16
	}
	return ""
}

// ChangesDevice reports whether the flags say where a saved engine is to run.
func (o *Options) ChangesDevice() bool { return o.baseTarget != "" || o.gpu >= 0 }

// Target returns the target that the flags ask for. For a saved engine, saved is the text of its own.
func (o *Options) Target(saved string) (target.Target, error) {
	t, err := target.Parse(cmp.Or(o.baseTarget, saved))
	if o.gpu >= 0 {
		t.GPU = o.gpu
	}
	if o.LoadEngine != "" {
		return t, err
	}
	switch {
	case o.fp8:
		t.Precision = target.FP8
	case o.int8:
		t.Precision = target.INT8
	case o.fp16:
		t.Precision = target.FP16
	case o.bf16:
		t.Precision = target.BF16
	case o.noTF32:
		t.Precision = target.FP32
	case t.Precision == "" && t.Device != target.CPU:
		t.Precision = target.TF32
	}
	if builder.NeedsCalibration(t.Precision) {
		t.Calibration = cmp.Or(o.Calibration, t.Calibration)
	}
	t.Pin = strings.Trim(t.Pin+","+strings.Join(o.pins, ","), ",")
	t.IO, t.Workspace, t.Tune = cmp.Or(narrowest(o.InputTypes), t.IO), cmp.Or(o.workspace, t.Workspace), o.tune || t.Tune
	return t, err
}

// CheckDLA answers a request for a DLA core as trtexec does on a machine that has none.
func (o *Options) CheckDLA() error {
	if o.dla && !o.gpuFallback && o.Model != "" {
		return errors.New("--useDLACore: Trident has no DLA back end, and without --allowGPUFallback no layer may run anywhere else\n" +
			"  fix: add --allowGPUFallback, or leave out --useDLACore")
	}
	if o.dla {
		o.notef("Trident has no DLA back end, so no layer runs on a DLA core: all fall back to the device below")
	}
	return nil
}

// FloatPrecision returns the precision of the layers that --int8 or --fp8 leaves alone in a quantized model.
func (o *Options) FloatPrecision() target.Precision {
	switch {
	case o.fp16, o.fp8: // a model's own float8 reaches tensor cores only beside 16 bits
		return target.FP16
	case o.bf16:
		return target.BF16
	case o.noTF32:
		return target.FP32
	}
	return target.TF32
}
