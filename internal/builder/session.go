package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

// ErrTorn reports the use of a session whose state a failed call has left half written.
var ErrTorn = errors.New("a call failed while it was changing the session's state")

var errNoEngineYet = errors.New("the model's state is not known before it is compiled\n  fix: make one call first")

// A Source has the engines of one model.
type Source struct {
	// Choose returns the engine for a call.
	Choose func(ctx context.Context, inputs []*tensor.Tensor) (*Engine, error)
	// InOrder lists inputs that are given by name.
	InOrder func(map[string]*tensor.Tensor) ([]*tensor.Tensor, error)
}

// A Session owns the state of one stream of calls, which may go to several engines of one model.
type Session struct {
	mutex  sync.Mutex
	source *Source // nil once it is closed
	// Both are nil until an engine is known. Meanwhile restored holds what the state will start from.
	engine   *Engine
	state    *executor.State
	restored *savedState
}

type savedState struct {
	path      string
	variables []program.Variable
}

// NewSession returns a session that has the model's first state.
func (e *Engine) NewSession() (*Session, error) {
	return NewSession(e, Source{
		Choose: func(context.Context, []*tensor.Tensor) (*Engine, error) { return e, nil },
		InOrder: func(named map[string]*tensor.Tensor) ([]*tensor.Tensor, error) {
			return program.InOrder(e.program.InputNames(), named)
		},
	})
}

