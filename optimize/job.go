package optimize

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/program"
)

// A job is the optimising of one model.
type job struct {
	module    *Module
	model     frontend.Module // under the config's names
	signature frontend.Signature
	config    Config
	chooser   chooser
	folder    folder
	progress  progress
	status    ModelStatus

	recording recording
	calls     []Call
	// searched is the model traced for batches up to the config's limit, which is what is tried.
	searched    *program.Program
	fingerprint string // of the model over the recorded range

	calibration string // the name of the cache, once a variant has needed it

	earlier, trials map[string]trial // from earlier runs, and in this one
}

// newJob finds what is wrong with a model's config or folder before any long work is done.
func newJob(m *Module, general Config, step *atomic.Pointer[string]) (j *job, err error) {
	c := general.with(m.config).withDefaults()
	j = &job{module: m, config: c, folder: folderOf(c.Workspace, m.name), progress: progress{step: step}, trials: map[string]trial{}}
	j.status = ModelStatus{Name: m.name, Folder: string(j.folder), Strategy: c.Strategy}
	if c.Verbose {
		j.progress.logger = c.Logger
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	if j.model, j.signature, err = openModel(m.model, c.InputNames, c.OutputNames); err != nil {
		return nil, err
	}
	if j.status.Variants, err = listVariants(c); err != nil {
		return nil, err
	}
	if j.chooser, err = c.Strategy.parse(j.status.Variants); err != nil {
		return nil, err
	}
	_, err = j.folder.readTrials()
	return j, err
}

func (j *job) inputNames() []string { return capture.Names(j.signature) }

func (j *job) show(v *Variant, format string, args ...any) {
	j.progress.show("%s, %s: %s", printable(j.module.name), printable(v.Name), fmt.Sprintf(format, args...))
}

func (j *job) run(ctx context.Context) (err error) {
	j.calls = j.recording.calls()
	j.status.Calls, j.status.Checked = len(j.recording.sightings), len(j.calls)
	j.progress.show("%s: tracing", printable(j.module.name))
	err = j.trace(ctx, *j.config.Batching)
	if err != nil && *j.config.Batching {
		err = j.trace(ctx, false) // the model's code may need the one batch size that it saw as a number
	}
	if err != nil {
		return err
	}
	j.progress.show("%s: waiting for any other run in its folder", printable(j.module.name))
	lock, err := j.folder.lock(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	j.earlier, err = j.folder.readTrials()
	for i := 0; err == nil && i < len(j.status.Variants); i++ {
		if v := &j.status.Variants[i]; v.Outcome != Skipped {
			err = j.try(ctx, v)
		}
	}
	if err != nil {
		return err
	}
	return j.conclude(ctx)
}

func (j *job) trace(ctx context.Context, batching bool) error {
	inputs := inferInputs(j.signature, &j.recording, batching)
	recorded, err := traceOver(ctx, j.model, inputs)
	if err != nil {
		return err
	}
	narrowTo(inputs, recorded.Profiles[0])
	j.status.Inputs = inputs
	if j.searched, err = traceOver(ctx, j.model, withBatchUpTo(inputs, j.config.MaxBatch)); err != nil {
		return err
	}
	j.fingerprint, err = fingerprint(recorded)
	return err
}

// conclude saves the best variant for each device, and then the status that points at them.
func (j *job) conclude(ctx context.Context) error {
	best := j.chooser.choose(j.status.Variants)
	if len(best) == 0 {
		return fmt.Errorf("no variant both passes its checks and suits the strategy\n%s  fix: change the tolerance, the Verify function or the strategy, or add variants",
			variantTable(j.status.Variants))
	}
	for _, o := range best {
		if err := j.save(ctx, o); err != nil {
			return fmt.Errorf("variant %q: %w", o.Name, err)
		}
	}
	saved := savedStatus{formatVersion, j.status, j.searched.Outputs, j.config.ModelPrecision, j.fingerprint}
	saved.Folder = "" // a workspace may be moved
	if err := j.folder.write(statusFile, saved); err != nil {
		return err
	}
	return errors.Join(j.folder.write(trialsFile, savedTrials{formatVersion, j.trials}), j.folder.sweep())
}

// save builds a variant for the recorded range, and for the batch that it won at.
func (j *job) save(ctx context.Context, o offer) (err error) {
	j.show(o.Variant, "saving")
	p, err := traceOver(ctx, j.model, withBatchUpTo(j.status.Inputs, o.at.Batch))
	if err != nil {
		return err
	}
	key, err := j.keyOf(o.Variant)
	if err != nil {
		return err
	}
	e, err := build(ctx, p, j.targetOf(o.Variant))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	// A range changes no bit of the results, but an axis that is no longer dynamic may.
	if len(p.Symbols) != len(j.searched.Symbols) {
		var verdict error
		if o.Error, verdict, err = j.check(ctx, o.Variant, e); err != nil || verdict != nil {
			return errors.Join(err, verdict)
		}
	}
	o.Engine = fmt.Sprintf("%s-%s.engine", o.Target.Device, digestOf(key, o.at.Batch))
	return e.Save(j.folder.path(o.Engine))
}
