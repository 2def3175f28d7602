package main

import (
	"context"
	"runtime/cgo"
	"slices"
	"sync/atomic"

	"github.com/trident-compiler/trident/tensor"
)

// A call is all that stays the same from one run to the next with the same shapes. Any number of
// threads may run it.
type call struct {
	model  *model
	arrays []array // whose shapes have -1 for a size that depends on data
	inputs int     // how many of those come before the outputs
	gpu    int     // where its tensors are, if any is on a GPU
	last   atomic.Pointer[placement]
}

// A placement is a call's arrays at some addresses. It never changes, and owns no memory.
type placement struct {
	addresses []uint64
	tensors   []*tensor.Tensor // nil where the size depends on data
}

// prepare checks the inputs' types and shapes, and returns a call with the shapes of its outputs.
// The request's Outputs only say where those are to be.
func prepare(_ context.Context, r *request) (any, error) {
	c := &call{model: r.model(), inputs: len(r.Inputs), gpu: host}
	inputs, err := outlines(r.Inputs)
	if err != nil {
		return nil, err
	}
	shapes, err := c.model.OutputShapes(inputs...)
	if err != nil {
		return nil, err
	}
	for i, port := range c.model.Outputs() {
		r.Outputs[i].DType, r.Outputs[i].Shape = port.DType, shapes[i]
	}
	c.arrays = slices.Concat(r.Inputs, r.Outputs)
	for _, a := range c.arrays {
		c.gpu = max(c.gpu, a.GPU)
	}
	return map[string]any{"Handle": cgo.NewHandle(c), "Outputs": r.Outputs}, nil
}

func (a *array) isSized() bool { return !slices.Contains(a.Shape, -1) }

// place makes little garbage, since PyTorch's allocator repeats its addresses in a loop.
func (c *call) place(addresses []uint64) (_ []*tensor.Tensor, err error) {
	last := c.last.Load()
	if last != nil && slices.Equal(last.addresses, addresses) {
		return last.tensors, nil
	}
	tensors := make([]*tensor.Tensor, len(addresses))
	for i, address := range addresses {
		if last != nil && last.addresses[i] == address {
			tensors[i] = last.tensors[i]
		} else if c.arrays[i].isSized() {
			if tensors[i], err = c.arrays[i].at(address); err != nil {
				return nil, err
			}
		}
	}
	c.last.Store(&placement{slices.Clone(addresses), tensors})
	return tensors, nil
}

// run returns nil, or the outputs whose sizes depend on data, for which Python could give no memory.
func (c *call) run(stream uintptr, addresses []uint64) (any, error) {
	tensors, err := c.place(addresses)
	if err != nil {
		return nil, err
	}
	inputs, outputs := tensors[:c.inputs], tensors[c.inputs:]
	sized := !slices.Contains(outputs, nil)
	if !sized {
		outputs = slices.Clone(outputs) // the engine fills them in
	}
	switch ctx, m := context.Background(), c.model; {
	case m.session != nil && c.gpu == host:
		err = m.session.RunInto(ctx, outputs, inputs...)
	case m.session != nil:
		err = m.session.RunOnStream(ctx, stream, outputs, inputs...)
	case c.gpu == host:
		err = m.RunInto(ctx, outputs, inputs...)
	default:
		err = m.StartOnStream(ctx, stream, outputs, inputs...)
	}
	if err != nil || sized {
		return nil, err
	}
	var made []array
	for i, t := range outputs {
		if !c.arrays[c.inputs+i].isSized() {
			made = append(made, lend(t, c.gpu))
		}
	}
	return made, nil
}
