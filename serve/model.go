package serve

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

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

	lastLengths []atomic.Int64 // of each output

	places  *places
	users   sync.WaitGroup // the requests that may yet call the engine
	queue   *queue
	workers sync.WaitGroup
}

// places bounds the requests that wait for one model, or are being computed.
type places struct {
	limit int
	taken atomic.Int64
}

func (p *places) check() error {
	if p.taken.Load() >= int64(p.limit) {
		return p.refusal()
	}
	return nil
}

func (p *places) take() error {
	for taken := p.taken.Load(); taken < int64(p.limit); taken = p.taken.Load() {
		if p.taken.CompareAndSwap(taken, taken+1) {
			return nil
		}
	}
	return p.refusal()
}

func (p *places) give() { p.taken.Add(-1) }

func (p *places) refusal() error {
	return errorf(http.StatusTooManyRequests, "the model already holds its limit of %d requests", p.limit)
}

// newModel returns a model that has not been started.
func newModel(source Model, config Config) (*model, error) {
	if source.Name == "" || source.Name == "." || source.Name == ".." || !utf8.ValidString(source.Name) {
		return nil, errors.New("that cannot be a model's name in a URL")
	}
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
		inputs: source.Engine.Inputs(), outputs: source.Engine.Outputs(), maxRows: 1, places: &places{limit: config.MaxQueue},
	}
	m.lastLengths = make([]atomic.Int64, len(m.outputs))
	fixed := slices.IndexFunc(slices.Concat(m.inputs, m.outputs), func(p engine.Port) bool { return len(p.Shape) == 0 || p.Shape[0] >= 0 })
	switch {
	case len(m.inputs) == 0 || fixed >= 0:
		m.whyAlone = "the first axis of an input or output is not dynamic"
		if source.IndependentRows {
			return nil, fmt.Errorf("its rows are declared independent, but %s", m.whyAlone)
		}
	case config.MaxBatch == 1:
		m.whyAlone = "batching is turned off"
	case !source.IndependentRows && report.RowsMayMix != "":
		m.whyAlone = fmt.Sprintf("%s. If no row depends on another, say so with --independent-rows=%s, or in Go with Model.IndependentRows", report.RowsMayMix, m.name)
	}
	if m.whyAlone == "" {
		for _, p := range m.profiles {
			m.maxRows = max(m.maxRows, min(p[0].Max[0], config.MaxBatch))
		}
	}
	return m, nil
}

func (m *model) start(config Config, metrics *modelMetrics) {
	m.metrics, m.queue = metrics, newQueue(config.MaxDelay, metrics.queued)
	for range config.Instances {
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

// stop answers the requests that the model has. It can get no more.
func (m *model) stop() {
	m.queue.hurry()
	m.users.Wait()
	m.queue.close()
	m.workers.Wait()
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
