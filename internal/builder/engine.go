package builder

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// ErrClosed reports the use of an engine after Close.
var ErrClosed = errors.New("the engine is closed")

// ErrNeedsSession reports a call without a session to a model that reads its state.
var ErrNeedsSession = errors.New("the model has state, and runs only in a session")

// An Engine is a program compiled for a device. What it computes never changes.
type Engine struct {
	*build
	program   *program.Program // with the target's input and output types
	recalls   bool             // its results depend on its state
	recalled  string           // the name of one that they depend on
	rehearsal *rehearsal       // nil unless the engine calibrates itself, and then replaces its build

	life    sync.RWMutex // calls hold it for reading, and Close for writing
	refusal error        // what any use gets, once the engine is closed
	runs    atomic.Int64
}

// absent stands in for an engine that was never built. It has no inputs, and refuses all work.
var absent = &Engine{build: &build{cache: &cache{}}, program: &program.Program{Graph: &ir.Graph{}},
	refusal: errors.New("the Engine is nil, or did not come from Compile or Load")}

// OrAbsent returns e, or for a nil or zero Engine one whose methods return errors.
func (e *Engine) OrAbsent() *Engine {
	if e == nil || e.build == nil {
		return absent
	}
	return e
}

// Program returns what the engine computes, with the types that it takes and gives.
// Its constants may lack their data, which [Engine.Contents] always has.
func (e *Engine) Program() *program.Program { return e.program }

// Counts returns the kernels and timings that the build had to make, the bindings made, and the runs done.
func (e *Engine) Counts() (produced, bindings, runs int) {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.runtime != nil {
		bindings = e.runtime.Bindings()
	}
	return int(e.cache.produced.Load()), bindings, int(e.runs.Load())
}

// Run is [executor.Runtime.Run]. A call may lack a state if the model only writes to that.
func (e *Engine) Run(ctx context.Context, call executor.Call, outputs, inputs []*tensor.Tensor) error {
	if call.State == nil && len(e.program.State) > 0 {
		return e.runAlone(ctx, call, outputs, inputs)
	}
	if e.rehearsal != nil && !e.rehearsal.over.Load() {
		call.Detached = false // the inputs are read again
	}
	if err := e.run(ctx, call, outputs, inputs); err != nil || e.rehearsal == nil || e.rehearsal.over.Load() {
		return err
	}
	return e.rehearse(ctx, inputs)
}

func (e *Engine) runAlone(ctx context.Context, call executor.Call, outputs, inputs []*tensor.Tensor) error {
	if e.recalls {
		return fmt.Errorf("%w: each call reads the %q that the one before left\n  fix: make a session with NewSession, and call that", ErrNeedsSession, e.recalled)
	}
	s, err := e.NewSession()
	if err != nil {
		return err
	}
	call.Detached = false // the state is about to be freed
	return errors.Join(s.Run(ctx, call, outputs, inputs), s.Close())
}

func (e *Engine) run(ctx context.Context, call executor.Call, outputs, inputs []*tensor.Tensor) error {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.refusal != nil {
		return e.refusal
	}
	if err := e.mayAnswer(ctx); err != nil {
		return err
	}
	err := e.runtime.Run(ctx, call, outputs, inputs)
	if err == nil {
		e.runs.Add(1)
	}
	return err
}

// Close waits for the calls in progress, and releases the engine's memory.
func (e *Engine) Close() error {
	err := e.rehearsal.close()
	e.life.Lock()
	defer e.life.Unlock()
	if e.refusal != nil {
		return nil
	}
	e.refusal = ErrClosed
	return errors.Join(err, e.close())
}

// Refusal returns the error that any use of the engine gets, or nil while it is open.
func (e *Engine) Refusal() error {
	e.life.RLock()
	defer e.life.RUnlock()
	return e.refusal
}

func (e *Engine) settled() Settled {
	e.life.RLock()
	defer e.life.RUnlock()
	return e.Settled
}
