package executor

import (
	"context"
	"strings"

	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/quantize"
	"github.com/trident-compiler/trident/internal/registry"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
)

// Lower returns the plan for a program on a target's device, which need not be present, and the
// ops that fall back to the CPU. The program must have the target's input and output types.
func Lower(ctx context.Context, p *program.Program, t target.Target, table quantize.Table,
	observe func(string, *ir.Graph)) (_ *plan.Plan, fallbacks []lower.Fallback, err error) {
	defer contain(&err)
	host, err := cpu.New(t)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = host.Close() }() // it has compiled nothing
	options := &lower.Options{Runs: func(n *ir.Node) bool {
		if n.Op == ir.Custom {
			return registry.Lookup(n.Name).Go != nil
		}
		return host.Runs(n)
	}}
	onGPU := &lower.Options{Runs: cuda.Runs, Host: options, Narrow: DTypeOf(t.Precision), MergeSiblings: true}
	g, err := chooseLayerPrecisions(p.Graph, t, table, onGPU) // a mistake in them is one on any machine
	if err != nil {
		return nil, nil, err
	}
	if t.Device == target.CUDA {
		options = onGPU
		partition := &options.Partition
		partition.Allowed, partition.Forbidden = t.Fallback == target.CPU, t.RequireFullCompilation
		partition.Forced = strings.FieldsFunc(t.ForceFallback, func(r rune) bool { return r == ',' })
		partition.MinBlockSize, partition.NeedsProduct = t.MinBlockSize, t.RemoveNoMACSubgraphs
		partition.Report = func(f lower.Fallback) { fallbacks = append(fallbacks, f) }
	}
	options.Observe = observe
	lowered, err := lower.Lower(ctx, g, options)
	return lowered, fallbacks, err
}

// Fallbacks returns the ops that run on the CPU although the engine is on a GPU.
func (e *Engine) Fallbacks() []lower.Fallback { return e.fallbacks }
