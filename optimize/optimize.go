package optimize

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/trident-compiler/trident/internal/program"
)

// A Sample is one request to a pipeline.
type Sample[T any] struct {
	// Batch is the number of items in the request. It shows which axes grow with the batch, and how fast.
	Batch int
	Data  T
}

// Optimize calls run on each sample, and records what the pipeline's models receive. For each model
// it then infers the shapes, builds the variants, checks and times them, and saves the strategy's
// choice in the workspace. A variant that fails a check is never chosen.
//
// What an earlier run measured for the same model, samples and settings is reused, so one that was
// killed resumes. The status is returned even with an error, for the models that were tried.
// The modules are not switched: [Pipeline.LoadOptimized] does that.
func Optimize[T any](ctx context.Context, p *Pipeline, run func(context.Context, T) error, samples []Sample[T], config ...Config) (Status, error) {
	var status Status
	err := p.exclusively(ctx, func(modules []*Module) error {
		if err := checkSamples(modules, run, samples); err != nil {
			return err
		}
		var step atomic.Pointer[string]
		defer drawSteps(&step)()
		jobs := make([]*job, len(modules))
		for i, m := range modules {
			var err error
			if jobs[i], err = newJob(m, Config{}.with(config...), &step); err != nil {
				return m.blame(err)
			}
		}
		if err := record(ctx, jobs, run, samples); err != nil {
			return err
		}
		if i := slices.IndexFunc(jobs, func(j *job) bool { return len(j.recording.sightings) == 0 }); i >= 0 {
			return fmt.Errorf("model %q was never called, in any of the %d samples\n  fix: add a sample that reaches it, or do not wrap it", jobs[i].module.name, len(samples))
		}
		for i, j := range jobs {
			err := j.run(ctx)
			if !slices.ContainsFunc(j.status.Variants, func(v Variant) bool { return v.Outcome == "" }) {
				status.Models = append(status.Models, j.status)
			}
			if err != nil {
				return j.module.blame(err)
			}
			jobs[i] = nil // its recorded tensors can go
		}
		return nil
	})
	return status, err
}

func checkSamples[T any](modules []*Module, run func(context.Context, T) error, samples []Sample[T]) error {
	var names []string
	for _, m := range modules {
		names = append(names, m.name)
	}
	switch i := slices.IndexFunc(samples, func(s Sample[T]) bool { return s.Batch < 0 }); {
	case run == nil:
		return errors.New("the function that runs the pipeline is nil")
	case len(samples) == 0:
		return fmt.Errorf("there are no samples to optimise %s with\n  fix: give some typical requests, the smallest and the largest among them", program.Quoted(names))
	case i >= 0:
		return fmt.Errorf("sample %d has the batch size %d\n  fix: give the number of items in it", i, samples[i].Batch)
	}
	return nil
}
