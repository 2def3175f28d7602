package executor

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
)

// An arena holds the temporaries that one segment writes, and its steps' scratch space. Which
// tenants may share memory is worked out once; their offsets, for each binding, from actual sizes.
type arena struct {
	tenants []tenant // in the order of their first steps
	stalls  int
}

type tenant struct {
	buffer      *plan.Buffer // nil for the scratch space of step first
	bytes       sym.Expr
	first, last int   // steps
	rivals      []int // the packed tenants that are alive at the same time
	// stall is 0 for a tenant that is packed. The others share numbered stalls, above the packed ones.
	stall int
}

// maxPacked bounds the packed tenants that are alive at once, since packing compares all pairs.
const maxPacked = 128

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
		for i, step := range s.Steps {
			for _, out := range step.Outputs() {
				if b := out.Buffer; b.Role == plan.Temporary && r.blocks[b.ID] < 0 {
					homes[b], r.blocks[b.ID] = home{number, len(s.arena.tenants)}, r.arenas+number
					s.arena.tenants = append(s.arena.tenants, tenant{buffer: b, bytes: b.Count.Mul(sym.Int(b.DType.Size())), first: i})
				}
				use(out.Buffer, i)
			}
			step.Reads(func(b *plan.Buffer) { use(b, i) })
			if scratch := s.executable.Scratch(i); scratch != sym.Zero {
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

// findRivals also gives a stall to each tenant that starts among too many. The tenants of one stall
// have the same size, and follow one another.
func (a *arena) findRivals() {
	var alive []int
	vacant, leaving, step := map[sym.Expr][]int{}, map[int][]*tenant{}, 0
	for i := range a.tenants {
		t := &a.tenants[i]
		alive = slices.DeleteFunc(alive, func(other int) bool { return a.tenants[other].last < t.first })
		for ; step < t.first; step++ {
			for _, gone := range leaving[step] {
				vacant[gone.bytes] = append(vacant[gone.bytes], gone.stall)
			}
		}
		if len(alive) < maxPacked {
			for _, other := range alive {
				t.rivals, a.tenants[other].rivals = append(t.rivals, other), append(a.tenants[other].rivals, i)
			}
			alive = append(alive, i)
			continue
		}
		if stalls := vacant[t.bytes]; len(stalls) > 0 {
			t.stall, vacant[t.bytes] = stalls[0], stalls[1:]
		} else {
			a.stalls++
			t.stall = a.stalls
		}
		leaving[t.last] = append(leaving[t.last], t)
	}
}

// maxArena keeps sums of sizes from overflowing. Asking for it fails as out of memory.
const maxArena = 1 << 50

func (t *tenant) size(sizes []int64) int64 {
	return (max(t.bytes.EvalCapped(sizes, maxArena), 0) + backend.Alignment - 1) &^ (backend.Alignment - 1)
}

// place returns each tenant's offset, and the arena's size. The largest go first. While that wastes
// room, it tries again with those in front that ended above the peak.
func (a *arena) place(sizes []int64) (offsets []int64, total int64) {
	bytes := make([]int64, len(a.tenants))
	for i := range a.tenants {
		bytes[i] = a.tenants[i].size(sizes)
	}
	order := slices.DeleteFunc(ir.Axes(len(a.tenants)), func(i int) bool { return a.tenants[i].stall > 0 })
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(bytes[j], bytes[i]) })
	goal := a.peak(sizes)
	goal += goal / 16
	const maxPlacings = 8192 // over all tries, since a new shape waits for this
	for placings := 0; offsets == nil || total > goal && placings < maxPlacings; placings += len(order) + maxPlacings/128 {
		tried, size := a.placeInOrder(order, bytes)
		if offsets == nil || size < total {
			offsets, total = tried, size
		}
		fits := func(i int) int { return int(number.Truth(tried[i]+bytes[i] <= goal)) }
		slices.SortStableFunc(order, func(i, j int) int { return fits(i) - fits(j) })
	}
	starts := make([]int64, 1, 1+a.stalls) // stalls are numbered in the order of their first tenants
	for i, t := range a.tenants {
		if t.stall == len(starts) {
			starts, total = append(starts, total), min(total+bytes[i], maxArena)
		}
		if t.stall > 0 {
			offsets[i] = starts[t.stall]
		}
	}
	return offsets, total
}

// placeInOrder puts each tenant in the lowest gap among its rivals.
func (a *arena) placeInOrder(order []int, bytes []int64) (offsets []int64, total int64) {
	offsets = slices.Repeat([]int64{-1}, len(a.tenants))
	for _, i := range order {
		placed := slices.DeleteFunc(slices.Clone(a.tenants[i].rivals), func(j int) bool { return offsets[j] < 0 })
		slices.SortFunc(placed, func(i, j int) int { return cmp.Compare(offsets[i], offsets[j]) })
		offsets[i] = 0
		for _, j := range placed {
			if offsets[i]+bytes[i] <= offsets[j] {
				break
			}
			offsets[i] = min(max(offsets[i], offsets[j]+bytes[j]), maxArena)
		}
		total = max(total, offsets[i]+bytes[i])
	}
	return offsets, total
}

// peak returns the largest sum of live tenants, which no placement can beat.
func (a *arena) peak(sizes []int64) (peak int64) {
	freed, live, step := map[int]int64{}, int64(0), 0
	for i := range a.tenants {
		t := &a.tenants[i]
		for ; step < t.first; step++ {
			live -= freed[step]
		}
		live += t.size(sizes)
		freed[t.last] += t.size(sizes)
		peak = max(peak, live)
	}
	return peak
}
