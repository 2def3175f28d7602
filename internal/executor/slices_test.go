package executor

import (
	"context"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/diag"
	f "github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/builder/capture"
	kit "github.com/trident-compiler/trident/internal/checks/testkit"
	"github.com/trident-compiler/trident/internal/ir/rows"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/lower"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

func OutputsOf(t *testing.T, e *Runtime, inputs ...*tensor.Tensor) []*tensor.Tensor {
	outputs := make([]*tensor.Tensor, len(e.program.Outputs))
	kit.OK(t, e.Run(t.Context(), Call{}, outputs, inputs))
	return outputs
}

// SliceBy makes a runtime cut its batches however small they are, if they can be cut.
func (e *Runtime) SliceBy(most int64) bool {
	if rows.WhyTheyMayMix(e.program.Graph) != "" || e.root.first().Then != nil {
		return false
	}
	size := e.program.Graph.Inputs[0].Shape[0]
	batch, _, _, _ := size.Affine()
	e.slicing = slicing{batch: batch, busiest: size, budget: most}
	return true
}

// wide has a temporary of 1 MiB for each row of [batch, 1] indices.
func wide(t *testing.T, least int, finish func(f.Value) f.Value) *Runtime {
	table := f.Const(kit.Random(t, 2, 512))
	model := kit.Must(f.AsModule(func(ids f.Value) f.Value {
		x := table.Take(0, ids)
		return finish(x.Transpose(1, 2).MatMul(x).Softmax(-1).Sum(1))
	}))(t)
	axes := []capture.Axis{{Mode: capture.Ranged, Min: least, Opt: least, Max: 40}, {Mode: capture.Ranged, Min: 1, Opt: 1, Max: 1}}
	p := kit.Must(capture.Program(t.Context(), model, capture.Request{Profiles: [][]capture.Input{{{DType: tensor.Int64, Axes: axes}}}}))(t)
	return OnOneThread(t, p)
}

// OnOneThread compiles a program for the CPU.
func OnOneThread(t *testing.T, p *program.Program) *Runtime {
	options := Options{Device: kit.Must(cpu.New(target.Target{Threads: 1}))(t)}
	if rows.WhyTheyMayMix(p.Graph) == "" {
		options.SliceFor = 1
	}
	return kit.Open(New(t.Context(), p, kit.Must(lower.Lower(t.Context(), p.Graph, &lower.Options{Choose: cpu.Choose}))(t), options))(t)
}

func TestOnlyIndependentRowsShareASmallArena(t *testing.T) {
	for name, c := range map[string]struct {
		e      *Runtime
		sliced bool
	}{
		"apart":      {wide(t, 1, f.Value.Relu), true},
		"mixed":      {wide(t, 1, func(x f.Value) f.Value { return x.Softmax(0) }), false},
		"even batch": {wide(t, 2, func(x f.Value) f.Value { return x.RequireEqual(x.Size(0).Mod(2), 0, "pairs") }), false},
		"high min":   {wide(t, 30, f.Value.Relu), false},
	} {
		OutputsOf(t, c.e, kit.Must(tensor.Random(1, tensor.Int64, 40, 1))(t))
		held, reported := c.e.idle[0].root.states[0].arena.capacity, c.e.Summary().Arena
		if held != reported || (held <= 2*cachePerThread) != c.sliced {
			t.Errorf("%s: the arena has %d bytes, and the report says %d", name, held, reported)
		}
	}
}

func TestASlicedCallAllocatesNothingAndReportsABadIndex(t *testing.T) {
	e, ids := wide(t, 1, f.Value.Relu), make([]int64, 11)
	inputs := []*tensor.Tensor{kit.Must(tensor.Of(ids, len(ids), 1))(t)}
	outputs, want := OutputsOf(t, e, inputs...), OutputsOf(t, e, inputs...)
	call := func() error { return e.Run(context.Background(), Call{}, outputs, inputs) }
	ids[10] = 2
	kit.Refused[*diag.IndexError](t, call())
	ids[10] = 0
	if count := testing.AllocsPerRun(3, func() { kit.OK(t, call()) }); count > 0 {
		t.Errorf("a call allocates %v times", count)
	}
	kit.Same(t, outputs, want...)
}
