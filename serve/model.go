package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/tensor"
)

// A model is an engine, its queue, and the workers that run batches from it.
type model struct {
	name            string
	engine          *engine.Engine
	profiles        [][]engine.Range
	inputs, outputs []engine.Port
	metrics         *modelMetrics

	maxRows  int
	whyAlone string // why maxRows is 1

	places  *semaphore.Weighted // requests
	queue   *queue
	workers sync.WaitGroup
}

func newModel(source Model, config Config, metrics *modelMetrics) (*model, error) {
	if source.Engine == nil {
		return nil, errors.New("its engine is nil")
	}
	report, err := source.Engine.Report()
	if err != nil {
		return nil, err
	}
	if report.TimingOnly {
		return nil, builder.ErrTimingOnly
	}
	if name, recalls := (*builder.Engine)(source.Engine).Program().Recalled(); recalls {
		return nil, fmt.Errorf("each call reads the state %q that the one before left, but requests have no session\n  fix: export the model with its state as inputs and outputs", name)
	}
	m := &model{
		name: source.Name, engine: source.Engine, profiles: source.Engine.Profiles(),
		inputs: source.Engine.Inputs(), outputs: source.Engine.Outputs(), metrics: metrics, maxRows: 1,
		places: semaphore.NewWeighted(int64(config.MaxQueue)), queue: newQueue(config.MaxDelay, metrics.queued),
	}
	fixed := slices.IndexFunc(slices.Concat(m.inputs, m.outputs), func(p engine.Port) bool { return len(p.Shape) == 0 || p.Shape[0] >= 0 })
	switch {
	case len(m.inputs) == 0 || fixed >= 0:
		m.whyAlone = "the first axis of an input or output is not dynamic"
		if source.IndependentRows {
			return nil, fmt.Errorf("its rows are declared independent, but %s", m.whyAlone)
		}
	case config.MaxBatch == 1:
		m.whyAlone = "batching is turned off"
	case !source.IndependentRows:
		m.whyAlone = report.RowsMayMix
	}
	if m.whyAlone == "" {
		for _, p := range m.profiles {
			m.maxRows = max(m.maxRows, min(p[0].Max[0], config.MaxBatch))
		}
	}
	return m, nil
}

func (m *model) start(instances int) {
	for range instances {
		m.workers.Go(func() {
			for batch := m.queue.take(); batch != nil; batch = m.queue.take() {
				for _, c := range batch {
					m.metrics.waits.Observe(time.Since(c.arrived).Seconds())
				}
				m.runBatch(batch)
			}
		})
	}
}

func (m *model) stop() {
	m.queue.close()
	m.workers.Wait()
}

// run returns the outputs for one request, and their memory, which the caller releases.
func (m *model) run(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, *buffer, error) {
	// Joined to others, shapes that the engine refuses might pass, or fail them all.
	if _, err := m.engine.OutputShapes(inputs...); err != nil {
		return nil, nil, err
	}
	c := &call{ctx: ctx, inputs: inputs, arrived: time.Now(), done: make(chan struct{})}
	c.rows, c.limit = m.rowsOf(inputs)
	m.queue.add(c)
	select {
	case <-c.done:
	case <-ctx.Done():
		if m.queue.withdraw(c) {
			return nil, nil, ctx.Err()
		}
		<-c.done // a worker is reading the inputs
	}
	return c.outputs, c.memory, c.err
}

// rowsOf returns a request's rows, and the most that a batch with it may have: 0 if it must run alone.
func (m *model) rowsOf(inputs []*tensor.Tensor) (rows, limit int) {
	if len(inputs) == 0 || inputs[0].Rank() == 0 {
		return 1, 0
	}
	rows = inputs[0].Size(0)
	if m.maxRows == 1 || rows == 0 || slices.ContainsFunc(inputs, func(x *tensor.Tensor) bool { return x.Size(0) != rows }) {
		return rows, 0
	}
	for _, p := range m.profiles {
		most := m.maxRows
		for i, x := range inputs {
			for axis := range x.Rank() {
				if x.Size(axis) < p[i].Min[axis] || x.Size(axis) > p[i].Max[axis] {
					most = 0
				}
			}
			most = min(most, p[i].Max[0])
		}
		limit = max(limit, most)
	}
	return rows, limit
}
