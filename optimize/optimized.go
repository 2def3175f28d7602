package optimize

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/jit"
	"github.com/trident-compiler/trident/tensor"
)

// optimized takes a module's place after LoadOptimized.
type optimized struct {
	winner      *engine.Engine
	unoptimized *jit.Lazy // compiled by the first call that the winner does not take
	logger      *slog.Logger

	mutex  sync.Mutex
	logged map[string]bool // the shapes of those calls
}

func (o *optimized) Run(ctx context.Context, inputs ...*tensor.Tensor) (outputs []*tensor.Tensor, err error) {
	err = o.serve(ctx, inputs, func(r engine.Runner) (err error) {
		outputs, err = r.Run(ctx, inputs...)
		return err
	})
	return outputs, err
}

func (o *optimized) RunInto(ctx context.Context, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	return o.serve(ctx, inputs, func(r engine.Runner) error { return r.RunInto(ctx, outputs, inputs...) })
}

func (o *optimized) serve(ctx context.Context, inputs []*tensor.Tensor, call func(engine.Runner) error) error {
	err := call(o.winner)
	refusal, outside := errors.AsType[*diag.ShapeError](err)
	if !outside {
		return err
	}
	// If the model itself rules the call out, its own error is the one to give.
	if err = call(o.unoptimized); err == nil && o.isNews(fmt.Sprint(inputs)) {
		o.logger.WarnContext(ctx, "a call is outside the recorded range, so the unoptimised model answered it", "inputs", fmt.Sprint(inputs), "problem", refusal.Problem)
	}
	return err
}

// isNews keeps a busy server from logging the same shapes with every call.
func (o *optimized) isNews(shapes string) bool {
	const remembered = 1024
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.logged[shapes] {
		return false
	}
	if len(o.logged) == remembered {
		clear(o.logged)
	}
	o.logged[shapes] = true
	return true
}

func (o *optimized) Close() error { return errors.Join(o.winner.Close(), o.unoptimized.Close()) }
