package optimize

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/store"
)

// A trial is what was measured of a variant. It holds no verdict, which depends on the config.
type trial struct {
	Error   float64  `json:"error"`
	Timings []Timing `json:"timings,omitempty"` // none unless it has passed
}

// keyOf digests all that a variant's trial depends on.
func (j *job) keyOf(v *Variant) (string, error) {
	settled, err := builder.Settle(v.Target)
	if err != nil {
		return "", err
	}
	t := settled.Target
	var ranges []byte
	if t.Calibration != "" {
		if ranges, err = store.ReadFile(t.Calibration); err != nil {
			return "", err
		}
	}
	device, err := deviceName(t)
	c := j.config
	return digestOf(j.fingerprint, j.recording.digest(), j.recording.onGPU, t, string(ranges), device, c.ModelPrecision, c.MaxBatch, c.TimingWindow), err
}

// try gives a variant its outcome. Its error is one that ends the whole run.
func (j *job) try(ctx context.Context, v *Variant) error {
	key, err := j.keyOf(v)
	var t trial
	var verdict error
	if err == nil && builder.NeedsCalibration(v.Target.Precision) {
		err = j.calibrate(ctx, v)
	}
	if err == nil {
		t, verdict, err = j.resume(ctx, v, key)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errNothingToQuantize):
		v.Outcome, v.Reason = Skipped, err.Error()
		return nil
	case err != nil:
		v.Outcome, v.Reason = Failed, err.Error()
		return nil
	case verdict != nil:
		v.Outcome, v.Reason, v.Error = Rejected, verdict.Error()+j.adviceOnPins(v), t.Error
	default:
		v.Outcome, v.Error, v.Timings, v.Throughput = Passed, t.Error, t.Timings, mostThroughput(t.Timings).Throughput
		v.Latency = t.Timings[j.usualAmong(t.Timings)].Latency
	}
	j.trials[key] = t
	all := maps.Clone(j.trials)
	for key, t := range j.earlier { // they may be of variants still to come
		if _, redone := all[key]; !redone {
			all[key] = t
		}
	}
	return j.folder.write(trialsFile, savedTrials{formatVersion, all})
}

// usualAmong returns the position of the timing at the usual batch, or -1.
func (j *job) usualAmong(timings []Timing) int {
	usual, _ := usualBatch(j.status.Inputs)
	return slices.IndexFunc(timings, func(t Timing) bool { return t.Batch == usual })
}

// resume does what an earlier run left undone of a trial. The verdict is why the variant is rejected.
func (j *job) resume(ctx context.Context, v *Variant, key string) (t trial, verdict, err error) {
	t, known := j.earlier[key]
	known = known && !holdsNaN(j.calls) // a workspace may remember passing what matched the model's own NaN
	timed := j.usualAmong(t.Timings) >= 0
	// Nothing can tell whether a Verify function is the one that it was, so it is always asked again.
	if verdict = j.judge(t.Error); known && !j.config.Debug && (verdict != nil || timed && j.config.Verify == nil) {
		j.show(v, "measured by an earlier run")
		return t, verdict, nil
	}
	j.show(v, "building")
	e, err := build(ctx, j.searched, j.targetOf(v))
	if err != nil {
		return t, nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	if t.Error, verdict, err = j.check(ctx, v, e); err == nil && verdict == nil && !timed {
		t.Timings, err = j.time(ctx, v, e)
	}
	return t, verdict, err
}

func (j *job) check(ctx context.Context, v *Variant, e *engine.Engine) (difference float64, verdict, err error) {
	j.show(v, "checking %d calls", len(j.calls))
	calls, err := replay(ctx, e, j.calls)
	if err == nil && j.config.Debug {
		err = j.folder.writeDebug(v.Name, calls)
	}
	if err == nil {
		difference, err = worstError(calls)
	}
	if verdict = j.judge(difference); err != nil || verdict != nil || j.config.Verify == nil {
		return difference, verdict, err
	}
	if refusal := guarded(func() error { return j.config.Verify(j.module.name, v.Name, calls) }); refusal != nil {
		verdict = fmt.Errorf("the Verify function refuses it: %s", strings.TrimSpace(refusal.Error()))
	}
	return difference, verdict, nil
}

func (j *job) judge(difference float64) error {
	switch {
	case difference == incomparable:
		return errors.New("an output has another shape, or is NaN, or is infinite or not zero where the model's is otherwise")
	case difference > j.config.Tolerance:
		return fmt.Errorf("its error is above the tolerance of %v", j.config.Tolerance)
	}
	return nil
}
