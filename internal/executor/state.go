package executor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// A State is the memory that one stream of calls keeps on the device. Its addresses never change,
// so a device can replay a call. It outlives its runtime, and suits any whose program has the same
// state on the same device.
type State struct {
	Tensors []*tensor.Tensor // one for each of the program's variables
	// Torn says that a call began to write to it, and did not end well.
	Torn bool
}

// Close releases the memory.
func (s *State) Close() (err error) {
	for _, t := range s.Tensors {
		err = errors.Join(err, t.Close())
	}
	s.Tensors = nil
	return err
}

// NewState returns a state whose tensors hold nothing in particular.
func (r *Runtime) NewState() (*State, error) {
	state := &State{}
	err := r.onStream(func(stream backend.Stream) error {
		for i, v := range r.program.State {
			t, err := stream.NewTensor(r.program.StateInputs()[i].DType, v.Shape)
			if err != nil {
				return fmt.Errorf("state %q: %w", v.Name, err)
			}
			state.Tensors = append(state.Tensors, t)
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, state.Close())
	}
	return state, nil
}

// Fill copies a tensor, wherever it is, over one of a State that has its type and shape.
func (r *Runtime) Fill(dst, src *tensor.Tensor) error {
	if dst.Len() == 0 {
		return nil
	}
	return r.onStream(func(stream backend.Stream) error {
		memory, err := share(stream, dst)
		if err != nil {
			return err
		}
		return stream.Upload(memory, src)
	})
}

// onStream does some work on the main device, and waits for it.
func (r *Runtime) onStream(work func(backend.Stream) error) error {
	c, err := r.acquire(0)
	if err != nil {
		return err
	}
	defer r.release(c)
	return cmp.Or(work(c.streams[0]), c.streams[0].Wait())
}

func share(stream backend.Stream, t *tensor.Tensor) (backend.Memory, error) {
	memory, shared := stream.Share(t)
	if !shared && t.Len() > 0 {
		return memory, errors.New("the session's state is on another device than the engine")
	}
	return memory, nil
}

func (c *caller) provideState() error {
	for i, in := range c.root.Inputs[len(c.runtime.program.Inputs()):] {
		memory, err := share(c.streams[0], c.state.Tensors[i])
		if err != nil {
			return err
		}
		c.root.provide(in, memory)
	}
	return nil
}

// returnChanged copies back the changed inputs that the steps could not reach in place.
func (c *caller) returnChanged(inputs []*tensor.Tensor) error {
	for _, i := range c.runtime.program.Changed() {
		if _, shared := c.streams[0].Share(inputs[i]); shared {
			continue
		}
		if err := c.streams[0].Download(inputs[i], c.staged[i].Memory); err != nil {
			return fmt.Errorf("input %q, which the model changes: %w", c.runtime.program.Graph.Inputs[i].Name, err)
		}
	}
	return nil
}

func writesInput(p *plan.Plan, s *plan.Segment) bool {
	return slices.ContainsFunc(s.Steps, func(step *plan.Step) bool {
		b := step.Output.Buffer
		return b.Role == plan.External && slices.ContainsFunc(p.Inputs, func(in plan.Operand) bool { return in.Buffer == b })
	})
}
