package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

var errNothingToQuantize = errors.New("the model has no float32 layer with weights")

// calibrate makes the cache for an int8 or fp8 variant that brings none, unless an earlier run made it.
func (j *job) calibrate(ctx context.Context, v *Variant) (err error) {
	if v.Target.Calibration != "" || j.calibration != "" {
		return nil
	}
	var names []string // a Go model's may be source lines, which the fingerprint leaves out
	_, layers := quantize.NameLayers(j.searched.Graph)
	for _, l := range layers {
		if l.Weighted {
			names = append(names, l.Name)
		}
	}
	if len(names) == 0 {
		return errNothingToQuantize
	}
	name := fmt.Sprintf("int8-%s.calibration", digestOf(j.fingerprint, j.recording.digest(), names))
	if _, unusable := engine.LoadCalibration(j.folder.path(name)); unusable != nil {
		j.show(v, "calibrating on %d calls", len(j.calls))
		if err := j.writeCalibration(ctx, Config{Target: v.Target}.referenceTarget(), j.folder.path(name)); err != nil {
			return err
		}
	}
	j.calibration = name
	return nil
}

func (j *job) writeCalibration(ctx context.Context, t target.Target, path string) (err error) {
	e, err := build(ctx, j.searched, t)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	samples := make([][]*tensor.Tensor, len(j.calls))
	for i, call := range j.calls {
		samples[i] = call.Inputs
	}
	calibration, err := e.Calibrate(ctx, samples...)
	if err != nil {
		return fmt.Errorf("calibrating: %w", err)
	}
	return calibration.Save(path)
}

// targetOf returns what a variant is built with. Its status has no path into the workspace, which may be moved.
func (j *job) targetOf(v *Variant) target.Target {
	t := v.Target
	if builder.NeedsCalibration(t.Precision) && t.Calibration == "" {
		t.Calibration = j.folder.path(j.calibration)
	}
	return t
}

// adviceOnPins returns lines that name the layers which lose most in an int8 variant, or else nothing.
func (j *job) adviceOnPins(v *Variant) string {
	const shown = 5
	if v.Target.Precision != target.INT8 {
		return ""
	}
	calibration, err := engine.LoadCalibration(j.targetOf(v).Calibration)
	if err != nil {
		return ""
	}
	pins := strings.FieldsFunc(v.Target.Pin, func(r rune) bool { return r == ',' })
	worst := filter(calibration.Layers(), func(l engine.LayerLoss) bool {
		return !slices.ContainsFunc(pins, func(pin string) bool {
			return len(quantize.Matching([]quantize.Layer{{Name: l.Name}}, pin[:strings.LastIndexByte(pin, ':')])) > 0
		})
	})
	if len(worst) == 0 {
		return ""
	}
	var losses []string
	for _, l := range worst[:min(len(worst), shown)] {
		losses = append(losses, fmt.Sprintf("%q (%.2f%%)", l.Name, 100*l.Loss))
		pins = append(pins, strings.ReplaceAll(l.Name, ",", "*")+":fp16") // a comma would end the pin
	}
	_, option, _ := strings.Cut(target.Target{Pin: strings.Join(pins, ",")}.String(), " ")
	return fmt.Sprintf("\nthe layers that lose most are %s\nfix: keep them, or the first few, in fp16 with the target's option %s", strings.Join(losses, ", "), option)
}
