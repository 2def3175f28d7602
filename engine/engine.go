// Package engine runs, saves and loads compiled models. Packages jit, aot and export make them.
//
// An [Engine] never changes, never compiles while it runs, and may be called from any number of
// goroutines; only a target's CalibrationCalls makes an exception. [Engine.Save] and [Load] carry it
// to another process, GPU or version of Trident, and [Engine.Refit] makes one with other weights.
package engine

import (
	"cmp"
	"context"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// An Engine is a model compiled for a range of shapes. It is safe for concurrent use: each call
// gets its own stream and arena, and all share the weights.
type Engine builder.Engine

// A Runner is what all three entry points return: an [Engine], or jit's lazy equivalent.
type Runner interface {
	Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error)
	RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error
	Close() error
}

// ErrClosed is the error of any use of an engine after Close.
var ErrClosed = builder.ErrClosed

func (e *Engine) core() *builder.Engine { return (*builder.Engine)(e).OrAbsent() }

// Run computes the outputs, and waits for them. They are on the GPU if an input is, and otherwise
// on the host. Shapes outside the engine's range give a *diag.ShapeError; Run never compiles.
// An input that the model changes is updated in its tensor. A model that reads state needs a [Session].
func (e *Engine) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	outputs := make([]*tensor.Tensor, len(e.core().Program().Outputs))
	if err := e.RunInto(ctx, outputs, inputs...); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunNamed is Run with the inputs by name. Each output is there under its [Port]'s name, and under its alias.
func (e *Engine) RunNamed(ctx context.Context, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	p := e.core().Program()
	ordered, err := program.InOrder(p.InputNames(), inputs)
	if err = cmp.Or(e.core().Refusal(), err); err != nil {
		return nil, err
	}
	outputs, err := e.Run(ctx, ordered...)
	if err != nil {
		return nil, err
	}
	return p.ByName(outputs), nil
}

// RunInto is Run with the caller's output tensors, which must have the types and shapes of this
// call's results. An entry that is nil is replaced by a new tensor, so a loop can pass the same
// slice each time. Tensors on the engine's device are read and written in place, and once a shape
// has been seen the call allocates nothing, unless the model has loops or sizes that depend on data.
func (e *Engine) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return e.core().Run(ctx, executor.Call{}, outputs, inputs)
}

// RunOnStream is RunInto on a CUDA stream of the caller's (a CUstream in the GPU's primary
// context), after the work that is already in it. It waits for the stream. 0 is the default stream.
func (e *Engine) RunOnStream(ctx context.Context, stream uintptr, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return e.core().Run(ctx, executor.Call{Stream: cmp.Or(stream, backend.DefaultStream)}, outputs, inputs)
}

// StartOnStream is RunOnStream without the wait: the outputs are ready for the work that is put in the
// stream afterwards, and until then the tensors that are on the GPU must keep their memory. It still
// waits for a size or a branch that depends on data, such as the number of real tokens in a large
// padded batch, and for an output on the host. A bad index that the GPU meets after the call has
// returned is the error of a later call.
func (e *Engine) StartOnStream(ctx context.Context, stream uintptr, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return e.core().Run(ctx, executor.Call{Stream: cmp.Or(stream, backend.DefaultStream), Detached: true}, outputs, inputs)
}

// Close waits for the calls in progress, and releases the engine's memory. An engine that is
// dropped without Close is released when the garbage collector finds it, which may be much later.
func (e *Engine) Close() error { return e.core().Close() }

// Save writes the engine to a file, which is replaced whole or not at all. The file holds the
// graph, weights, ranges, target and compiled kernels, so it runs without the model.
func (e *Engine) Save(path string) error {
	if err := e.core().Refusal(); err != nil {
		return err
	}
	return atomicfile.Write(path, e.core().Encode)
}

// Refit returns a new engine in which copies of the given tensors replace the weights that have
// their names, as [Engine.Weights] lists them. Each must have its weight's type and shape, or the
// error is a *diag.WeightError. e is unchanged, and goes on serving until it is closed.
//
// The new engine uses e's kernels. The exception is a kernel that has a weight's value in its code,
// because the weight has one element, or comes to one value throughout. If that value changes the
// kernel is compiled again, and the notes in the new engine's [Report] say so.
func (e *Engine) Refit(ctx context.Context, weights map[string]*tensor.Tensor) (*Engine, error) {
	refitted, err := e.core().Refit(ctx, weights)
	return (*Engine)(refitted), err
}

// A LoadOption changes how [Load] works.
type LoadOption func(*loading)

type loading struct{ target *target.Target }

// WithTarget rebuilds a saved engine for a target other than its own.
func WithTarget(t target.Target) LoadOption { return func(l *loading) { l.target = &t } }

// Load reads a saved engine. On the kind of GPU that it was built on, it compiles no kernel.
// On another kind, or where there is no GPU, it is rebuilt, and the notes in its [Report] say so.
func Load(ctx context.Context, path string, options ...LoadOption) (*Engine, error) {
	var settings loading
	for _, option := range options {
		if option != nil {
			option(&settings)
		}
	}
	contents, err := store.Load(path, store.EngineFile)
	if err != nil {
		return nil, err
	}
	build := builder.Options{Saved: contents, SavedTarget: true}
	t, err := target.Parse(contents.Target)
	if settings.target != nil {
		t, build.SavedTarget, err = *settings.target, false, nil
	}
	if err != nil {
		return nil, &diag.FileError{Path: path, Problem: err.Error(), Err: err}
	}
	built, err := builder.Build(ctx, contents.Program, t, build)
	return (*Engine)(built), err
}

// Compilations returns how many engines this process has built, loaded or refitted, through any entry point.
// It does not move while an engine serves its range.
func Compilations() int { return builder.Builds() }
