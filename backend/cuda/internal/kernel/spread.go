package kernel

// A kernel that starts while the one before it runs takes the places that are free at that moment. So it
// would put two blocks on each of a few processors, and leave others idle. A kernel with few blocks is therefore
// spread: it has one on every processor, with half of its shared memory, and those without work only hold their
// places until their wait ends. It lets the next kernel start at once, which finds one place on each processor
// as the kernel before leaves. The halves are unequal, and the greater keeps out a second block of its own
// whatever came before.

// A Launch is the grid of a kernel at concrete sizes.
type Launch struct {
	Blocks          int64
	Shared, Cluster int
	half            int // the shared memory that it holds on every processor, or 0
}

const (
	reservedPerBlock = 1024
	// outlasting is the cycles from which a kernel ends after the blocks that hold its places.
	outlasting = 4000
)

// lesserHalf is shared memory that two blocks on a processor may each have.
func (m *Machine) lesserHalf() int { return (m.SharedBytes-reservedPerBlock)/2 - 1024 }

// greaterHalf fits beside a lesserHalf, even with a few static bytes, but not beside itself.
func (m *Machine) greaterHalf() int { return m.lesserHalf() + 1792 }

// mayBeSpread writes what spread.cu needs. A kernel is spread only where it outlasts the blocks that hold places.
func (m *Machine) mayBeSpread(s *source, isLong func(sizes []int64) bool) {
	s.spreads = isLong
	s.defineAll("LESSER_HALF", m.lesserHalf(), "GREATER_HALF", m.greaterHalf())
}

// MostShared returns the most dynamic shared memory that Launch gives a kernel.
func (m *Machine) MostShared(k *Kernel) int {
	if k.even {
		return max(k.Shared, m.greaterHalf())
	}
	return k.Shared
}

// Launch returns a kernel's grid, given that of the kernel which it may overlap; or nil on a GPU where none do.
func (m *Machine) Launch(k *Kernel, sizes []int64, before *Launch) Launch {
	l, processors := Launch{Blocks: k.Blocks(sizes), Shared: k.Shared}, int64(m.Processors)
	if k.arrange != nil {
		l.Shared, l.Cluster = k.arrange(sizes)
	}
	switch {
	case before == nil || l.Blocks <= 0:
	case k.spreads != nil && l.Blocks <= processors && l.Shared <= m.lesserHalf() && k.spreads(sizes):
		l.Blocks, l.Shared = max(l.Blocks, int64(m.usable(l.Cluster))), m.greaterHalf()
		if before.half == m.greaterHalf() || before.half > 0 && l.Blocks < processors {
			l.Shared = m.lesserHalf()
		}
		if l.Blocks == processors {
			l.half = l.Shared
		}
	case k.even:
		tooMany := int(min(ceilDiv(l.Blocks, processors), 32)) + 1
		l.Shared = max(l.Shared, (m.SharedBytes+reservedPerBlock)/tooMany-reservedPerBlock+256)
	}
	return l
}

// usable is how many processors clusters of a size can fill, since one cannot span two groups of them.
func (m *Machine) usable(cluster int) int {
	if cluster == 4 {
		return (m.Processors - m.Processors/11) &^ 3
	}
	return m.Processors / max(cluster, 1) * max(cluster, 1)
}
