package serve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trident-compiler/trident/tensor"
)

// runBatch answers every call. A batch that fails is halved until the calls at fault are alone,
// so no client gets another's error.
func (m *model) runBatch(batch []*call) {
	if len(batch) == 1 {
		c := batch[0]
		if c.err = c.ctx.Err(); c.err == nil {
			c.outputs, c.memory, c.err = m.execute(c.ctx, c.inputs, c.rows)
		}
	} else if err := m.runJoined(batch); err != nil {
		m.runBatch(batch[:len(batch)/2])
		m.runBatch(batch[len(batch)/2:])
		return
	}
	for _, c := range batch {
		close(c.done)
	}
}

func (m *model) runJoined(batch []*call) error {
	rows := 0
	for _, c := range batch {
		rows += c.rows
	}
	inputs, joined, err := join(batch, rows)
	defer joined.release()
	if err != nil {
		return err
	}
	// No one client may cancel a batch. The youngest call has about the latest deadline.
	deadline, _ := batch[len(batch)-1].ctx.Deadline()
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	outputs, memory, err := m.execute(ctx, inputs, rows)
	defer memory.release()
	if err != nil {
		return err
	}
	if err := split(outputs, batch, rows); err != nil {
		return err
	}
	for _, c := range batch {
		c.memory = memory.share()
	}
	return nil
}

func join(batch []*call, rows int) (inputs []*tensor.Tensor, memory *buffer, err error) {
	first := batch[0]
	sizes := make([]int, len(first.inputs))
	for i, x := range first.inputs {
		sizes[i] = len(x.Bytes()) / first.rows * rows
	}
	memory, pieces := divide(sizes)
	inputs = make([]*tensor.Tensor, len(sizes))
	for i, x := range first.inputs {
		data := pieces[i][:0]
		for _, c := range batch {
			data = append(data, c.inputs[i].Bytes()...)
		}
		if inputs[i], err = withRows(x, data, rows); err != nil {
			break
		}
	}
	return inputs, memory, err
}

// split gives each call a view of its rows.
func split(outputs []*tensor.Tensor, batch []*call, rows int) error {
	if i := slices.IndexFunc(outputs, func(y *tensor.Tensor) bool { return y.Size(0) != rows }); i >= 0 {
		return fmt.Errorf("an output is %v, for %d rows", outputs[i], rows)
	}
	start := 0
	for _, c := range batch {
		c.outputs = make([]*tensor.Tensor, len(outputs))
		for i, y := range outputs {
			width := len(y.Bytes()) / rows
			var err error
			if c.outputs[i], err = withRows(y, y.Bytes()[start*width:][:c.rows*width], c.rows); err != nil {
				return err
			}
		}
		start += c.rows
	}
	return nil
}

func withRows(like *tensor.Tensor, data []byte, rows int) (*tensor.Tensor, error) {
	shape := like.Shape()
	shape[0] = rows
	return tensor.FromBytes(like.DType(), data, shape...)
}

func (m *model) execute(ctx context.Context, inputs []*tensor.Tensor, rows int) ([]*tensor.Tensor, *buffer, error) {
	start := time.Now()
	outputs, memory := m.pooledOutputs(inputs)
	err := m.engine.RunInto(ctx, outputs, inputs...)
	m.metrics.batches.Observe(float64(rows))
	m.metrics.runs.Observe(time.Since(start).Seconds())
	return outputs, memory, err
}

// pooledOutputs leaves to the engine, as nil, the outputs whose size is unknown or very large.
func (m *model) pooledOutputs(inputs []*tensor.Tensor) ([]*tensor.Tensor, *buffer) {
	outputs := make([]*tensor.Tensor, len(m.outputs))
	shapes, err := m.engine.OutputShapes(inputs...)
	if err != nil || slices.Contains(slices.Concat(shapes...), -1) {
		return outputs, nil
	}
	sizes, total := make([]int, len(outputs)), 0.0
	for i := range shapes {
		bytes := float64(m.outputs[i].DType.Size()) // a float cannot overflow
		for _, size := range shapes[i] {
			bytes *= float64(max(size, 0))
		}
		if total += bytes; total > maxPooledBytes {
			return outputs, nil
		}
		sizes[i] = int(bytes)
	}
	memory, pieces := divide(sizes)
	for i := range outputs {
		outputs[i], _ = tensor.FromBytes(m.outputs[i].DType, pieces[i], shapes[i]...) // the engine explains a bad shape
	}
	return outputs, memory
}
