// Package jit compiles a model when it is first called, for the shapes that it is called with.
//
// The first compile is static, except for axes marked with [MarkDynamic] and ranges that the model
// brings. A call that no engine so far accepts compiles another, in which each axis that has been
// seen to change is dynamic, over as much as the model allows.
package jit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/capture"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// DefaultRecompileLimit is how many compiles may follow the first, unless [WithRecompileLimit] says.
const DefaultRecompileLimit = 8

// ErrRecompileLimit is the error of a call that needs one more compile than the limit allows.
// Calls that an existing engine accepts go on working.
var ErrRecompileLimit = errors.New("the limit on recompiles is reached")

// A Lazy is a model that compiles as it is called. It is safe for concurrent use.
type Lazy struct {
	model  frontend.Model
	target target.Target
	limit  int

	done      atomic.Pointer[[]Compilation] // never changed in place
	compiling chan struct{}                 // held while compiling or closing; it guards what follows
	seen      []capture.Input
	closed    bool
}

// A Compilation is one engine that a Lazy has built.
type Compilation struct {
	// Reason says which guard of the engine before it the call broke.
	Reason string
	Time   time.Duration
	// Engine belongs to the Lazy. It can be saved and described.
	Engine *engine.Engine
}

// An Option changes how [Compile] works.
type Option func(*Lazy)

// WithTarget sets the device, the precision and every other compile setting.
func WithTarget(t target.Target) Option { return func(l *Lazy) { l.target = t } }

// WithRecompileLimit sets how many compiles may follow the first.
func WithRecompileLimit(n int) Option { return func(l *Lazy) { l.limit = max(n, 0) } }

// Compile returns at once. The model is traced and compiled by the first call, which also reports
// any mistake in it.
func Compile(model frontend.Model, options ...Option) *Lazy {
	l := &Lazy{model: model, limit: DefaultRecompileLimit, compiling: make(chan struct{}, 1)}
	l.done.Store(&[]Compilation{})
	for _, option := range options {
		option(l)
	}
	return l
}

// Compilations returns what has been compiled so far, oldest first.
func (l *Lazy) Compilations() []Compilation { return slices.Clone(*l.done.Load()) }

// Run is [engine.Engine.Run], after compiling if no engine accepts the inputs.
func (l *Lazy) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	e, err := l.engineFor(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return e.Run(ctx, inputs...)
}

// RunInto is [engine.Engine.RunInto], after compiling if no engine accepts the inputs.
func (l *Lazy) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	e, err := l.engineFor(ctx, inputs)
	if err != nil {
		return err
	}
	return e.RunInto(ctx, outputs, inputs...)
}

// Close closes every engine.
func (l *Lazy) Close() (err error) {
	l.compiling <- struct{}{}
	defer func() { <-l.compiling }()
	l.closed = true
	for _, c := range *l.done.Load() {
		err = errors.Join(err, c.Engine.Close())
	}
	return err
}

func programOf(e *engine.Engine) *program.Program { return (*executor.Engine)(e).Program() }

// find returns the newest engine whose guards hold.
func (l *Lazy) find(inputs []*tensor.Tensor) *engine.Engine {
	for _, c := range slices.Backward(*l.done.Load()) {
		if programOf(c.Engine).Admits(inputs) {
			return c.Engine
		}
	}
	return nil
}

func (l *Lazy) engineFor(ctx context.Context, inputs []*tensor.Tensor) (*engine.Engine, error) {
	if e := l.find(inputs); e != nil {
		return e, nil
	}
	select {
	case l.compiling <- struct{}{}:
		defer func() { <-l.compiling }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.closed {
		return nil, engine.ErrClosed
	}
	if e := l.find(inputs); e != nil {
		return e, nil // another call compiled it meanwhile
	}
	return l.compile(ctx, inputs)
}

func (l *Lazy) compile(ctx context.Context, inputs []*tensor.Tensor) (*engine.Engine, error) {
	start, done, reason := time.Now(), *l.done.Load(), "first call"
	module, signature, err := capture.Open(l.model)
	if err != nil {
		return nil, err
	}
	asked, err := l.request(capture.Names(signature), inputs)
	if err != nil {
		return nil, err
	}
	io := executor.DTypeOf(l.target.IO)
	p, err := capture.Program(ctx, module, capture.Request{Profiles: [][]capture.Input{asked}, IO: io, AllowUnbounded: true, Spell: spell})
	if err != nil {
		return nil, err
	}
	// A call that the model itself rules out is an error, and uses up no compile.
	if err := p.WithIO(io).Objection(inputs); err != nil {
		return nil, err
	}
	if len(done) > 0 {
		reason = problemOf(programOf(done[len(done)-1].Engine).Objection(inputs))
	}
	if len(done) > l.limit {
		return nil, fmt.Errorf("%w (%d): %s\n  fix: mark the axes that vary with jit.MarkDynamic, or raise jit.WithRecompileLimit", ErrRecompileLimit, l.limit, reason)
	}
	built, err := executor.Build(ctx, p, l.target, executor.Options{})
	if err != nil {
		return nil, err
	}
	for i := range asked {
		asked[i].Example = nil
	}
	l.seen = asked
	l.done.Store(new(append(slices.Clip(done), Compilation{Reason: reason, Time: time.Since(start), Engine: (*engine.Engine)(built)})))
	return (*engine.Engine)(built), nil
}

func problemOf(err error) string {
	if e, ok := errors.AsType[*diag.ShapeError](err); ok {
		return e.Problem
	}
	return fmt.Sprint(err)
}

func spell(input string, axis int, _ string, lo, hi int) string {
	return fmt.Sprintf("jit.MarkDynamic(%s, %d, %d, %d)", input, axis, lo, hi)
}

// request asks for this call's shapes and marks, and for what has varied since the last compile.
func (l *Lazy) request(names []string, inputs []*tensor.Tensor) ([]capture.Input, error) {
	if err := program.CheckCount(names, inputs); err != nil {
		return nil, err
	}
	asked := make([]capture.Input, len(inputs))
	for i, t := range inputs {
		asked[i] = capture.Like(t)
		asked[i].Example = t
		if l.seen != nil && len(l.seen[i].Axes) == t.Rank() {
			for axis, before := range l.seen[i].Axes {
				asked[i].Axes[axis] = widen(before, t.Size(axis))
			}
		}
		for axis, mark := range marksOf(t) {
			size := t.Size(axis)
			if size < mark.min || size > mark.max {
				return nil, &diag.ShapeError{Kind: diag.OutOfRange, Input: names[i], Axis: axis, Min: mark.min, Max: mark.max,
					Problem: fmt.Sprintf("input %q axis %d is %d, but it is marked %s", names[i], axis, size, program.Range(mark.min, mark.max)),
					Fix:     "keep to that, or mark it " + program.Range(min(size, mark.min), max(size, mark.max))}
			}
			asked[i].Axes[axis] = capture.Axis{Mode: capture.Ranged, Min: mark.min, Opt: size, Max: min(mark.max, sym.Unbounded)}
		}
	}
	return asked, nil
}

// widen keeps what was asked of an axis if that covers size, and otherwise makes it dynamic.
func widen(before capture.Axis, size int) capture.Axis {
	if before.Mode == capture.Seen && size == before.Opt || before.Mode != capture.Seen && before.Min <= size && size <= before.Max {
		before.Opt = size
		return before
	}
	return capture.Axis{Mode: capture.Auto, Min: min(size, 1), Opt: size, Max: sym.Unbounded}
}
