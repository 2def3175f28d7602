package kernel

// A Grid is the shape of a kernel's launch at concrete sizes.
type Grid struct {
	Blocks          int64
	Shared, Cluster int
}

const reservedPerBlock = 1024 // of shared memory

// overShare returns the least shared memory of which a processor cannot give so many blocks each.
func (m *Machine) overShare(blocks int) int {
	return (m.SharedBytes+reservedPerBlock)/blocks - reservedPerBlock + 256
}

// halfShare is shared memory that leaves room for a second block, even one that is over its share.
func (m *Machine) halfShare() int { return m.overShare(2) - 1280 }

// MostShared returns the most dynamic shared memory that Grid gives a kernel.
func (m *Machine) MostShared(k *Kernel) int {
	if k.even {
		return max(k.Shared, m.overShare(2))
	}
	return k.Shared
}

// Grid returns a kernel's grid. One that overlaps the kernel before it takes the places that are free
// as it starts, so its blocks may crowd onto a few processors. Shared memory that they do not need prevents that.
func (m *Machine) Grid(k *Kernel, sizes []int64, overlaps bool) Grid {
	g := Grid{Blocks: k.Blocks(sizes), Shared: k.Shared}
	if k.arrange != nil {
		g.Shared, g.Cluster = k.arrange(sizes)
	}
	if share := ceilDiv(g.Blocks, int64(m.Processors)); k.even && overlaps && share > 0 && share < 32 {
		g.Shared = max(g.Shared, m.overShare(int(share)+1))
	}
	return g
}