// NewSession returns a session whose calls go to the engines of a source. first may be nil.
func NewSession(first *Engine, source Source) (*Session, error) {
	s := &Session{source: &source}
	if first != nil {
		if err := s.adopt(first); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// withRuntime keeps the engine open while work runs.
func (e *Engine) withRuntime(work func(*executor.Runtime) error) error {
	e.life.RLock()
	defer e.life.RUnlock()
	if e.refusal != nil {
		return e.refusal
	}
	return work(e.runtime)
}

// enter locks an open session. The caller unlocks it, unless there is an error.
func (s *Session) enter() error {
	if s == nil {
		return errors.New("the Session is nil")
	}
	if s.mutex.Lock(); s.source == nil {
		s.mutex.Unlock()
		return errors.New("the session is closed, or did not come from NewSession")
	}
	return nil
}

// intact returns why the state cannot be read, if it cannot.
func (s *Session) intact() error {
	switch {
	case s.state == nil:
		return errNoEngineYet
	case s.state.Torn:
		return fmt.Errorf("%w\n  fix: Reset the session, or Restore a saved state", ErrTorn)
	}
	return nil
}

// adopt makes e the session's engine. The first one gives the state its memory.
func (s *Session) adopt(e *Engine) (err error) {
	if s.state != nil {
		if difference := differenceOf(s.engine.program.State, e.program.State); difference != "" {
			return fmt.Errorf("the model's state is another for these inputs: the session %s\n  fix: use a new session", difference)
		}
		if !slices.EqualFunc(s.state.Tensors, e.program.StateInputs(), func(t *tensor.Tensor, n *ir.Node) bool { return t.DType() == n.DType }) {
			return errors.New("the model keeps its state in another precision for these inputs\n  fix: use a new session")
		}
		s.engine = e
		return nil
	}
	start := e.program.State
	if s.restored != nil {
		if start, err = s.restored.variables, s.restored.suits(e); err != nil {
			return err
		}
	}
	if err := s.allocate(e); err != nil {
		return err
	}
	s.restored = nil
	return s.fill(start)
}

func (s *Session) allocate(e *Engine) error {
	return e.withRuntime(func(r *executor.Runtime) (err error) {
		if s.state, err = r.NewState(); err == nil {
			s.engine = e
		}
		return err
	})
}

// converted returns t, or if that has another type a copy on the host. A device may hold a cache in fewer bits than the model says.
func converted(t *tensor.Tensor, dtype tensor.DType) (*tensor.Tensor, error) {
	if t.DType() == dtype {
		return t, nil
	}
	host, err := t.Host()
	if err != nil {
		return nil, err
	}
	return host.Convert(dtype)
}

// get returns a state on the host, in the model's type. It may share the state's memory.
func (s *Session) get(i int) (*tensor.Tensor, error) {
	host, err := s.state.Tensors[i].Host()
	if err != nil {
		return nil, err
	}
	return converted(host, s.engine.program.State[i].DType)
}

func (s *Session) put(i int, value *tensor.Tensor) error {
	value, err := converted(value, s.state.Tensors[i].DType())
	if err != nil {
		return err
	}
	return s.engine.withRuntime(func(r *executor.Runtime) error { return r.Fill(s.state.Tensors[i], value) })
}

func (s *Session) fill(variables []program.Variable) error {
	s.state.Torn = true
	for i, v := range variables {
		v.DType = s.state.Tensors[i].DType() // zeros need no converting
		value, err := v.Tensor()
		if err == nil {
			err = s.put(i, value)
		}
		if err != nil {
			return err
		}
	}
	s.state.Torn = false
	return nil
}

// differenceOf returns "", or the rest of a sentence about what holds have.
func differenceOf(have, want []program.Variable) string {
	for _, w := range want {
		i := indexOf(have, w.Name)
		if i < 0 {
			return fmt.Sprintf("lacks the model's state %q", w.Name)
		}
		if !have[i].Like(w) {
			return fmt.Sprintf("holds %q as %v%v, but the model's is %v%v", w.Name, have[i].DType, have[i].Shape, w.DType, w.Shape)
		}
	}
	if !slices.EqualFunc(have, want, program.Variable.Like) {
		return "holds state that the model does not have"
	}
	return ""
}

func indexOf(variables []program.Variable, name string) int {
	return slices.IndexFunc(variables, func(v program.Variable) bool { return v.Name == name })
}

func (saved *savedState) suits(e *Engine) error {
	if difference := differenceOf(saved.variables, e.program.State); difference != "" {
		return &diag.FileError{Path: saved.path, Problem: "it " + difference, Fix: "use it with the model that it was saved from"}
	}
	return nil
}

// Run is [Engine.Run] on the session's state.
func (s *Session) Run(ctx context.Context, call executor.Call, outputs, inputs []*tensor.Tensor) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.mutex.Unlock()
	_, err := s.run(ctx, call, outputs, inputs, false)
	return err
}

// RunNew is Run into new tensors.
func (s *Session) RunNew(ctx context.Context, call executor.Call, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.mutex.Unlock()
	return s.run(ctx, call, nil, inputs, true)
}

// RunNamed is RunNew by name.
func (s *Session) RunNamed(ctx context.Context, named map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.mutex.Unlock()
	inputs, err := s.source.InOrder(named)
	if err != nil {
		return nil, err
	}
	outputs, err := s.run(ctx, executor.Call{}, nil, inputs, true)
	if err != nil {
		return nil, err
	}
	return s.engine.program.ByName(outputs), nil
}

func (s *Session) run(ctx context.Context, call executor.Call, outputs, inputs []*tensor.Tensor, fresh bool) ([]*tensor.Tensor, error) {
	e, err := s.source.Choose(ctx, inputs)
	if err == nil && e != s.engine {
		err = s.adopt(e)
	}
	if err == nil {
		err = s.intact()
	}
	if err != nil {
		return nil, err
	}
	if call.State = s.state; fresh {
		outputs = make([]*tensor.Tensor, len(e.program.Outputs))
	}
	if err := e.Run(ctx, call, outputs, inputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// Reset returns to the model's first state.
func (s *Session) Reset() error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.mutex.Unlock()
	if s.restored = nil; s.state == nil {
		return nil
	}
	return s.fill(s.engine.program.State)
}

// Clone returns a session with a copy of the state.
func (s *Session) Clone() (*Session, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.mutex.Unlock()
	clone := &Session{source: s.source, restored: s.restored}
	if s.state == nil {
		return clone, nil
	}
	if err := s.intact(); err != nil {
		return nil, err
	}
	if err := clone.allocate(s.engine); err != nil {
		return nil, err
	}
	for i, t := range s.state.Tensors {
		if err := clone.put(i, t); err != nil {
			return nil, errors.Join(err, clone.Close())
		}
	}
	return clone, nil
}

// find returns the position of a state that can be read.
func (s *Session) find(name string) (int, error) {
	if err := s.intact(); err != nil {
		return 0, err
	}
	if i := indexOf(s.engine.program.State, name); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("the model has no state %q\n  fix: use a name that Engine.State lists", name)
}

// Get returns a copy of one state, on the host.
func (s *Session) Get(name string) (*tensor.Tensor, error) {
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.mutex.Unlock()
	i, err := s.find(name)
	if err != nil {
		return nil, err
	}
	value, err := s.get(i)
	if err != nil || value != s.state.Tensors[i] {
		return value, err
	}
	return value.Clone()
}

// Set copies a tensor over one state.
func (s *Session) Set(name string, value *tensor.Tensor) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.mutex.Unlock()
	i, err := s.find(name)
	if err != nil {
		return err
	}
	if v := s.engine.program.State[i]; value == nil || value.DType() != v.DType || !slices.Equal(value.Shape(), v.Shape) {
		return fmt.Errorf("state %q is %v%v, but the tensor given for it is %v", name, v.DType, v.Shape, value)
	}
	return s.put(i, value)
}

// Save writes the state to a file.
func (s *Session) Save(path string) error {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.mutex.Unlock()
	if err := s.intact(); err != nil {
		return err
	}
	var variables []program.Variable
	for i, v := range s.engine.program.State {
		host, err := s.get(i)
		if err != nil {
			return err
		}
		variables = append(variables, program.NewVariable(v.Name, host))
	}
	return store.SaveState(path, variables)
}

// Restore replaces the state by one that Save wrote.
func (s *Session) Restore(path string) (err error) {
	if err := s.enter(); err != nil {
		return err
	}
	defer s.mutex.Unlock()
	saved := &savedState{path: path}
	if saved.variables, err = store.LoadState(path); err != nil {
		return err
	}
	if s.state == nil {
		s.restored = saved
		return nil
	}
	if err := saved.suits(s.engine); err != nil {
		return err
	}
	return s.fill(saved.variables)
}

// Close releases the state.
func (s *Session) Close() error {
	if s.enter() != nil {
		return nil // it has nothing to release
	}
	defer s.mutex.Unlock()
	if s.source, s.engine, s.restored = nil, nil, nil; s.state == nil {
		return nil
	}
	return s.state.Close()
}
