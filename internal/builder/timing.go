package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/target"
)

// ErrNoRanges reports int8 or fp8 without calibration.
var ErrNoRanges = errors.New("needs the range of each layer's input, and none were given\n  fix: for -calibration=FILE, " + quantize.HowToCalibrate)

// ErrTimingOnly reports a call to an engine whose ranges were made up.
var ErrTimingOnly = errors.New("the engine's ranges are made up, so it can be timed but gives no answers\n  fix: " +
	quantize.HowToCalibrate + ", and load the engine with -precision=int8 -calibration=FILE, or the same for fp8")

type timingKey struct{}

// ForTiming returns the context of a caller who only times calls, and reads no answer. With it, int8 or fp8
// without calibration makes up its ranges. A model that is quantized already needs none: its float
// layers then take the given precision.
func ForTiming(ctx context.Context, floatLayers target.Precision) context.Context {
	return context.WithValue(ctx, timingKey{}, floatLayers)
}

func (e *Engine) doWithoutRanges(ctx context.Context, options Options) error {
	floatLayers, timing := ctx.Value(timingKey{}).(target.Precision)
	savedSo := options.Saved != nil && options.Saved.Calibration == nil && (options.sameTarget || e.inherits("precision"))
	switch _, layers := quantize.WeightedLayers(e.traced.Graph); {
	case len(layers) == 0:
	case quantize.IsQuantized(e.traced.Graph) && timing:
		e.Target.Precision, e.Settings = floatLayers, slices.Clone(e.Settings)
		e.Settings[slices.IndexFunc(e.Settings, func(s Setting) bool { return s.Key == "precision" })].Value = string(floatLayers)
		e.notef("the model is quantized already, so its float layers are left in %s", floatLayers)
	case timing || savedSo:
		e.report.TimingOnly = true
	case quantize.IsQuantized(e.traced.Graph):
		return fmt.Errorf("%s was asked for without calibration, but the model is quantized already\n  fix: leave out -precision=%[1]s, or ask for fp16 to narrow its float layers", e.Target.Precision)
	default:
		return fmt.Errorf("%s %w", e.Target.Precision, ErrNoRanges)
	}
	return nil
}

// mayAnswer returns why a call cannot be served, if it cannot.
func (b *build) mayAnswer(ctx context.Context) error {
	if b.report.TimingOnly && ctx.Value(timingKey{}) == nil {
		return ErrTimingOnly
	}
	return nil
}
