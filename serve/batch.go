package serve

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/trident-compiler/trident/tensor"
)

// runBatch answers every call. A batch that fails is halved until the calls at fault are alone,
// so no client gets another's error.
func (m *model) runBatch(batch []*call) {
	batch = slices.DeleteFunc(slices.Clone(batch), func(c *call) bool {
		err := c.ctx.Err()
		if err != nil {
			c.fail(err)
		}
		return err != nil
	})
	var memory *buffer
	var err error
	switch len(batch) {
	case 0:
		return
	case 1:
		batch[0].outputs, memory, err = m.execute(batch[0].ctx, batch[0].inputs, batch[0].rows)
	default:
		memory, err = m.runJoined(batch)
	}
	switch {
	case err == nil:
		for _, c := range batch {
			c.memory, memory.claims = memory.share(), append(memory.claims, c.claim)
		}
		memory.release()
		for _, c := range batch {
			close(c.done)
		}
	case len(batch) == 1:
		memory.release()
		batch[0].fail(err)
	default:
		memory.release()
		m.runBatch(batch[:len(batch)/2])
		m.runBatch(batch[len(batch)/2:])
	}
}

func (c *call) fail(err error) {
	c.err = err
	c.claim.release()
	close(c.done)
}

// runJoined stops once every call has been given up.
func (m *model) runJoined(batch []*call) (*buffer, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var abandoned atomic.Int64
	rows := 0
	for _, c := range batch {
		rows += c.rows
		defer context.AfterFunc(c.ctx, func() {
			if abandoned.Add(1) == int64(len(batch)) {
				cancel()
			}
		})()
	}
	inputs, joined, err := join(batch, rows)
	defer joined.release()
	if err != nil {
		return nil, err
	}
	outputs, memory, err := m.execute(ctx, inputs, rows)
	if err == nil {
		err = split(outputs, batch, rows)
	}
	return memory, err
}

func join(batch []*call, rows int) (inputs []*tensor.Tensor, memory *buffer, err error) {
	first := batch[0]
	sizes := make([]int, len(first.inputs))
	for i, x := range first.inputs {
		sizes[i] = len(x.Bytes()) / first.rows * rows
	}
	memory, pieces, err := divide(sizes)
	if err != nil {
		return nil, nil, err
	}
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
	for i := 0; err == nil && i < len(outputs); i++ {
		m.lastLengths[i].Store(int64(outputs[i].Len()))
	}
	return outputs, memory, err
}

// pooledOutputs leaves to the engine, as nil, the outputs whose size is unknown or very large. It
// explains whatever goes wrong here.
func (m *model) pooledOutputs(inputs []*tensor.Tensor) ([]*tensor.Tensor, *buffer) {
	outputs := make([]*tensor.Tensor, len(m.outputs))
	shapes, err := m.engine.OutputShapes(inputs...)
	if err != nil || slices.Contains(slices.Concat(shapes...), -1) {
		return outputs, &buffer{}
	}
	sizes, total := make([]int, len(outputs)), 0
	for i, shape := range shapes {
		sizes[i] = lengthOf(shape) * m.outputs[i].DType.Size()
		if total += sizes[i]; total > maxPooledBytes {
			return outputs, &buffer{}
		}
	}
	memory, pieces, err := divide(sizes)
	if err != nil {
		return outputs, &buffer{}
	}
	for i := range outputs {
		outputs[i], _ = tensor.FromBytes(m.outputs[i].DType, pieces[i], shapes[i]...)
	}
	return outputs, memory
}

// lengthOf returns the elements in a shape, up to more than any machine holds.
func lengthOf(shape []int) int {
	length := 1.0 // a float cannot overflow
	for _, size := range shape {
		length = min(length*float64(max(size, 0)), 1<<44)
	}
	return int(length)
}

// answerBytes returns the memory of a request's outputs and of their JSON. An output whose size
// depends on the data is taken to be as large as it last was.
func (m *model) answerBytes(r *request, shapes [][]int) int64 {
	length := func(output int) int {
		if slices.Contains(shapes[output], -1) {
			return int(m.lastLengths[output].Load())
		}
		return lengthOf(shapes[output])
	}
	outputs, text := 0, len(r.id)
	for i, port := range m.outputs {
		outputs += length(i) * port.DType.Size()
	}
	for _, w := range r.wanted {
		if !w.binary {
			text += length(w.index) * longestText(m.outputs[w.index].DType)
		}
	}
	return footprint(outputs) + int64(text)
}
