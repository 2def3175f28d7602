package trtexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/host/stopwatch"
	"github.com/trident-compiler/trident/tensor"
)

// forever is the Duration of a run that only an interrupt ends.
const forever = time.Duration(math.MaxInt64)

// maxStreams keeps a mistyped count from asking for an arena a million times over.
const maxStreams = 256

// Timing says how to time an engine. Iterations, for each stream, and Duration are both minimums.
type Timing struct {
	Iterations             int
	Duration, WarmUp, Idle time.Duration
	Streams                int
	Transfers              bool
	AverageOver            int // the calls in each line of the trace
	KeepsCalls             bool
}

// Measure times calls on host inputs. The copies to and from gpu are made apart from the engine's
// call, so that each has a time of its own. For an engine on the CPU, gpu is nil.
func (t Timing) Measure(ctx context.Context, e *engine.Engine, gpu backend.Device, inputs []*tensor.Tensor) (trace *Trace, err error) {
	trace = &Trace{}
	if t.Streams > maxStreams {
		return trace, fmt.Errorf("--infStreams takes at most %d", maxStreams)
	}
	callers := make([]*caller, t.Streams)
	for i := range callers {
		c := &caller{engine: e, hostInputs: inputs}
		defer func() { err = errors.Join(err, c.close()) }()
		if err := c.prepare(ctx, gpu); err != nil {
			return trace, err
		}
		callers[i] = c
	}
	start, failures := time.Now(), make([]error, len(callers))
	var running sync.WaitGroup
	for i, c := range callers {
		running.Go(func() { failures[i] = c.repeat(ctx, t, start, trace) })
	}
	running.Wait()
	slices.SortFunc(trace.Calls, func(a, b Call) int { return cmp.Compare(a.Start, b.Start) })
	trace.Outputs = callers[0].hostOutputs
	return trace, cmp.Or(failures...)
}

// A caller is one of trtexec's streams: its own tensors.
type caller struct {
	engine                  *engine.Engine
	copier                  backend.Stream // nil on the CPU
	hostInputs, hostOutputs []*tensor.Tensor
	inputs, outputs         []*tensor.Tensor // where the engine runs
}

// prepare makes the tensors, through one call that is not timed.
func (c *caller) prepare(ctx context.Context, gpu backend.Device) (err error) {
	c.inputs, c.outputs = slices.Clone(c.hostInputs), make([]*tensor.Tensor, len(c.engine.Outputs()))
	if gpu != nil {
		if c.copier, err = gpu.NewStream(); err != nil {
			return err
		}
		err = c.onStream(func() (err error) {
			for i := 0; err == nil && i < len(c.inputs); i++ {
				c.inputs[i], err = c.copier.NewTensor(c.hostInputs[i].DType(), c.hostInputs[i].Shape())
			}
			return err
		})
	}
	if err == nil {
		err = c.upload()
	}
	if err == nil {
		err = c.engine.RunInto(ctx, c.outputs, c.inputs...)
	}
	c.hostOutputs = make([]*tensor.Tensor, len(c.outputs))
	for i := 0; err == nil && i < len(c.outputs); i++ {
		c.hostOutputs[i], err = c.outputs[i].Clone()
	}
	return err
}

func (c *caller) onStream(work func() error) error {
	if c.copier == nil {
		return nil
	}
	if err := c.copier.Begin(0); err != nil {
		return err
	}
	defer c.copier.End()
	return errors.Join(work(), c.copier.Wait())
}

func (c *caller) transfer(resident []*tensor.Tensor, move func(i int, m backend.Memory) error) error {
	return c.onStream(func() error {
		for i, t := range resident {
			if memory, onDevice := c.copier.Share(t); onDevice && t.Len() > 0 {
				if err := move(i, memory); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *caller) upload() error {
	return c.transfer(c.inputs, func(i int, m backend.Memory) error { return c.copier.Upload(m, c.hostInputs[i]) })
}

func (c *caller) download() error {
	return c.transfer(c.outputs, func(i int, m backend.Memory) error { return c.copier.Download(c.hostOutputs[i], m) })
}

func (c *caller) repeat(ctx context.Context, t Timing, start time.Time, trace *Trace) error {
	calls := 0
	timed := func() error {
		call, err := c.once(ctx, start, t.Transfers && c.copier != nil)
		if err != nil {
			return err
		}
		if call.Start >= t.WarmUp {
			calls++
		}
		time.Sleep(t.Idle)
		return trace.add(call, t)
	}
	err := stopwatch.Repeat(ctx, 0, t.WarmUp-time.Since(start), timed)
	if err == nil {
		err = stopwatch.Repeat(ctx, max(t.Iterations-calls, 1), t.Duration, timed)
	}
	if ctx.Err() != nil && t.Duration == forever && calls > 0 {
		return nil
	}
	return err
}

func (c *caller) once(ctx context.Context, start time.Time, transfers bool) (call Call, err error) {
	call.Start = time.Since(start)
	if call.Uploaded = call.Start; transfers {
		err = c.upload()
		call.Uploaded = time.Since(start)
	}
	if err == nil {
		err = c.engine.RunInto(ctx, c.outputs, c.inputs...)
	}
	call.Computed = time.Since(start)
	if call.End = call.Computed; transfers && err == nil {
		err = c.download()
		call.End = time.Since(start)
	}
	return call, err
}

func (c *caller) close() (err error) {
	for _, t := range slices.Concat(c.inputs, c.outputs) {
		if t != nil {
			err = errors.Join(err, t.Close())
		}
	}
	if c.copier != nil {
		err = errors.Join(err, c.copier.Close())
	}
	return err
}

// profileRuns is how many times each layer is timed.
const profileRuns = 10

// A LayerTime is the times of one layer, a run each.
type LayerTime struct {
	Name  string
	Times stopwatch.Summary
}

// ProfileLayers times the engine's steps one at a time.
func ProfileLayers(ctx context.Context, e *engine.Engine, inputs []*tensor.Tensor) (layers []LayerTime, err error) {
	for range profileRuns {
		steps, err := e.TimeSteps(ctx, inputs...)
		if err != nil {
			return nil, err
		}
		for i, step := range steps {
			if i == len(layers) {
				layers = append(layers, LayerTime{Name: layerName(step.Step)})
			}
			layers[i].Times.Add(step.Time)
		}
	}
	return layers, nil
}
