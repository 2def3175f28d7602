package jit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// compile builds an engine for a call that none so far accepts.
func (l *Lazy) compile(ctx context.Context, inputs []*tensor.Tensor) (*engine.Engine, error) {
	start, done, reason := time.Now(), l.compilations(), "first call"
	settled, err := builder.Settle(l.target)
	if err != nil {
		return nil, err
	}
	specializes := settled.Target.Specialize && (l.limit >= 0 || len(done) < maxSpecialized)
	p, asked, err := l.trace(ctx, inputs, !specializes)
	if _, mistake := errors.AsType[*diag.ModelError](err); mistake && len(done) > 0 && !specializes {
		// The model's code may need a size as a number, and still work for each size alone.
		p, asked, err = l.trace(ctx, inputs, false)
	}
	if e, misfit := errors.AsType[*diag.ShapeError](err); misfit && p != nil {
		// Sizes at which a rank changes lie outside any range with the others, and still work alone.
		alone, _, failure := l.traceAs(ctx, inputs, exactly(asked, inputs))
		if cause, ruledOut := errors.AsType[*diag.ModelError](failure); ruledOut && e.Kind == diag.OutOfRange {
			e.Problem, e.Fix = fmt.Sprintf("%s, as %s %s", e.Problem, cause.Node, cause.Problem), "keep to that"
		} else if failure == nil {
			p, err = alone, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if len(done) > 0 {
		reason = problemOf(done[len(done)-1].program.Objection(inputs))
	}
	limit := l.limit
	if limit < 0 {
		if limit = DefaultRecompileLimit; settled.Target.Specialize {
			limit += maxSpecialized
		}
	}
	if len(done) > limit {
		return nil, fmt.Errorf("%w (%d): %s\n  fix: mark the axes that vary with jit.MarkDynamic, or raise jit.WithRecompileLimit", ErrRecompileLimit, limit, reason)
	}
	built, err := builder.Build(ctx, p, l.target, builder.Options{WeightsStay: true}) // in the model, for the next compile
	if err != nil {
		return nil, err
	}
	for i := range asked {
		asked[i].Example = nil
	}
	l.seen = asked
	l.done.Store(new(append(slices.Clip(done), compiled{Compilation{Reason: reason, Time: time.Since(start), Engine: (*engine.Engine)(built)}, built.Program()})))
	return (*engine.Engine)(built), nil
}

// trace returns the program for a call, and what was asked of its inputs.
func (l *Lazy) trace(ctx context.Context, inputs []*tensor.Tensor, generalise bool) (*program.Program, []capture.Input, error) {
	return l.traceAs(ctx, inputs, func() []capture.Input { return l.request(inputs, generalise) })
}

// exactly returns a request for the call's own sizes, whatever range the model brings.
func exactly(asked []capture.Input, inputs []*tensor.Tensor) func() []capture.Input {
	return func() []capture.Input {
		pinned := slices.Clone(asked)
		for i, in := range asked {
			pinned[i].Axes = slices.Clone(in.Axes)
			for axis, size := range inputs[i].Shape() {
				if in.Axes[axis].Mode != capture.Ranged {
					pinned[i].Axes[axis] = capture.Axis{Mode: capture.Ranged, Min: size, Opt: size, Max: size}
				}
			}
		}
		return pinned
	}
}

func (l *Lazy) traceAs(ctx context.Context, inputs []*tensor.Tensor, request func() []capture.Input) (*program.Program, []capture.Input, error) {
	module, signature, err := capture.OpenFor(l.model, len(inputs))
	if err != nil {
		return nil, nil, err
	}
	names := capture.Names(signature)
	if err := program.CheckCount(names, inputs); err != nil {
		return nil, nil, err
	}
	if err := checkMarks(names, inputs); err != nil {
		return nil, nil, err
	}
	asked, io := request(), builder.DTypeOf(l.target.IO)
	p, err := capture.Program(ctx, module, capture.Request{Profiles: [][]capture.Input{asked}, IO: io, AllowUnbounded: true,
		Spell: func(limits []diag.Limit) []string { return spell(names, inputs, limits) }})
	if err != nil {
		return nil, nil, err
	}
	// A call that the model itself rules out is an error, and uses up no compile.
	return p, asked, p.WithIO(io).Objection(inputs)
}

func problemOf(err error) string {
	if e, ok := errors.AsType[*diag.ShapeError](err); ok {
		return e.Problem
	}
	return fmt.Sprint(err)
}

// request asks for this call's shapes and marks, and for what was asked last time where that covers
// this call. Where it does not, the axis becomes dynamic if generalise is set.
func (l *Lazy) request(inputs []*tensor.Tensor, generalise bool) []capture.Input {
	asked := make([]capture.Input, len(inputs))
	for i, t := range inputs {
		asked[i] = capture.Like(t)
		asked[i].Example = t
		if i < len(l.seen) && len(l.seen[i].Axes) == t.Rank() {
			for axis, before := range l.seen[i].Axes {
				if size := t.Size(axis); covers(before, size) {
					before.Opt = size
					asked[i].Axes[axis] = before
				} else if generalise {
					asked[i].Axes[axis] = capture.Axis{Mode: capture.Auto, Min: min(size, 1), Opt: size, Max: sym.Unbounded}
				}
			}
		}
		for axis, mark := range marksOf(t) {
			asked[i].Axes[axis] = capture.Axis{Mode: capture.Ranged, Min: mark.min, Opt: t.Size(axis), Max: min(mark.max, sym.Unbounded)}
		}
	}
	return asked
}

func covers(asked capture.Axis, size int) bool {
	if asked.Mode == capture.Seen {
		return size == asked.Opt
	}
	return asked.Min <= size && size <= asked.Max
}
