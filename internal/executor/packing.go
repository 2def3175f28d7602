package executor

import (
	"cmp"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/sym"
)

// This file gives the tenants of an arena their offsets. Finding the smallest arena is NP-hard, so
// it is greedy, and tries again while the result is far from the peak.

// maxPacked bounds the packed tenants that are alive at once, since packing compares all pairs.
const maxPacked = 128

// findRivals also gives a stall to each tenant that starts among too many. The tenants of one stall
// have the same size, and follow one another.
func (a *arena) findRivals() {
	var alive []int
	vacant, leaving, step := map[sym.Expr][]int{}, map[int][]*tenant{}, 0
	for i := range a.tenants {
		t := &a.tenants[i]
		a.steps = max(a.steps, t.first+1, t.last+1)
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

// measure returns each tenant's size.
func (a *arena) measure(sizes []int64) []int64 {
	bytes := make([]int64, len(a.tenants))
	for i := range a.tenants {
		bytes[i] = (max(a.tenants[i].bytes.EvalCapped(sizes, maxArena), 0) + backend.Alignment - 1) &^ (backend.Alignment - 1)
	}
	return bytes
}

// A placement is each tenant's size and offset, and the arena's size. It never changes.
type placement struct {
	bytes, offsets []int64
	total          int64
}

// place returns the last placement that it made if no tenant's size has changed, as for most of a decoder's tokens.
func (a *arena) place(sizes []int64) *placement {
	bytes := a.measure(sizes)
	if last := a.last.Load(); last != nil && slices.Equal(last.bytes, bytes) {
		return last
	}
	peak := a.peak(bytes)
	offsets, total := a.pack(bytes, peak+peak/16)
	p := &placement{bytes, offsets, a.placeStalls(bytes, offsets, total)}
	a.last.Store(p)
	return p
}

// pack places the tenants that have no stall, the largest first. While that exceeds the goal, it
// tries again with those in front that ended above it.
func (a *arena) pack(bytes []int64, goal int64) (offsets []int64, total int64) {
	const maxTries, maxPlacings = 128, 8192 // a new shape waits for this
	order := slices.DeleteFunc(ir.Axes(len(a.tenants)), func(i int) bool { return a.tenants[i].stall > 0 })
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(bytes[j], bytes[i]) })
	offsets, total = a.placeInOrder(order, bytes)
	latest := offsets
	for tries := min(maxTries, maxPlacings/max(len(order), 1)); total > goal && tries > 0; tries-- {
		endedBelow := func(i int) int { return int(number.Truth(latest[i]+bytes[i] <= goal)) }
		slices.SortStableFunc(order, func(i, j int) int { return endedBelow(i) - endedBelow(j) })
		var size int64
		if latest, size = a.placeInOrder(order, bytes); size < total {
			offsets, total = latest, size
		}
	}
	return offsets, total
}

// placeStalls stacks the stalls above the packed tenants, and returns where they end.
func (a *arena) placeStalls(bytes, offsets []int64, end int64) int64 {
	starts := make([]int64, 1, 1+a.stalls) // stalls are numbered from 1, in the order of their first tenants
	for i, t := range a.tenants {
		if t.stall == len(starts) {
			starts, end = append(starts, end), min(end+bytes[i], maxArena)
		}
		if t.stall > 0 {
			offsets[i] = starts[t.stall]
		}
	}
	return end
}

// placeInOrder puts each tenant in the lowest gap among its rivals.
func (a *arena) placeInOrder(order []int, bytes []int64) (offsets []int64, total int64) {
	offsets = slices.Repeat([]int64{-1}, len(a.tenants))
	var placed []int
	for _, i := range order {
		placed = slices.DeleteFunc(append(placed[:0], a.tenants[i].rivals...), func(j int) bool { return offsets[j] < 0 })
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
func (a *arena) peak(bytes []int64) (peak int64) {
	freed, live, step := make([]int64, a.steps), int64(0), 0
	for i := range a.tenants {
		t := &a.tenants[i]
		for ; step < t.first; step++ {
			live -= freed[step]
		}
		live += bytes[i]
		freed[t.last] += bytes[i]
		peak = max(peak, live)
	}
	return peak
}
