package builder

import (
	"context"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/executor"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/internal/program/quantize"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// Detours lists the ops that miss a kernel of their device's.
type Detours struct {
	Fallbacks  []lower.Fallback // run on the CPU although the engine is on a GPU
	SpelledOut []lower.Fallback // run as elementwise ops and reductions
}

// Lower returns the plan for a program on a target's device, which need not be present.
// The program must have the target's input and output types.
func Lower(ctx context.Context, p *program.Program, t target.Target, table quantize.Table,
	observe func(string, *ir.Graph)) (_ *plan.Plan, detours Detours, err error) {
	defer executor.Contain(&err)
	spelled := func(f lower.Fallback) { detours.SpelledOut = append(detours.SpelledOut, f) }
	options := &lower.Options{Choose: cpu.Choose, SpelledOut: spelled, LargestWeight: cpu.LargestWeight()}
	if t.Device == target.CUDA {
		options = &lower.Options{Choose: cuda.Choose, SpelledOut: spelled, Host: options, Narrow: DTypeOf(t.Precision), MergeSiblings: true}
		if options.TF32 = t.Precision == target.TF32; t.Tactic != target.CuBLASLt {
			options.FoldsNorms = []tensor.DType{tensor.Float16, tensor.BFloat16}
		}
		partition := &options.Partition
		partition.Allowed, partition.Forbidden = t.Fallback == target.CPU, t.RequireFullCompilation
		partition.Forced = strings.FieldsFunc(t.ForceFallback, func(r rune) bool { return r == ',' })
		partition.MinBlockSize, partition.NeedsProduct = t.MinBlockSize, t.RemoveNoMACSubgraphs
		partition.Report = func(f lower.Fallback) { detours.Fallbacks = append(detours.Fallbacks, f) }
	} else if t.Precision == target.FP8 {
		t.Precision = target.FP32 // the CPU would only lose by it
	}
	g, err := chooseLayerPrecisions(seeded(p.Graph, t.Seed), t, table, options)
	if err != nil {
		return nil, detours, err
	}
	options.Observe, options.Updates = observe, p.Updates
	lowered, err := lower.Lower(ctx, g, options)
	return lowered, detours, err
}

func seeded(g *ir.Graph, seed uint64) *ir.Graph {
	return g.Deep(func(g *ir.Graph) *ir.Graph {
		if !slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return n.Op == ir.Seed }) {
			return g
		}
		return g.Rewrite(func(n, _ *ir.Node) *ir.Node {
			if n.Op != ir.Seed {
				return nil
			}
			value, _ := tensor.Of([]uint64{seed})
			return ir.NewConst(value)
		})
	})
}
