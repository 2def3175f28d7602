package executor

import (
	"slices"
	"sync/atomic"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// An arena holds the temporaries that one segment writes, and its steps' scratch space. Which
// tenants may share memory is worked out once; their offsets, for each binding, from actual sizes.
type arena struct {
	tenants []tenant // in the order of their first steps
	stalls  int
	steps   int // up to the last in which a tenant is alive
	last    atomic.Pointer[placement]
}

type tenant struct {
	buffer      *plan.Buffer // nil for the scratch space of step first
	bytes       sym.Expr
	first, last int   // steps
	rivals      []int // the packed tenants that are alive at the same time
	// stall is 0 for a tenant that is packed. The others share numbered stalls, above the packed ones.
	stall int
}

// planArenas numbers a routine's blocks, and finds the lifetime of each temporary.
func planArenas(r *routine) {
	r.blocks = slices.Repeat([]int{-1}, len(r.Buffers))
	for _, b := range r.Buffers {
		if b.Role == plan.External {
			r.blocks[b.ID] = r.arenas
			r.arenas++
		}
	}
	type home struct{ segment, tenant int }
	homes := map[*plan.Buffer]home{}
	var sizes []sym.Expr
	for number, s := range r.segments {
		s.arena = &arena{}
		use := func(b *plan.Buffer, step int) {
			if h, ok := homes[b]; ok {
				if h.segment != number {
					step = len(r.segments[h.segment].Steps)
				}
				r.segments[h.segment].arena.tenants[h.tenant].last = step
			}
		}
		until := 0 // the latest that a step may run
		for i, step := range s.Steps {
			for until = max(until, i); s.Steps[until].Deferred; {
				until++
			}
			for _, out := range step.Outputs() {
				if b := out.Buffer; b.Role == plan.Temporary && r.blocks[b.ID] < 0 {
					homes[b], r.blocks[b.ID] = home{number, len(s.arena.tenants)}, r.arenas+number
					s.arena.tenants = append(s.arena.tenants, tenant{buffer: b, bytes: b.Count.Mul(sym.Int(b.DType.Size())), first: i})
				}
				use(out.Buffer, until)
			}
			step.Reads(func(b *plan.Buffer) { use(b, until) })
			if scratch := s.scratch[i]; scratch != sym.Zero {
				s.arena.tenants = append(s.arena.tenants, tenant{bytes: scratch, first: i, last: i})
			}
			sizes = append(sizes, step.Exprs()...)
		}
		if s.Then != nil {
			for _, in := range s.Then.Inputs {
				use(in.Buffer, len(s.Steps))
			}
		}
		// A segment reads earlier arenas, so its layout depends on their symbols too.
		s.symbols = symbolIDs(append(sizes, checkedSizes(s.Checks)...))
		sizes = sizes[:0]
		if number > 0 {
			s.symbols = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.symbols, r.segments[number-1].symbols))))
		}
	}
	for _, s := range r.segments {
		s.arena.findRivals()
	}
}

func checkedSizes(checks []ir.Check) []sym.Expr {
	var sizes []sym.Expr
	for _, c := range checks {
		sizes = append(sizes, c.A, c.B)
	}
	return sizes
}
