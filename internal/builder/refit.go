package builder

import (
	"context"

	"github.com/trident-compiler/trident/tensor"
)

// Refit returns an engine like e with other values for some of its named weights.
//
// It lowers the program again, since lowering folds weights into one another, and takes the kernels
// from e. Their keys hold their sources, so only one that has a weight's value in it is compiled.
func (e *Engine) Refit(ctx context.Context, weights map[string]*tensor.Tensor) (*Engine, error) {
	contents, err := e.Contents()
	if err != nil {
		return nil, err
	}
	p, err := contents.Program.WithWeights(weights)
	if err != nil {
		return nil, err
	}
	if e.settled().Target.CalibrationCalls > 0 && len(weights) > 0 {
		contents.Calibration = nil // it calibrates itself again
	}
	refitted, err := newEngine(ctx, p, e.settled(), Options{Saved: contents, sameTarget: true})
	if err != nil {
		return nil, err
	}
	if n := refitted.cache.produced.Load(); n > 0 {
		refitted.notef("refitting compiled %d kernels, because a weight that has one element, or that comes to one value throughout, is part of a kernel's code", n)
	}
	refitted.returnMemory()
	return refitted, nil
}
