package executor

import (
	"context"
	"fmt"

	"github.com/trident-compiler/trident/internal/ir/registry"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// callGo runs a custom operator's Go function. Lowering puts one only in a routine on the CPU.
func (f *frame) callGo(ctx context.Context, c *plan.Control, state *segmentState) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("it panicked: %v", r)
		}
		if err != nil {
			err = fmt.Errorf("%s: custom operator %q: %w", c.Node.Origin, c.Node.Name, err)
		}
	}()
	for i, out := range c.Outputs {
		if err := state.held[i].ensure(f.stream, f.bytes(out)); err != nil {
			return err
		}
		clear(state.held[i].Host[:f.bytes(out)])
		f.provide(out, state.held[i].Memory)
	}
	inputs, err := f.share(c.Inputs)
	if err != nil {
		return err
	}
	outputs, err := f.share(c.Outputs)
	if err != nil {
		return err
	}
	attributes, err := registry.AttributesOf(&c.Node.Attr)
	if err != nil {
		return err
	}
	return registry.Lookup(c.Node.Name).Go(ctx, outputs, inputs, attributes)
}

// share returns host operands as tensors over the same memory.
func (f *frame) share(operands []plan.Operand) (tensors []*tensor.Tensor, err error) {
	tensors = make([]*tensor.Tensor, len(operands))
	for i, o := range operands {
		if tensors[i], err = tensor.FromBytes(o.Buffer.DType, f.locate(o).Host[:f.bytes(o)], f.shape(o)...); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}
