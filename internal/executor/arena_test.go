package executor

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

func TestTenantsThatAreAliveTogetherNeverOverlap(t *testing.T) {
	source := rand.New(rand.NewPCG(1, 2))
	for _, longest := range []int{1, 10, 6 * maxPacked} {
		a := &arena{}
		for i := range 1500 {
			a.tenants = append(a.tenants, tenant{bytes: sym.Int(300 * source.IntN(9)), first: i / 2, last: i/2 + source.IntN(longest)})
		}
		a.findRivals()
		p := a.place(nil)
		offsets, total := p.offsets, p.total
		peak := int64(0)
		for i, x := range a.tenants {
			live := p.bytes[i]
			for j, y := range a.tenants[:i] {
				if y.last < x.first {
					continue
				}
				if live += p.bytes[j]; max(offsets[i], offsets[j]) < min(offsets[i]+p.bytes[i], offsets[j]+p.bytes[j]) {
					t.Fatalf("tenants %d and %d overlap", i, j)
				}
			}
			if peak = max(peak, live); offsets[i] < 0 || offsets[i]+p.bytes[i] > total {
				t.Fatalf("tenant %d is outside the arena", i)
			}
		}
		if a.peak(p.bytes) != peak || total > peak*3/2 || (a.stalls > 0) != (longest > maxPacked) {
			t.Errorf("with lives up to %d: %d bytes and %d stalls for a peak of %d, reported as %d", longest, total, a.stalls, peak, a.peak(p.bytes))
		}
	}
}

func TestWhatADeferredStepReadsLivesUntilItsLaunch(t *testing.T) {
	for _, deferred := range []bool{false, true} {
		p := &plan.Plan{}
		for id := range 4 {
			p.Buffers = append(p.Buffers, &plan.Buffer{ID: id, Role: plan.Temporary, DType: tensor.Float32, Count: sym.Int(1000)})
		}
		at := func(id int) plan.Operand { return plan.Operand{Buffer: p.Buffers[id]} }
		steps := []*plan.Step{{Output: at(0)}, {Inputs: []plan.Operand{at(0)}, Output: at(1), Deferred: deferred}, {Output: at(2), Deferred: deferred}, {Output: at(3)}}
		s := &segment{Segment: &plan.Segment{Steps: steps}, scratch: make([]sym.Expr, len(steps))}
		planArenas(&routine{Plan: p, segments: []*segment{s}})
		offsets := s.arena.place(nil).offsets
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(offsets)))); distinct != map[bool]int{false: 2, true: 4}[deferred] {
			t.Errorf("deferred is %v, and the offsets are %v", deferred, offsets)
		}
	}
}
