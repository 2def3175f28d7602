package cpu

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// everyKind returns steps of the kinds that common models have, large enough to use threads.
func (r *rig) everyKind() []*plan.Step {
	var steps []*plan.Step
	add := func(s *plan.Step, shape []int) { steps = append(steps, r.fused(s, shape...)) }
	for _, groups := range []int{1, 32} {
		for _, step := range []int{1, 2} {
			g := &ir.Geometry{Strides: []int{step, step}, Dilations: []int{1, 1}, Before: []int{1, 1}, After: []int{1, 1}, Groups: groups}
			add(r.conv(plan.Constant, g, []int{1, 12, 12, 32}, []int{32, 3, 3, 32 / groups}))
		}
	}
	q := r.dense(plan.External, tensor.Float32, 1, 2, 40, 16)
	add(&plan.Step{Op: ir.Attention, Attr: ir.Attr{Scalar: 1}, Inputs: []plan.Operand{q, q, q}}, []int{1, 40, 2, 16})
	prologue := &r.movement(tensor.Float32, []int{100, 200}).Program
	add(&plan.Step{Op: ir.Softmax, Prologue: prologue}, []int{100, 200})
	add(&plan.Step{Op: ir.Norm, Prologue: prologue}, []int{100, 200})
	add(&plan.Step{Op: ir.Reduce, Attr: ir.Attr{Combine: ir.Add}, Prologue: prologue, Reduced: 1}, []int{100})
	add(r.matMul([]int{2}, 40, 64, 96))
	return steps
}

func TestASteadyLaunchAllocatesNothing(t *testing.T) {
	r := newRig(t, 1)
	s := r.bind(&device{kernels: kernel.Available()[0], limit: 2}, nil, r.everyKind()...)
	ctx := t.Context()
	if allocations := testing.AllocsPerRun(50, func() {
		if err := s.Launch(ctx, s.blocks); err != nil {
			t.Fatal(err)
		}
	}); allocations > 0 {
		t.Errorf("a launch allocates %v times", allocations)
	}
}

func TestStreamsRunConcurrently(t *testing.T) {
	r := newRig(t, 1)
	steps, d := r.everyKind(), &device{kernels: kernel.Available()[0], limit: 3}
	want := r.bind(d, nil, steps...)
	if err := want.Launch(t.Context(), want.blocks); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for range 4 {
		s := r.bind(d, nil, steps...)
		group.Go(func() {
			for range 5 {
				if err := s.Launch(t.Context(), s.blocks); err != nil {
					t.Error(err)
				}
			}
			for id := range r.buffers {
				if !bytes.Equal(s.blocks[id].Host, want.blocks[id].Host) {
					t.Errorf("buffer %d differs between streams", id)
				}
			}
		})
	}
	group.Wait()
}

func TestAReadOutsideABufferIsAnError(t *testing.T) {
	r := newRig(t, 1)
	c, in := newCode(1<<18), r.dense(plan.External, tensor.Float32, 1<<18)
	in.Offset = sym.One
	c.apply(ir.Neg, c.load(in))
	s := r.bind(&device{kernels: kernel.Available()[0], limit: 4}, nil, r.finish(&plan.Step{}, c))
	if err := s.Launch(t.Context(), s.blocks); err == nil || !strings.Contains(err.Error(), "outside a buffer") {
		t.Errorf("Launch gave %v", err)
	}
}

func TestACancelledContextStopsTheLaunch(t *testing.T) {
	r := newRig(t, 1)
	s := r.bind(&device{kernels: kernel.Available()[0], limit: 1}, nil, r.everyKind()...)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Launch(ctx, s.blocks); !errors.Is(err, context.Canceled) {
		t.Errorf("Launch gave %v", err)
	}
}

func TestAnImpossibleAllocationIsAnError(t *testing.T) {
	s := must(must(New(target.Target{})).NewStream())
	var want *diag.MemoryError
	if _, err := s.Alloc(1 << 50); !errors.As(err, &want) {
		t.Errorf("Alloc gave %v", err)
	}
	if _, err := s.NewTensor(tensor.Float32, []int{1 << 20, 1 << 20}); !errors.As(err, &want) {
		t.Errorf("NewTensor gave %v", err)
	}
}
