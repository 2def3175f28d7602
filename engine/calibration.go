package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/tensor"
)

// A Calibration holds the range of each layer's input, which int8 and fp8 need. It depends on the model
// and the samples, and not on the device, the shapes or the entry point.
type Calibration struct{ table quantize.Table }

// A LayerLoss says how much one layer suffers from int8.
type LayerLoss struct {
	Name string // as a target's Pin takes it
	// Loss estimates the relative error of the layer's result, if it alone is in int8.
	Loss float64
}

// Calibrate runs the engine's model in fp32 on the samples, each of which is the inputs of one
// call. The engine may have any device and precision, and is unchanged.
func (e *Engine) Calibrate(ctx context.Context, samples ...[]*tensor.Tensor) (*Calibration, error) {
	return e.CalibrateOver(ctx, func(yield func([]*tensor.Tensor, error) bool) {
		for _, sample := range samples {
			if !yield(sample, nil) {
				return
			}
		}
	})
}

// CalibrateOver is [Engine.Calibrate] for samples that are read one at a time. It stops at an error among them.
func (e *Engine) CalibrateOver(ctx context.Context, samples iter.Seq2[[]*tensor.Tensor, error]) (*Calibration, error) {
	return calibrationOf(e.core().Calibrate(ctx, samples))
}

// LoadCalibration reads what [Calibration.Save] wrote.
func LoadCalibration(path string) (*Calibration, error) { return calibrationOf(quantize.Load(path)) }

func calibrationOf(table quantize.Table, err error) (*Calibration, error) {
	if err != nil {
		return nil, err
	}
	return &Calibration{table}, nil
}

// Save writes the cache that a target's Calibration names. The file is replaced whole or not at all.
func (c *Calibration) Save(path string) error {
	if c == nil || c.table == nil {
		return errors.New("the Calibration is nil, or did not come from Calibrate or LoadCalibration")
	}
	return c.table.Save(path)
}

// Layers lists the layers that have weights, those that lose most first.
func (c *Calibration) Layers() (layers []LayerLoss) {
	for name, r := range cmp.Or(c, &Calibration{}).table {
		layers = append(layers, LayerLoss{name, r.Loss})
	}
	slices.SortFunc(layers, func(a, b LayerLoss) int { return cmp.Or(cmp.Compare(b.Loss, a.Loss), cmp.Compare(a.Name, b.Name)) })
	return layers
}
