package executor

import (
	"context"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/tensor"
)

// control does what the host must do between two segments.
func (f *frame) control(ctx context.Context, c *plan.Control, state *segmentState) error {
	switch c.Node.Op {
	case ir.Measure:
		if size := c.Node.Args[0]; size.Op == ir.Size { // there is no need to wait for the device
			f.caller.sizes[c.Node.Defines[0].ID] = size.Sizes[0].Eval(f.caller.sizes)
			return nil
		}
		value, err := f.read(f.locate(c.Inputs[0]), tensor.Int64)
		f.caller.sizes[c.Node.Defines[0].ID] = value
		return err
	case ir.Survey:
		return f.survey(ctx, c, state.bodies[0])
	case ir.If:
		truth, err := f.read(f.locate(c.Inputs[0]), tensor.Bool)
		if err != nil {
			return err
		}
		return f.branch(ctx, c, state.bodies[1-truth])
	case ir.While:
		return f.loop(ctx, c, state)
	case ir.Call:
		return f.callHost(ctx, c, state)
	}
	return f.callGo(ctx, c, state)
}

// read waits for a scalar. A bad index met so far comes first, since the scalar may stem from it.
func (f *frame) read(m backend.Memory, dtype tensor.DType) (int64, error) {
	t, err := f.download(m, dtype, nil)
	if err == nil {
		t, err = t.Convert(tensor.Int64)
	}
	if err != nil {
		return 0, err
	}
	values, err := tensor.Data[int64](t)
	return values[0], err
}

func (f *frame) download(m backend.Memory, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	t, err := tensor.New(dtype, shape...)
	if err == nil {
		err = f.stream.Download(t, m)
	}
	if err == nil {
		err = f.stream.Wait()
	}
	return t, err
}

// accept makes memory a control's result, and learns the sizes that the result defines.
func (f *frame) accept(c *plan.Control, result int, m backend.Memory, shape []int) {
	ir.Learn(f.caller.sizes, c.Node.Defines, c.Outputs[result].Shape, shape)
	f.provide(c.Outputs[result], m)
}

func (f *frame) branch(ctx context.Context, c *plan.Control, body *frame) error {
	for i, in := range c.Inputs[1:] {
		body.provide(body.Inputs[i], f.locate(in))
	}
	if err := body.run(ctx); err != nil {
		return err
	}
	for i, out := range body.Outputs {
		f.accept(c, i, body.results[i].Memory, body.shape(out))
	}
	return nil
}

func (f *frame) callHost(ctx context.Context, c *plan.Control, state *segmentState) error {
	body := state.bodies[0]
	for i, in := range c.Inputs {
		t, err := f.download(f.locate(in), in.Buffer.DType, f.shape(in))
		if err != nil {
			return err
		}
		body.provide(body.Inputs[i], backend.Memory{Host: t.Bytes()})
	}
	if err := body.run(ctx); err != nil {
		return err
	}
	for i, out := range body.Outputs {
		t, err := body.download(body.results[i].Memory, out.Buffer.DType, body.shape(out))
		if err == nil {
			err = state.held[i].ensure(f.stream, body.bytes(out))
		}
		if err == nil {
			err = f.stream.Upload(state.held[i].Memory, t)
		}
		if err != nil {
			return err
		}
		f.accept(c, i, state.held[i].Memory, t.Shape())
	}
	return nil
}

// A loop is the progress of a While. Each result has memory of its own in held, and the last two
// entries of held are the iteration number and a table of them.
type loop struct {
	*frame
	control *plan.Control
	body    *frame
	held    []holder
	memory  []backend.Memory // by result: the carried value, or the stack so far
	shapes  [][]int          // by result: of the carried value, or of one iteration's output
}

func (f *frame) loop(ctx context.Context, c *plan.Control, state *segmentState) error {
	l := loop{f, c, state.bodies[0], state.held, make([]backend.Memory, len(c.Outputs)), make([][]int, len(c.Outputs))}
	carried, graph := c.Node.Axis(), c.Node.Bodies[0]
	for i, in := range c.Inputs[1:] {
		if l.body.provide(l.body.Inputs[1+i], f.locate(in)); i < carried {
			l.memory[i], l.shapes[i] = f.locate(in), f.shape(in)
		}
	}
	if replayer, ok := f.stream.(backend.Replayer); ok && l.isCounted() {
		return l.runCounted(ctx, replayer)
	}
	going, trips := int64(1), int64(0)
	var err error
	if !alwaysTrue(c.Node.Args[0]) {
		going, err = f.read(f.locate(c.Inputs[0]), tensor.Bool)
	}
	for limit := c.Node.Sizes[0].Eval(f.caller.sizes); err == nil && going != 0 && trips < limit; trips++ {
		if err = l.iterate(ctx, trips); err == nil && !alwaysTrue(graph.Outputs[0]) {
			going, err = f.read(l.body.results[0].Memory, tensor.Bool)
		}
	}
	for i := 0; err == nil && i < len(c.Outputs); i++ {
		if i >= carried {
			if trips == 0 {
				l.shapes[i], err = make([]int, len(c.Outputs[i].Shape)-1), l.held[i].ensure(f.stream, 0)
			}
			l.memory[i], l.shapes[i] = l.held[i].Memory, slices.Insert(l.shapes[i], 0, int(trips))
		}
		f.accept(c, i, l.memory[i], l.shapes[i])
	}
	return err
}

func alwaysTrue(condition *ir.Node) bool {
	value, constant := condition.Uniform()
	return constant && value != 0
}

func (l loop) iterate(ctx context.Context, trip int64) error {
	body, carried, counter := l.body, l.control.Node.Axis(), &l.held[len(l.held)-2]
	number, err := tensor.Of([]int64{trip})
	if err == nil {
		err = counter.ensure(l.stream, 8)
	}
	if err == nil {
		err = l.stream.Upload(counter.Memory, number)
	}
	if err != nil {
		return err
	}
	body.provide(body.Inputs[0], counter.Memory)
	for i, in := range l.control.Node.Bodies[0].Inputs[1 : 1+carried] {
		ir.Learn(l.caller.sizes, in.Defines, in.Shape, l.shapes[i])
		body.provide(body.Inputs[1+i], l.memory[i])
	}
	if err := body.run(ctx); err != nil {
		return err
	}
	for i, out := range body.Outputs[1:] {
		shape := body.shape(out)
		switch {
		case i < carried: // the two holders swap, so that the next iteration reads one and writes the other
			l.held[i], body.results[1+i] = body.results[1+i], l.held[i]
			l.memory[i] = l.held[i].Memory
		case trip > 0 && !slices.Equal(shape, l.shapes[i]):
			return fmt.Errorf("%s: a loop's outputs are stacked, but their shape changes from %v to %v", l.control.Node.Origin, l.shapes[i], shape)
		default:
			if err := l.push(&l.held[i], body.results[1+i].Memory, trip, body.bytes(out)); err != nil {
				return err
			}
		}
		l.shapes[i] = shape
	}
	return nil
}

// push appends one iteration's output to a stack, which doubles when it is full.
func (l loop) push(stack *holder, item backend.Memory, count, bytes int64) error {
	if needed := (count + 1) * bytes; needed > stack.capacity || stack.capacity == 0 {
		var larger holder
		if err := larger.ensure(l.stream, 2*needed); err != nil {
			return err
		}
		err := l.stream.Copy(larger.Memory, stack.Memory, count*bytes)
		stack.release(l.stream)
		if *stack = larger; err != nil {
			return err
		}
	}
	return l.stream.Copy(stack.At(count*bytes), item, bytes)
}
