package optimize

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Config says what to try and how to choose. A field that is zero takes its default. Where several
// are given, the fields that a later one sets win.
type Config struct {
	// Workspace is the folder for the results, "trident-workspace" by default.
	Workspace string
	// SampleCount is the most calls of a model that variants are checked on, 100 by default.
	// Ranges come from all the calls.
	SampleCount int
	// Batching, true by default, says that axis 0 is a batch: its range starts at 1, and other sizes
	// of it are timed.
	Batching *bool
	// InputNames and OutputNames replace the model's own, in order.
	InputNames, OutputNames []string

	// Target holds the settings that the variants share. With no Device, they are built for the CPU,
	// and for the GPU if there is one. A Precision or a Tactic is tried besides those listed below.
	Target target.Target
	// Precisions lists those to try besides fp32. By default that is all of them, or only Target's.
	Precisions []target.Precision
	// Tactics lists families of GPU kernels to try, in each precision, besides the default choice.
	Tactics []target.Tactic
	// Custom holds further variants by name, each with all of its settings.
	Custom map[string]target.Target
	// ModelPrecision, fp32 by default, is that of the unoptimised model: what variants are compared
	// with, and what serves a call outside the recorded range.
	ModelPrecision target.Precision

	// Tolerance is the most [Variant.Error] that passes, 0.01 by default.
	Tolerance float64
	// Verify is a further check, which rejects a variant by returning an error.
	Verify func(model, variant string, calls []Call) error

	// Strategy is [MinLatency] by default.
	Strategy Strategy
	// MaxBatch ends the search for the largest useful batch, at 256 by default.
	MaxBatch int
	// TimingWindow is the least time for which each batch size is timed, 200 ms by default.
	TimingWindow time.Duration

	// Logger is slog's default, by default.
	Logger *slog.Logger
	// Verbose logs each step of the work.
	Verbose bool
	// Debug writes the calls that are checked, and each variant's outputs, to the workspace as .npy.
	Debug bool
}

// A Call is one recorded call of a model, as [Config.Verify] sees it. The tensors are on the host,
// and must not be changed.
type Call struct {
	// Sample is the position of the sample that led to the call.
	Sample int
	Inputs []*tensor.Tensor
	// Got holds the variant's outputs, and Want the unoptimised model's.
	Got, Want []*tensor.Tensor
}

// Clone returns a copy that shares no slice, map or flag with c.
func (c Config) Clone() Config {
	if c.Batching != nil {
		c.Batching = new(*c.Batching)
	}
	c.InputNames, c.OutputNames = slices.Clone(c.InputNames), slices.Clone(c.OutputNames)
	c.Precisions, c.Tactics, c.Custom = slices.Clone(c.Precisions), slices.Clone(c.Tactics), maps.Clone(c.Custom)
	return c
}

// ToMap returns the settings, with the defaults filled in, as values that can be written as JSON.
// It says whether there is a Verify function, and leaves out the Logger.
func (c Config) ToMap() map[string]any {
	c = c.withDefaults().Clone()
	return map[string]any{
		"workspace": c.Workspace, "sample_count": c.SampleCount, "batching": *c.Batching,
		"input_names": c.InputNames, "output_names": c.OutputNames,
		"target": c.Target, "precisions": c.Precisions, "tactics": c.Tactics, "custom": c.Custom, "model_precision": c.ModelPrecision,
		"tolerance": c.Tolerance, "verify": c.Verify != nil,
		"strategy": c.Strategy, "max_batch": c.MaxBatch, "timing_window": c.TimingWindow.String(),
		"verbose": c.Verbose, "debug": c.Debug,
	}
}

// with returns c with the fields that the layers set.
func (c Config) with(layers ...Config) Config {
	for _, layer := range layers {
		for field, value := range reflect.ValueOf(layer).Fields() {
			if !value.IsZero() {
				reflect.ValueOf(&c).Elem().FieldByIndex(field.Index).Set(value)
			}
		}
	}
	return c
}

func (c Config) withDefaults() Config {
	defaults := Config{Workspace: "trident-workspace", SampleCount: 100, Batching: new(true), ModelPrecision: target.FP32,
		Tolerance: 0.01, Strategy: MinLatency, MaxBatch: 256, TimingWindow: 200 * time.Millisecond, Logger: slog.Default()}
	if c.Target.Precision == "" {
		defaults.Precisions = []target.Precision{target.TF32, target.FP16, target.BF16, target.INT8, target.FP8}
	}
	return defaults.with(c)
}

func (c Config) validate() error {
	switch {
	case c.SampleCount < 0 || c.MaxBatch < 0 || c.MaxBatch > 1<<20 || c.TimingWindow < 0:
		return errors.New("the config's SampleCount, MaxBatch and TimingWindow cannot be negative, nor its MaxBatch above 1048576")
	case c.Tolerance < 0 || math.IsNaN(c.Tolerance) || math.IsInf(c.Tolerance, 0):
		return fmt.Errorf("the tolerance is %v\n  fix: give a positive number, such as 0.01", c.Tolerance)
	case builder.NeedsCalibration(c.ModelPrecision):
		return fmt.Errorf("the config's ModelPrecision cannot be %s, which needs calibrating\n  fix: list %[1]s in Precisions", c.ModelPrecision)
	}
	return c.referenceTarget().Validate()
}

// referenceTarget returns the target of the unoptimised model.
func (c Config) referenceTarget() target.Target {
	t := withoutCalibration(c.Target)
	t.Precision, t.Tactic, t.Tune = cmp.Or(c.ModelPrecision, target.FP32), "", false
	return t
}

func withoutCalibration(t target.Target) target.Target {
	t.Calibration, t.CalibrationCalls = "", 0
	return t
}
