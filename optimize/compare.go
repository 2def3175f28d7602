package optimize

import (
	"context"
	"math"
	"slices"

	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/internal/number/floats"
	"github.com/trident-compiler/trident/tensor"
)

// incomparable is the error of outputs that no tolerance excuses. JSON has no infinity.
const incomparable = math.MaxFloat64

// spare returns inputs with copies in place of those that an engine would change.
func spare(e *engine.Engine, inputs []*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	inputs = slices.Clone(inputs)
	for _, i := range e.ChangedInputs() {
		if inputs[i], err = inputs[i].Clone(); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func runOnCopies(ctx context.Context, e *engine.Engine, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	inputs, err := spare(e, inputs)
	if err != nil {
		return nil, err
	}
	return e.Run(ctx, inputs...)
}

// replay returns the calls with an engine's outputs for them.
func replay(ctx context.Context, e *engine.Engine, recorded []Call) (calls []Call, err error) {
	for _, call := range recorded {
		if call.Got, err = runOnCopies(ctx, e, call.Inputs); err != nil {
			return nil, err
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// worstError returns the error of the worst output, as [Variant.Error] defines it.
func worstError(calls []Call) (worst float64, err error) {
	for output, first := range calls[0].Want {
		var d discrepancy
		for _, call := range calls {
			if len(call.Got) != len(call.Want) || call.Got[output].String() != call.Want[output].String() {
				return incomparable, nil
			}
			if err := d.add(call.Got[output], call.Want[output]); err != nil {
				return 0, err
			}
		}
		switch {
		case d.differing == 0:
		case first.DType().IsFloat():
			worst = max(worst, min(d.largest/d.magnitude, incomparable))
		default:
			worst = max(worst, float64(d.differing)/float64(d.elements))
		}
	}
	return worst, nil
}

// A discrepancy sums up how one output differs, over several calls.
type discrepancy struct {
	largest, magnitude  float64
	differing, elements int
}

func (d *discrepancy) add(got, want *tensor.Tensor) error {
	gotValues, err := floats.Of(got)
	if err != nil {
		return err
	}
	wantValues, err := floats.Of(want)
	for i, w := range wantValues {
		if !math.IsNaN(w) && !math.IsInf(w, 0) {
			d.magnitude = max(d.magnitude, math.Abs(w))
		}
		g := gotValues[i]
		if g == w { // a NaN is wrong even where fp32 has one too, as nothing can be checked there
			continue
		}
		difference := math.Abs(g - w)
		if math.IsNaN(difference) {
			difference = math.Inf(1)
		}
		d.largest, d.differing = max(d.largest, difference), d.differing+1
	}
	d.elements += len(wantValues)
	return err
}

// holdsNaN reports whether the model itself gave a NaN in any of the calls.
func holdsNaN(calls []Call) bool {
	return slices.ContainsFunc(calls, func(call Call) bool {
		return slices.ContainsFunc(call.Want, func(t *tensor.Tensor) bool {
			values, err := floats.Of(t)
			return err != nil || slices.ContainsFunc(values, math.IsNaN)
		})
	})
}
