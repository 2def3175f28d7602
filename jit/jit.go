// Package jit compiles a model when it is first called, for the shapes that it is called with.
//
// The first compile is static, except for axes marked with [MarkDynamic] and ranges that the model
// brings. A call that no engine so far accepts compiles another, in which each axis that has been
// seen to change is dynamic, over as much as the model allows.
package jit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// DefaultRecompileLimit is how many compiles may follow the first, unless [WithRecompileLimit] says.
const DefaultRecompileLimit = 8

// maxSpecialized is how many engines a target that asks to Specialize gets by default. Later calls
// compile as if it did not ask, with the usual limit on top.
const maxSpecialized = 64

// ErrRecompileLimit is the error of a call that needs one more compile than the limit allows.
// Calls that an existing engine accepts go on working.
var ErrRecompileLimit = errors.New("the limit on recompiles is reached")

// A Lazy is a model that compiles as it is called. It is safe for concurrent use.
type Lazy struct {
	model  frontend.Model
	target target.Target
	limit  int // or -1 for the default

	done      atomic.Pointer[[]compiled] // never changed in place
	compiling chan struct{}              // held while compiling or closing; it guards what follows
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
	l := &Lazy{model: model, limit: -1, compiling: make(chan struct{}, 1)}
	for _, option := range options {
		if option != nil {
			option(l)
		}
	}
	return l
}

// Compilations returns what has been compiled so far, oldest first.
func (l *Lazy) Compilations() (all []Compilation) {
	for _, c := range l.compilations() {
		all = append(all, c.Compilation)
	}
	return all
}

func (l *Lazy) compilations() []compiled {
	if l == nil || l.done.Load() == nil {
		return nil
	}
	return *l.done.Load()
}

// made reports whether l came from Compile.
func (l *Lazy) made() bool { return l != nil && l.compiling != nil }

// Run is [engine.Engine.Run], after compiling if no engine accepts the inputs.
func (l *Lazy) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	e, err := l.engineFor(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return e.Run(ctx, inputs...)
}

// RunNamed is [engine.Engine.RunNamed].
func (l *Lazy) RunNamed(ctx context.Context, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	if !l.made() {
		return nil, errors.New("the Lazy is nil, or did not come from Compile")
	}
	ordered, err := l.inOrder(inputs)
	if err != nil {
		return nil, err
	}
	e, err := l.engineFor(ctx, ordered)
	if err != nil {
		return nil, err
	}
	return e.RunNamed(ctx, inputs)
}

// inOrder takes the names from an engine that has them all, and only otherwise from the model, which may be slow to open.
func (l *Lazy) inOrder(inputs map[string]*tensor.Tensor) ([]*tensor.Tensor, error) {
	for _, c := range slices.Backward(l.compilations()) {
		if ordered, err := program.InOrder(c.program.InputNames(), inputs); err == nil {
			return ordered, nil
		}
	}
	_, signature, err := capture.OpenFor(l.model, len(inputs), slices.Collect(maps.Keys(inputs))...)
	if err != nil {
		return nil, err
	}
	return program.InOrder(capture.Names(signature), inputs)
}

// RunInto is [engine.Engine.RunInto], after compiling if no engine accepts the inputs.
func (l *Lazy) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	e, err := l.engineFor(ctx, inputs)
	if err != nil {
		return err
	}
	return e.RunInto(ctx, outputs, inputs...)
}

// NewSession is [engine.Engine.NewSession]. The session compiles as the Lazy does, and takes its state
// from one engine to the next. That state can be read, set or saved once the model has been compiled.
func (l *Lazy) NewSession() (*engine.Session, error) {
	if !l.made() {
		return nil, errors.New("the Lazy is nil, or did not come from Compile")
	}
	var latest *engine.Engine
	if done := l.compilations(); len(done) > 0 {
		latest = done[len(done)-1].Engine
	}
	s, err := builder.NewSession((*builder.Engine)(latest), builder.Source{InOrder: l.inOrder, Choose: func(ctx context.Context, inputs []*tensor.Tensor) (*builder.Engine, error) {
		e, err := l.engineFor(ctx, inputs)
		return (*builder.Engine)(e), err
	}})
	return (*engine.Session)(s), err
}

// Close closes every engine.
func (l *Lazy) Close() (err error) {
	if !l.made() {
		return nil
	}
	l.compiling <- struct{}{}
	defer func() { <-l.compiling }()
	l.closed = true
	for _, c := range l.compilations() {
		err = errors.Join(err, c.Engine.Close())
	}
	return err
}

// A compiled is a Compilation with the guards of its engine.
type compiled struct {
	Compilation
	program *program.Program
}

// find returns the newest engine whose guards hold.
func (l *Lazy) find(inputs []*tensor.Tensor) compiled {
	for _, c := range slices.Backward(l.compilations()) {
		if c.program.Admits(inputs) {
			return c
		}
	}
	return compiled{}
}

func (l *Lazy) engineFor(ctx context.Context, inputs []*tensor.Tensor) (*engine.Engine, error) {
	if !l.made() || ctx == nil {
		return nil, errors.New("the context or the Lazy is nil, or the Lazy did not come from Compile")
	}
	if c := l.find(inputs); c.Engine != nil {
		if anyStray(inputs) {
			return c.Engine, checkMarks(c.program.InputNames(), inputs)
		}
		return c.Engine, nil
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
	if c := l.find(inputs); c.Engine != nil {
		return c.Engine, nil // another call compiled it meanwhile
	}
	return l.compile(ctx, inputs)
}
