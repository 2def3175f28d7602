package compare

import (
	"context"
	"fmt"

	"github.com/trident-compiler/trident/internal/builder"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// IO returns the precision in which the target takes and gives tensors.
func (c *Comparison) IO() target.Precision { return c.trial.Target.IO }

// throughIO returns what is left of a tensor that a trial's target takes or gives.
func throughIO(trial *builder.Trial, t *tensor.Tensor) (*tensor.Tensor, error) {
	io := builder.DTypeOf(trial.Target.IO)
	if io == 0 || t.DType() != tensor.Float32 {
		return t, nil
	}
	narrow, err := t.Convert(io)
	if err != nil {
		return nil, err
	}
	return narrow.Convert(tensor.Float32)
}

// inputsFor returns the inputs as a trial's target receives them.
func (c *Comparison) inputsFor(trial *builder.Trial) (inputs []*tensor.Tensor, err error) {
	inputs = append(inputs, c.inputs...)
	for i := 0; i < len(inputs) && err == nil; i++ {
		if c.program.Fixed[i] == nil {
			inputs[i], err = throughIO(trial, inputs[i])
		}
	}
	return inputs, err
}

// edges compares the inputs and the outputs that -io narrows.
func (c *Comparison) edges(ctx context.Context, trial *builder.Trial) (inputs, outputs []Finding, err error) {
	if builder.DTypeOf(trial.Target.IO) == 0 {
		return nil, nil, nil
	}
	var results [2][]*tensor.Tensor
	for i, t := range []*builder.Trial{trial, trial.Exact()} {
		var g *ir.Graph
		if g, err = t.Round(ctx, c.traced); err == nil {
			results[i], err = c.compute(ctx, t, g, g.Outputs[:len(c.program.Outputs)])
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if inputs, err = measureEdges(trial, "input", c.program.InputNames(), c.inputs, c.inputs); err == nil {
		outputs, err = measureEdges(trial, "output", c.program.Outputs, results[0], results[1])
	}
	return inputs, outputs, err
}

func measureEdges(trial *builder.Trial, kind string, names []string, got, want []*tensor.Tensor) (findings []Finding, _ error) {
	for i, name := range names {
		if got[i].DType() != tensor.Float32 {
			continue
		}
		f := Finding{Origin: fmt.Sprintf("%s %q", kind, name), AtEdge: true}
		narrowed, err := throughIO(trial, got[i])
		if err == nil {
			err = f.measure(narrowed, want[i])
		}
		if err != nil {
			return nil, err
		}
		findings = append(findings, f)
	}
	return findings, nil
}
