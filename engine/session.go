package engine

import (
	"cmp"
	"context"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/tensor"
)

// A Session is one stream of calls to a model that has state, such as a conversation with a decoder.
// It holds that state on the engine's device. Any number of sessions run at once on one engine, and
// share its weights; the calls of one session take turns.
//
// A call that is refused before it starts, as for its shapes, leaves the state as it was. After one
// that fails or is cancelled while it is writing, the session gives [ErrTorn] until it is reset or restored.
type Session builder.Session

var (
	// ErrNeedsSession is the error of [Engine.Run] on a model whose results depend on earlier calls.
	ErrNeedsSession = builder.ErrNeedsSession
	// ErrTorn is the error of a session whose state a failed call has left half written.
	ErrTorn = builder.ErrTorn
)

// NewSession returns a session that starts from the values in the model. A model without state may have one too.
func (e *Engine) NewSession() (*Session, error) {
	s, err := e.core().NewSession()
	return (*Session)(s), err
}

// State describes the tensors that a session holds, sorted by name.
func (e *Engine) State() []Port {
	p := e.core().Program()
	ports := portsOf(make([]string, len(p.State)), p.StateInputs())
	for i, v := range p.State {
		ports[i].Name, ports[i].DType = v.Name, v.DType
	}
	return ports
}

// ChangedInputs returns the positions of the inputs that a call updates in the caller's tensors.
func (e *Engine) ChangedInputs() []int { return append([]int(nil), e.core().Program().Changed()...) }

func (s *Session) core() *builder.Session { return (*builder.Session)(s) }

// Run is [Engine.Run], from the state that the last call left.
func (s *Session) Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return s.core().RunNew(ctx, executor.Call{}, inputs)
}

// RunNamed is [Engine.RunNamed], from the state that the last call left.
func (s *Session) RunNamed(ctx context.Context, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	return s.core().RunNamed(ctx, inputs)
}

// RunInto is [Engine.RunInto], from the state that the last call left.
func (s *Session) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return s.core().Run(ctx, executor.Call{}, outputs, inputs)
}

// RunOnStream is [Engine.RunOnStream], from the state that the last call left.
func (s *Session) RunOnStream(ctx context.Context, stream uintptr, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return s.core().Run(ctx, executor.Call{Stream: cmp.Or(stream, backend.DefaultStream)}, outputs, inputs)
}

// TimeSteps is [Engine.TimeSteps], and changes the state as a call does.
func (s *Session) TimeSteps(ctx context.Context, inputs ...*tensor.Tensor) ([]StepTime, error) {
	var profile executor.Profile
	outputs, err := s.core().RunNew(ctx, executor.Call{Profile: &profile}, inputs)
	if err != nil {
		return nil, err
	}
	return stepTimes(profile, outputs)
}

// Reset returns the state to the values in the model.
func (s *Session) Reset() error { return s.core().Reset() }

// Clone returns a session that goes on from a copy of the state, made on the device.
func (s *Session) Clone() (*Session, error) {
	clone, err := s.core().Clone()
	return (*Session)(clone), err
}

// Get returns a copy, on the host, of the state that has a name.
func (s *Session) Get(name string) (*tensor.Tensor, error) { return s.core().Get(name) }

// Set copies a tensor of the same type and shape over the state that has a name.
func (s *Session) Set(name string, value *tensor.Tensor) error { return s.core().Set(name, value) }

// Save writes the state to a file, which is replaced whole or not at all.
func (s *Session) Save(path string) error { return s.core().Save(path) }

// Restore replaces the state by a saved one, from any device and any engine whose state has the same
// names, types and shapes. Another file gives a *diag.FileError, and changes nothing.
func (s *Session) Restore(path string) error { return s.core().Restore(path) }

// Close waits for a call in progress, and releases the state. The engine stays open.
func (s *Session) Close() error { return s.core().Close() }
