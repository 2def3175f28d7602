package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// This file lets bench time a decoder, whose shapes must fit together and whose calls use up its cache.

// usualPast is the length of the past that a decoder is timed with, if nothing says.
const usualPast = 128

// decoderShapes completes the shapes of a model that has a past, for one new token of one sequence.
// An axis follows those that its name mentions. For any other model it returns given.
func (s *subject) decoderShapes(given [][]int) [][]int {
	isPast := func(name string) bool { return strings.HasPrefix(name, "past") }
	if s.engine != nil || s.ranges.given() || s.keepPast == "" && !slices.ContainsFunc(s.names, isPast) {
		return given
	}
	shapes, sizes, past := make([][]int, len(s.inputs)), map[string]int{}, usualPast
	copy(shapes, given)
	for i, in := range s.inputs {
		for axis, a := range in.Shape {
			if a.Name != "" && len(shapes[i]) == len(in.Shape) {
				sizes[a.Name] = (shapes[i][axis] - a.Offset) / max(a.Scale, 1)
			}
		}
		if axis := lastDynamic(in); isPast(in.Name) && axis >= 0 && len(shapes[i]) == len(in.Shape) {
			past = shapes[i][axis]
		} else if isPast(in.Name) && axis >= 0 && in.Shape[axis].Name != "" && sizes[in.Shape[axis].Name] == 0 {
			sizes[in.Shape[axis].Name] = past
		}
	}
	sizeOf := func(name string) (sym.Expr, bool) {
		switch size, known := sizes[name]; {
		case known:
			return sym.Int(size), true
		case isPast(name):
			return sym.Int(past), true
		case strings.HasPrefix(name, "total"):
			return sym.Int(past + 1), true
		}
		return sym.One, true
	}
	for i, in := range s.inputs {
		if shapes[i] != nil || in.AnyRank {
			continue
		}
		shapes[i] = make([]int, len(in.Shape))
		for axis, a := range in.Shape {
			size, err := sym.Parse(a.Name, sizeOf)
			if _, known := sizes[a.Name]; known || err != nil {
				size, _ = sizeOf(a.Name)
			}
			if shapes[i][axis] = a.Size; a.Dynamic {
				shapes[i][axis] = max(int(size.Typical())*max(a.Scale, 1)+a.Offset, a.Min)
			}
		}
	}
	return shapes
}

func lastDynamic(in frontend.Input) int {
	for axis, a := range slices.Backward(in.Shape) {
		if a.Dynamic {
			return axis
		}
	}
	return -1
}

// An endless session can be given the same inputs any number of times.
type endless struct {
	*engine.Session
	// length is what a kept past returns to before each call, so that the mask fits it. It may be nil.
	length *tensor.Tensor
}

// keptLength is the state in which onnx.KeepPast counts tokens.
const keptLength = "past_length"

func newEndless(e *engine.Engine, inputs []*tensor.Tensor) (s endless, err error) {
	mask := slices.IndexFunc(e.Inputs(), func(p engine.Port) bool { return p.Name == "attention_mask" && len(p.Shape) == 2 })
	if mask > 0 && slices.ContainsFunc(e.State(), func(p engine.Port) bool { return p.Name == keptLength }) {
		if s.length, err = tensor.Of([]int64{int64(max(inputs[mask].Size(1)-inputs[0].Size(1), 0))}); err != nil {
			return s, err
		}
	}
	s.Session, err = e.NewSession()
	return s, err
}

func (s endless) rewind() error {
	if s.length == nil {
		return nil
	}
	return s.Set(keptLength, s.length)
}

// call starts the session again if it is full, as one becomes whose model counts its own position.
func (s endless) call(run func() error) error {
	if err := s.rewind(); err != nil {
		return err
	}
	err := run()
	_, beyond := errors.AsType[*diag.IndexError](err)
	if _, misfit := errors.AsType[*diag.ShapeError](err); !beyond && !misfit {
		return err
	}
	if err := errors.Join(s.Reset(), s.rewind()); err != nil {
		return err
	}
	return run()
}

func (s endless) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return s.call(func() error { return s.Session.RunInto(ctx, outputs, inputs...) })
}

func (s endless) TimeSteps(ctx context.Context, inputs ...*tensor.Tensor) (times []engine.StepTime, err error) {
	err = s.call(func() (err error) {
		times, err = s.Session.TimeSteps(ctx, inputs...)
		return err
	})
	return times, err
}
