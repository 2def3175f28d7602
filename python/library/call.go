package main

import (
	"context"
	"runtime/cgo"
	"slices"

	"github.com/trident-compiler/trident/tensor"
)

// A call is all that stays the same from one run to the next with the same shapes. It never changes,
// so any number of threads may run it.
type call struct {
	model           *model
	inputs, outputs []array // an output's shape has -1 for a size that depends on data
	gpu             int     // where its tensors are, if any is on a GPU
}

// prepare checks the inputs' types and shapes, and returns a call with the shapes of its outputs.
// The request's Outputs only say where those are to be.
func prepare(_ context.Context, r *request) (any, error) {
	c := &call{model: r.model(), inputs: r.Inputs, outputs: r.Outputs, gpu: host}
	inputs, err := outlines(r.Inputs)
	if err != nil {
		return nil, err
	}
	shapes, err := c.model.OutputShapes(inputs...)
	if err != nil {
		return nil, err
	}
	for i, port := range c.model.Outputs() {
		c.outputs[i].DType, c.outputs[i].Shape = port.DType, shapes[i]
	}
	for _, a := range slices.Concat(c.inputs, c.outputs) {
		c.gpu = max(c.gpu, a.GPU)
	}
	return map[string]any{"Handle": cgo.NewHandle(c), "Outputs": c.outputs}, nil
}

func (a *array) isSized() bool { return !slices.Contains(a.Shape, -1) }

// run returns nil, or the outputs whose sizes depend on data, for which Python could give no memory.
func (c *call) run(stream uintptr, addresses []uint64) (_ any, err error) {
	tensors := make([]*tensor.Tensor, len(addresses))
	inputs, outputs := tensors[:len(c.inputs)], tensors[len(c.inputs):]
	for i := range inputs {
		if inputs[i], err = c.inputs[i].at(addresses[i]); err != nil {
			return nil, err
		}
	}
	sized := true
	for i := range outputs {
		if !c.outputs[i].isSized() {
			sized = false
		} else if outputs[i], err = c.outputs[i].at(addresses[len(inputs)+i]); err != nil {
			return nil, err
		}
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
		if !c.outputs[i].isSized() {
			made = append(made, lend(t, c.gpu))
		}
	}
	return made, nil
}
