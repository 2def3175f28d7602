package optimize

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func changed(how any) error {
	return fmt.Errorf("%w: it has changed since it was: %v\n  fix: call Optimize again", ErrNotOptimized, how)
}

// restore returns a saved engine, with the model under the names that it had then, unless the model has changed.
func restore(ctx context.Context, given frontend.Model, saved savedStatus, path string, logger *slog.Logger) (frontend.Module, *engine.Engine, error) {
	var names []string
	for _, in := range saved.Inputs {
		names = append(names, in.Name)
	}
	model, _, err := openModel(given, names, saved.Outputs)
	var traced *program.Program
	if err == nil {
		traced, err = traceOver(ctx, model, saved.Inputs)
	}
	if err != nil {
		return nil, nil, cmp.Or(ctx.Err(), changed(err))
	}
	var e *engine.Engine
	if now, err := fingerprint(traced); err != nil {
		return nil, nil, err
	} else if now == saved.Fingerprint {
		e, err = engine.Load(ctx, path)
		return model, e, err
	}
	if e, err = rebuild(ctx, traced, path); err == nil {
		logger.Warn("the model's graph is not the one that was optimised, but its weights and answers are, so the variant was rebuilt from it; call Optimize to check it again")
	}
	return model, e, err
}

// rebuild gives a saved engine's target to a model that traces to another graph, as an unchanged one
// may under a later Trident. Since it is the new graph that is built, no answer is ever the old model's.
func rebuild(ctx context.Context, traced *program.Program, path string) (*engine.Engine, error) {
	contents, err := store.Load(path, store.EngineFile)
	if err != nil {
		return nil, err
	}
	t, err := target.Parse(contents.Target)
	if err != nil {
		return nil, &diag.FileError{Path: path, Problem: err.Error(), Err: err}
	}
	if name, differs := differingWeight(contents.Program, traced); differs {
		return nil, changed(fmt.Sprintf("the weight %q differs", name))
	}
	if same, err := answerAlike(ctx, contents.Program, traced, Config{Target: t}.referenceTarget()); err != nil {
		return nil, cmp.Or(ctx.Err(), changed(err))
	} else if !same {
		return nil, changed("it gives other answers")
	}
	contents.Program = traced
	built, err := builder.Build(ctx, traced, t, builder.Options{Saved: contents, SavedTarget: true, WeightsStay: true})
	return (*engine.Engine)(built), err
}

func differingWeight(old, current *program.Program) (name string, differs bool) {
	oldNames, oldNodes := old.Weights()
	names, nodes := current.Weights()
	for i, name := range names {
		if k := slices.Index(oldNames, name); k >= 0 && !bytes.Equal(nodes[i].Data.Bytes(), oldNodes[k].Data.Bytes()) {
			return name, true
		}
	}
	return "", false
}

// answerAlike reports whether two programs agree, to float32's rounding, on random inputs.
func answerAlike(ctx context.Context, old, current *program.Program, t target.Target) (bool, error) {
	const rounding = 1e-5
	var probe Call
	for i, shape := range current.Profiles[0].Opt {
		for axis := range shape {
			if shape = slices.Clone(shape); shape[axis] == 0 { // an empty probe would show nothing
				shape[axis] = current.Profiles[0].Max[i][axis]
			}
		}
		x, err := tensor.Random(uint64(i), current.Graph.Inputs[i].DType, shape...)
		if err != nil {
			return false, err
		}
		probe.Inputs = append(probe.Inputs, x)
	}
	var errOld, errCurrent error
	probe.Want, errOld = runOnce(ctx, old, t, probe.Inputs)
	probe.Got, errCurrent = runOnce(ctx, current, t, probe.Inputs)
	if err := cmp.Or(errOld, errCurrent); err != nil {
		return false, err
	}
	difference, err := worstError([]Call{probe})
	return difference <= rounding, err
}

func runOnce(ctx context.Context, p *program.Program, t target.Target, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	e, err := build(ctx, p, t)
	if err != nil {
		return nil, err
	}
	outputs, err := runOnCopies(ctx, e, inputs)
	return outputs, errors.Join(err, e.Close())
}
