package builder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// NeedsCalibration reports whether a precision rounds layers to 8 bits, by the ranges of their inputs.
func NeedsCalibration(p target.Precision) bool { return p == target.INT8 || p == target.FP8 }

// An observer runs an engine's model in fp32, and gathers the ranges of its layers.
type observer struct {
	*quantize.Probe
	engine  *Engine
	session *Session // the samples are its calls, in order
}

func (e *Engine) newObserver(ctx context.Context) (o *observer, err error) {
	defer executor.Contain(&err)
	contents, err := e.Contents()
	if err != nil {
		return nil, err
	}
	settled := e.settled()
	t := settled.Target
	o = &observer{Probe: quantize.NewProbe(contents.Program.WithIO(DTypeOf(t.IO)))}
	settled.Target, settled.Settings = inFloat32(t), nil
	if o.engine, err = newEngine(ctx, o.Program, settled, Options{WeightsStay: true}); err != nil {
		return nil, err
	}
	if o.session, err = o.engine.NewSession(); err != nil {
		return nil, errors.Join(err, o.engine.Close())
	}
	return o, nil
}

func (o *observer) close() error { return errors.Join(o.session.Close(), o.engine.Close()) }

func (o *observer) observe(ctx context.Context, inputs []*tensor.Tensor) error {
	outputs := make([]*tensor.Tensor, len(o.Program.Outputs))
	if err := o.session.Run(ctx, executor.Call{}, outputs, inputs); err != nil {
		return err
	}
	return o.Add(outputs)
}

var errNoSamples = errors.New("calibration needs at least one sample")

// Calibrate returns the ranges that the layers' inputs take on the samples.
func (e *Engine) Calibrate(ctx context.Context, samples iter.Seq2[[]*tensor.Tensor, error]) (_ quantize.Table, err error) {
	if samples == nil {
		return nil, errNoSamples
	}
	o, err := e.newObserver(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, o.close()) }()
	count := 0
	for sample, err := range samples {
		if err != nil {
			return nil, err
		}
		if err := o.observe(ctx, sample); err != nil {
			return nil, fmt.Errorf("sample %d: %w", count, err)
		}
		count++
	}
	if count == 0 {
		return nil, errNoSamples
	}
	return o.Table()
}

// rangesFor returns a graph's ranges: those that were saved with it, or else those in the target's cache, or nil.
func rangesFor(g *ir.Graph, t target.Target, table quantize.Table) (_ quantize.Table, err error) {
	if table == nil && t.Calibration != "" {
		if table, err = quantize.Load(t.Calibration); errors.Is(err, fs.ErrNotExist) && t.CalibrationCalls > 0 {
			err = nil // the calls will write it
		}
	}
	if table == nil || err != nil {
		return nil, err
	}
	return table.For(g)
}

// findCalibration settles where an int8 or fp8 engine's ranges come from.
func (e *Engine) findCalibration(ctx context.Context, options Options) (err error) {
	if !NeedsCalibration(e.Target.Precision) {
		return nil
	}
	var saved quantize.Table
	if options.Saved != nil && (e.Target.Calibration == "" || options.sameTarget || e.inherits("calibration")) {
		saved = options.Saved.Calibration
	}
	switch e.calibration, err = rangesFor(e.traced.Graph, e.Target, saved); {
	case err != nil || e.calibration != nil:
	case e.Target.CalibrationCalls > 0 && len(e.traced.Updates) > 0:
		return errors.New("a model that changes its state or an input cannot calibrate on its own calls\n  fix: " + quantize.HowToCalibrate)
	case e.Target.CalibrationCalls > 0:
		e.rehearsal = &rehearsal{left: e.Target.CalibrationCalls}
		e.notef("the first %d calls run in fp16 and calibrate %s; the last of them compiles again", e.Target.CalibrationCalls, e.Target.Precision)
	default:
		err = e.doWithoutRanges(ctx, options)
	}
	return err
}

// A rehearsal is the calls on which an engine calibrates itself.
type rehearsal struct {
	over     atomic.Bool
	mutex    sync.Mutex // it is taken before the engine's life
	observer *observer
	left     int
}

// rehearse takes in the inputs of a call that has succeeded.
func (e *Engine) rehearse(ctx context.Context, inputs []*tensor.Tensor) (err error) {
	r := e.rehearsal
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.over.Load() {
		return nil
	}
	if r.observer == nil {
		o, err := e.newObserver(ctx)
		if err != nil {
			return err
		}
		r.observer = o
	}
	err = r.observer.observe(ctx, inputs)
	if _, notFinite := errors.AsType[*diag.ModelError](err); notFinite {
		return nil // the call has its answer, and does not count
	}
	if err != nil {
		return err
	}
	if r.left--; r.left > 0 {
		return nil
	}
	table, err := r.observer.Table()
	if err != nil {
		return nil // some layer has had no input yet
	}
	if err := e.switchToCalibrated(ctx, table); err != nil {
		return fmt.Errorf("switching to %s: %w", e.Target.Precision, err)
	}
	return r.end()
}

func (r *rehearsal) end() (err error) {
	if r.over.Store(true); r.observer != nil {
		err, r.observer = r.observer.close(), nil
	}
	return err
}

func (r *rehearsal) close() error {
	if r == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.end()
}

// switchToCalibrated builds the calibrated engine, and takes over what it has.
func (e *Engine) switchToCalibrated(ctx context.Context, table quantize.Table) error {
	contents, err := e.Contents()
	if err != nil {
		return err
	}
	contents.Calibration = table
	next, err := newEngine(ctx, contents.Program, e.settled(), Options{Saved: contents, sameTarget: true})
	if err != nil {
		return err
	}
	if path := next.Target.Calibration; path != "" {
		if err := table.Save(path); err != nil {
			next.notef("the calibration cache was not written: %v", err)
		}
	}
	e.life.Lock()
	*e.build, *next.build = *next.build, *e.build
	e.life.Unlock()
	return next.Close()
}
