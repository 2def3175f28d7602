package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/cgo"
	"runtime/debug"
	"sync/atomic"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/export"
	"github.com/trident-compiler/trident/frontend/pt2"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A request holds the arguments of any verb.
type request struct {
	Handle   cgo.Handle
	Path     string
	Settings [][2]string // of the target
	Program  array       // the bytes of a .pt2
	Inputs   []array
	Outputs  []array
	Dynamic  [][]int // for each input, its dynamic axes
	Weights  map[string]array
}

var verbs = map[string]func(context.Context, *request) (any, error){
	"target": checkTarget, "compile": compile, "load": load, "refit": refit, "save": save,
	"prepare": prepare, "release": release, "stats": stats,
}

func (r *request) target() (t target.Target, err error) {
	for _, s := range r.Settings {
		if err := t.Set(s[0], s[1]); err != nil {
			return t, optionError{fmt.Errorf("option %s=%s: %w", s[0], s[1], err)}
		}
	}
	if err := t.Validate(); err != nil {
		return t, optionError{err}
	}
	return t, nil
}

func checkTarget(_ context.Context, r *request) (any, error) {
	_, err := r.target()
	return nil, err
}

// A model is an engine, and the session that holds its state if it has any.
type model struct {
	*engine.Engine
	session *engine.Session
}

var openModels atomic.Int64

func (m *model) Close() error {
	defer debug.FreeOSMemory() // nothing in Python makes the collector run
	openModels.Add(-1)
	return errors.Join(m.session.Close(), m.Engine.Close())
}

func (r *request) model() *model { return r.Handle.Value().(*model) }

// adopt gives a new engine its handle, and describes it.
func adopt(e *engine.Engine, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	m := &model{Engine: e}
	report, err := e.Report()
	if err == nil && len(e.State()) > 0 {
		m.session, err = e.NewSession()
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	gpu := host
	if report.Target.Device == target.CUDA {
		gpu = report.Target.GPU
	}
	openModels.Add(1)
	return map[string]any{"Handle": cgo.NewHandle(m), "GPU": gpu, "Inputs": e.Inputs(), "Outputs": e.Outputs(), "Weights": e.Weights(),
		"State": e.State(), "Changed": e.ChangedInputs()}, nil
}

func compile(ctx context.Context, r *request) (any, error) {
	t, err := r.target()
	if err != nil {
		return nil, err
	}
	file := hostBytes(r.Program.Address, r.Program.Shape[0])
	module, err := pt2.Read(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	examples, err := outlines(r.Inputs)
	if err != nil {
		return nil, err
	}
	shapes := export.Shapes{}
	for i, input := range module.Signature().Inputs {
		shapes[input.Name] = map[int]export.Dim{}
		for _, axis := range r.Dynamic[i] {
			shapes[input.Name][axis] = export.Dynamic() // within the program's own range
		}
	}
	p, err := export.ExportContext(ctx, module, examples, shapes)
	if err != nil {
		return nil, err
	}
	return adopt(export.CompileContext(ctx, p, export.WithTarget(t)))
}

func load(ctx context.Context, r *request) (any, error) {
	if len(r.Settings) == 0 {
		return adopt(engine.Load(ctx, r.Path))
	}
	t, err := r.target()
	if err != nil {
		return nil, err
	}
	return adopt(engine.Load(ctx, r.Path, engine.WithTarget(t)))
}

var refits atomic.Int64

func refit(ctx context.Context, r *request) (_ any, err error) {
	weights := map[string]*tensor.Tensor{}
	for name, w := range r.Weights {
		if weights[name], err = w.at(w.Address); err != nil {
			return nil, fmt.Errorf("weight %q: %w", name, err)
		}
	}
	e, err := r.model().Refit(ctx, weights)
	if err == nil {
		refits.Add(1)
	}
	return adopt(e, err)
}

func save(_ context.Context, r *request) (any, error) { return nil, r.model().Save(r.Path) }

// release ends a handle of any kind.
func release(_ context.Context, r *request) (any, error) {
	defer r.Handle.Delete()
	if closer, closes := r.Handle.Value().(io.Closer); closes {
		return nil, closer.Close()
	}
	return nil, nil
}

func stats(context.Context, *request) (any, error) {
	return map[string]int64{"compilations": int64(engine.Compilations()) - refits.Load(), "refits": refits.Load(), "engines": openModels.Load()}, nil
}
