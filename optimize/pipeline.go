// Package optimize finds the shapes, device and precision for each model of a running pipeline.
//
// Wrap each model with [Pipeline.Wrap], and call the wrappers from ordinary Go code. [Optimize] runs
// that code on samples, records what each model receives, and builds, checks and times its variants.
// [Pipeline.LoadOptimized] then switches the wrappers to the winners, in a later process too.
package optimize

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Pipeline is a set of named models that are optimised together. The zero Pipeline is empty and
// ready to use. It is safe for concurrent use.
type Pipeline struct {
	working sync.Mutex // held throughout Optimize and LoadOptimized
	mutex   sync.Mutex
	modules []*Module
}

// Wrap adds a model under a name of its own, and returns what to call in its place. The fields that
// the model's own config sets win over the general config's. A mistake in the arguments is reported
// by the first use.
func (p *Pipeline) Wrap(name string, model frontend.Model, config ...Config) *Module {
	if p == nil {
		return nil
	}
	m := &Module{name: name, model: model, config: Config{}.with(config...).Clone()}
	m.runner = compileLazily(model, m.config.referenceTarget())
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.modules = append(p.modules, m)
	return m
}

// Close closes every module.
func (p *Pipeline) Close() (err error) {
	if p == nil {
		return nil
	}
	for _, m := range p.wrapped() {
		err = errors.Join(err, m.Close())
	}
	return err
}

func (p *Pipeline) wrapped() []*Module {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.modules)
}

// exclusively does the work of Optimize or LoadOptimized, once the modules are known to be sound.
func (p *Pipeline) exclusively(ctx context.Context, work func([]*Module) error) error {
	if p == nil || ctx == nil {
		return errors.New("the context or the Pipeline is nil")
	}
	p.working.Lock()
	defer p.working.Unlock()
	modules := p.wrapped()
	if len(modules) == 0 {
		return errors.New("the pipeline has no models\n  fix: add each with Pipeline.Wrap, and call what that returns")
	}
	for i, m := range modules {
		switch {
		case m.name == "" || slices.ContainsFunc(modules[:i], func(other *Module) bool { return other.name == m.name }):
			return fmt.Errorf("the name %q is empty, or is that of two models\n  fix: wrap each model once, under a name of its own", m.name)
		case m.isClosed():
			return m.blame(engine.ErrClosed)
		}
	}
	return work(modules)
}

// A Module stands for a model in a pipeline's code. Until [Pipeline.LoadOptimized] it runs the model
// as package jit does. It is an [engine.Runner], and is safe for concurrent use.
type Module struct {
	name   string
	model  frontend.Model
	config Config

	mutex  sync.RWMutex // calls hold it for reading
	runner engine.Runner
	closed bool
}

// compileLazily has no limit on recompiles, since every call that the model allows must be answered.
func compileLazily(model frontend.Model, t target.Target) *jit.Lazy {
	return jit.Compile(model, jit.WithTarget(t), jit.WithRecompileLimit(math.MaxInt))
}

// Run is [engine.Engine.Run].
func (m *Module) Run(ctx context.Context, inputs ...*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	err = m.use(ctx, func(r engine.Runner) (err error) {
		outputs, err = r.Run(ctx, inputs...)
		return err
	})
	return outputs, err
}

// RunInto is [engine.Engine.RunInto].
func (m *Module) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return m.use(ctx, func(r engine.Runner) error { return r.RunInto(ctx, outputs, inputs...) })
}

func (m *Module) use(ctx context.Context, call func(engine.Runner) error) error {
	if m == nil || m.name == "" || ctx == nil {
		return errors.New("the context or the Module is nil, or the Module did not come from Wrap with a name")
	}
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	if m.closed {
		return m.blame(engine.ErrClosed)
	}
	return m.blame(call(m.runner))
}

// Close waits for the calls in progress, and releases the module's engines.
func (m *Module) Close() error {
	if m == nil {
		return nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.closed = true; m.runner == nil {
		return nil
	}
	return m.runner.Close()
}

func (m *Module) isClosed() bool {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	return m.closed
}

// exchange waits for the calls in progress, and returns the runner that is no longer in use.
func (m *Module) exchange(next engine.Runner) (unused engine.Runner) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.closed {
		return next
	}
	unused, m.runner = m.runner, next
	return unused
}

func (m *Module) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("model %q: %w", m.name, err)
}
