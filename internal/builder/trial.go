package builder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A Trial runs graphs whose roundings are written out, so that an inner value can be made an output
// without changing it. Where its target's device is missing, the CPU rounds as that would.
type Trial struct {
	Target target.Target // with the device that was taken
	table  quantize.Table
}

// NewTrial returns a trial of a target for the engine's model, and that model.
func (e *Engine) NewTrial(t target.Target) (*Trial, *program.Program, error) {
	settled, err := Settle(t)
	if err != nil {
		return nil, nil, err
	}
	contents, err := e.Contents()
	if err != nil {
		return nil, nil, err
	}
	trial := &Trial{Target: settled.Target}
	if trial.Target.Device = target.CPU; settled.Target.Device != target.CPU {
		if gpu, unusable := cuda.New(settled.Target); unusable == nil {
			trial.Target.Device, err = target.CUDA, gpu.Close()
		} else if !errors.Is(unusable, cuda.ErrUnavailable) {
			err = unusable
		}
	}
	if err == nil && NeedsCalibration(trial.Target.Precision) {
		if trial.table, err = rangesFor(contents.Program.Graph, trial.Target, contents.Calibration); err == nil && trial.table == nil {
			err = fmt.Errorf("%s has no ranges\n  fix: %s", trial.Target.Precision, quantize.HowToCalibrate)
		}
	}
	return trial, contents.Program, err
}

// Exact returns the trial of float32 on the same device.
func (t *Trial) Exact() *Trial { return &Trial{Target: inFloat32(t.Target)} }

// inFloat32 keeps of a target only where it runs and what it draws.
func inFloat32(t target.Target) target.Target {
	return target.Target{Device: t.Device, GPU: t.GPU, Threads: t.Threads, Seed: t.Seed, Fallback: target.CPU}
}

// Round returns a traced graph with the target's roundings, and with its layers named.
func (t *Trial) Round(ctx context.Context, g *ir.Graph) (_ *ir.Graph, err error) {
	defer executor.Contain(&err)
	options := &lower.Options{Choose: cuda.Choose, Narrow: DTypeOf(t.Target.Precision), TF32: t.Target.Precision == target.TF32}
	if t.Target.Device == target.CPU {
		options.Choose = cpu.Choose
	}
	if g = seeded(g, t.Target.Seed); !namesLayers(t.Target) {
		g, _ = quantize.NameLayers(g)
	}
	if g, err = chooseLayerPrecisions(g, t.Target, t.table, options); err != nil {
		return nil, err
	}
	if g, err = lower.Round(ctx, g, options); err != nil || !options.TF32 {
		return g, err
	}
	return g.Deep(func(g *ir.Graph) *ir.Graph { return roundOperandsToTF32(g, options.Pinned) }), nil
}

func roundOperandsToTF32(g *ir.Graph, pinned map[string]bool) *ir.Graph {
	const half, kept = 1 << 12, 1<<32 - 1<<13
	return g.Rewrite(func(n, _ *ir.Node) *ir.Node {
		count := map[ir.Op]int{ir.MatMul: 2, ir.GroupedMatMul: 2, ir.Conv: 2, ir.Attention: 3}[n.Op]
		if count == 0 || n.Args[0].DType != tensor.Float32 || n.Args[1].DType != tensor.Float32 || pinned[n.Origin] {
			return nil
		}
		args := slices.Clone(n.Args)
		for i, x := range args[:count] {
			bits := ir.New(ir.Bitcast, ir.Type{DType: tensor.Uint32, Shape: x.Shape}, ir.Attr{}, x)
			args[i] = ir.New(ir.Bitcast, x.Type, ir.Attr{}, ir.Apply(ir.And, ir.Apply(ir.Add, bits, bits.Like(half)), bits.Like(kept)))
		}
		return n.With(args...)
	})
}

// Run compiles a program and calls it once, from its first state. The results are on the host.
func (t *Trial) Run(ctx context.Context, p *program.Program, inputs []*tensor.Tensor) (_ []*tensor.Tensor, err error) {
	e, err := newEngine(ctx, p, Settled{Target: inFloat32(t.Target)}, Options{WeightsStay: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	session, err := e.NewSession()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	outputs := make([]*tensor.Tensor, len(p.Outputs))
	return outputs, session.Run(ctx, executor.Call{}, outputs, inputs)
}
