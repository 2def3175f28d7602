package optimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

// A recorder takes a module's place while the pipeline runs on the samples.
type recorder struct {
	*jit.Lazy
	names []string
	limit int

	mutex  sync.Mutex
	sample int // the one that the pipeline is running on
	batch  int // its size
	// disagreement is kept, since the pipeline's code may drop a call's error.
	disagreement error
	recording
}

// A recording is what a model received.
type recording struct {
	sightings []sighting // of every call
	dtypes    []tensor.DType
	onGPU     []bool // by input, in the first call
	// kept holds the calls with the lowest hashes. That is a fair draw from them all, and the same in
	// every run, whatever order a concurrent pipeline calls in.
	kept []keptCall
}

type sighting struct {
	sample, batch int
	shapes        [][]int
}

type keptCall struct {
	Call
	hash   uint64
	serial int
}

func (r *recorder) begin(sample, batch int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.sample, r.batch = sample, batch
}

func (r *recorder) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	copied, err := r.admit(inputs)
	if err != nil {
		return nil, err
	}
	outputs, err := r.Lazy.Run(ctx, inputs...)
	if err != nil {
		return nil, err
	}
	return outputs, r.note(outputs, inputs, copied)
}

func (r *recorder) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	copied, err := r.admit(inputs)
	if err != nil {
		return err
	}
	if err := r.Lazy.RunInto(ctx, outputs, inputs...); err != nil {
		return err
	}
	return r.note(outputs, inputs, copied)
}

// admit returns copies of a call's inputs, which the model may change and the pipeline fill again.
func (r *recorder) admit(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if err := program.CheckCount(r.names, inputs); err != nil {
		return nil, err
	}
	r.mutex.Lock()
	err := r.checkAgreement(inputs)
	if r.mutex.Unlock(); err != nil {
		return nil, err
	}
	return cloneAll(inputs)
}

func (r *recorder) checkAgreement(inputs []*tensor.Tensor) error {
	for i := 0; len(r.sightings) > 0 && i < len(inputs); i++ {
		if first := r.sightings[0]; inputs[i].DType() != r.dtypes[i] || inputs[i].Rank() != len(first.shapes[i]) {
			err := fmt.Errorf("input %q is %v in sample %d, but %v%v in sample %d\n  fix: give it one type and rank in every call, or wrap the model under a second name",
				r.names[i], inputs[i], r.sample, r.dtypes[i], first.shapes[i], first.sample)
			r.disagreement = cmp.Or(r.disagreement, err)
			return err
		}
	}
	return nil
}

func (r *recorder) note(outputs, inputs, copied []*tensor.Tensor) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.checkAgreement(inputs); err != nil { // a concurrent call may have come first
		return err
	}
	seen, hash := sighting{sample: r.sample, batch: r.batch}, xxh3.New()
	for _, t := range copied {
		seen.shapes = append(seen.shapes, t.Shape())
		_, _ = hash.WriteString(t.String()) // a hash takes everything
		_, _ = hash.Write(t.Bytes())
	}
	for i := len(r.dtypes); i < len(inputs); i++ {
		r.dtypes, r.onGPU = append(r.dtypes, inputs[i].DType()), append(r.onGPU, inputs[i].Device() != nil)
	}
	r.sightings = append(r.sightings, seen)
	return r.keep(keptCall{Call{Sample: r.sample, Inputs: copied}, hash.Sum64(), len(r.sightings)}, outputs)
}

func (r *recorder) keep(call keptCall, outputs []*tensor.Tensor) (err error) {
	place, _ := slices.BinarySearchFunc(r.kept, call.hash, func(k keptCall, hash uint64) int { return cmp.Compare(k.hash, hash) })
	if place >= r.limit {
		return nil
	}
	if call.Want, err = cloneAll(outputs); err != nil {
		return err
	}
	if r.kept = slices.Insert(r.kept, place, call); len(r.kept) > r.limit {
		r.kept = slices.Delete(r.kept, r.limit, len(r.kept))
	}
	return nil
}

func (r *recorder) objection() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.disagreement
}

// calls returns the kept calls in the order in which they were made.
func (r *recording) calls() (calls []Call) {
	for _, k := range slices.SortedFunc(slices.Values(r.kept), func(a, b keptCall) int { return a.serial - b.serial }) {
		calls = append(calls, k.Call)
	}
	return calls
}

// digest identifies the kept calls by their inputs.
func (r *recording) digest() string {
	hashes := make([]uint64, len(r.kept))
	for i, k := range r.kept {
		hashes[i] = k.hash
	}
	return digestOf(hashes)
}

func cloneAll(tensors []*tensor.Tensor) (clones []*tensor.Tensor, err error) {
	clones = make([]*tensor.Tensor, len(tensors))
	for i := 0; err == nil && i < len(tensors); i++ {
		clones[i], err = tensors[i].Clone()
	}
	return clones, err
}

// record runs the pipeline on each sample with recorders in the modules' places.
func record[T any](ctx context.Context, jobs []*job, run func(context.Context, T) error, samples []Sample[T]) (err error) {
	recorders := make([]*recorder, len(jobs))
	for i, j := range jobs {
		recorders[i] = &recorder{Lazy: compileLazily(j.model, j.config.referenceTarget()), names: j.inputNames(), limit: j.config.SampleCount}
		usual := j.module.exchange(recorders[i])
		defer func() {
			err = errors.Join(err, j.module.exchange(usual).Close())
			j.recording = recorders[i].recording
		}()
	}
	for number, sample := range samples {
		if err := ctx.Err(); err != nil {
			return err
		}
		jobs[0].progress.show("recording sample %d of %d", number+1, len(samples))
		for _, r := range recorders {
			r.begin(number, sample.Batch)
		}
		err := guarded(func() error { return run(ctx, sample.Data) })
		for i, r := range recorders {
			if dropped := r.objection(); dropped != nil && !errors.Is(err, dropped) {
				return jobs[i].module.blame(dropped)
			}
		}
		if err != nil {
			return fmt.Errorf("sample %d: %w", number, err)
		}
	}
	return nil
}

// guarded turns a panic in a user's function into an error.
func guarded(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return f()
}
