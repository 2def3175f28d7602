package kernel

// This file decides how the Hopper kernel's work is spread over the processors.

// wgmmaTiles lists the ways to run. Two blocks that share a processor overlap one's epilogue with
// the other's products, and let the next kernel move in early; one that is alone has a deeper ring.
func (p *product) wgmmaTiles() (tiles []tile) {
	shapes := [][2]int{{64, 32}, {64, 64}, {64, 96}, {64, 128}, {128, 64}, {128, 96}, {128, 128}, {128, 160}, {128, 192}, {192, 192}, {128, 256}}
	if p.sumsTwice() {
		shapes = [][2]int{{64, 32}, {64, 64}, {128, 64}, {128, 96}, {128, 128}}
	}
	if p.halo > 0 {
		shapes = [][2]int{{128, 32}, {128, 64}, {128, 96}, {256, 32}, {256, 64}}
	}
	for _, shape := range shapes {
		t := tile{rows: shape[0], columns: shape[1]}
		if t.columns%(4*p.runWidth()*p.parts()) != 0 {
			continue
		}
		if p.twoFit(t) {
			tiles = append(tiles, t)
		}
		t.alone = true
		tiles = append(tiles, t)
	}
	return tiles
}

// lends reports whether a whole warpgroup feeds the block, so that it can give its registers to the others.
func (p *product) lends(t tile) bool {
	return t.rows*t.columns >= 128*192
}

// twoFit reports whether a processor has the registers for two blocks.
func (p *product) twoFit(t tile) bool {
	return t.columns <= 128 && t.rows <= 128 && (!p.sumsTwice() || t.rows < 128)
}

// compiledFor is the blocks that a kernel leaves registers for. One of 64 rows has plenty either way, and so is compiled once.
func (p *product) compiledFor(t tile) int {
	if t.alone && t.rows > 64 || !p.twoFit(t) {
		return 1
	}
	return 2
}

// sumsTwice reports whether a thread holds a second set of sums.
func (p *product) sumsTwice() bool { return p.mode() == split || p.chain() > 0 }

// runsAhead is how many runs of an epilogue's loads fit in the registers that the sums leave.
func (p *product) runsAhead(t tile) int {
	const perScheduler, otherUses = 512, 36 // for each lane
	warps := p.compiledFor(t)*t.rows/64 + 1 // of the busiest scheduler
	spare := perScheduler/warps&^7 - otherUses - t.columns/2
	if p.lends(t) {
		spare = (perScheduler-40)/(warps-1)&^7 - otherUses - t.columns/2
	}
	if p.sumsTwice() {
		spare -= t.columns/2 + 32
	}
	return max(spare, 0) / max(p.runWidth()*earlyBytes(p.step.Epilogue)/2, 1)
}

// maxStages leaves room after the ring's barriers for that of a cluster.
const maxStages = 15

// ringOverhead is the shared memory for aligning the ring of stages, for its barriers, and for copies that nothing reads.
func ringOverhead(t tile) int { return 1024 + 256 + t.rows/16*192 }

// An arrangement is how a tile is run at concrete sizes.
type arrangement struct{ ways, resident, stages, sharedBytes int }

func (p *product) arrange(t tile, e extent) arrangement {
	a := arrangement{ways: p.ways(e), resident: 2}
	fixed := ringOverhead(t) + 4*t.rows*t.columns/a.ways*(a.ways-1) // the sums that its cluster sends it
	if a.stages = (p.halfShare() - fixed) / p.stageBytes(t); t.alone || a.stages < 2 {
		a.resident, a.stages = 1, (p.SharedBytes-fixed)/p.stageBytes(t)
	}
	a.stages = min(a.stages, maxStages)
	a.sharedBytes = fixed + a.stages*p.stageBytes(t)
	return a
}

// ways is how many blocks share each tile's depth, which pays where a product is deep and small.
// It changes rounding, so it follows from the sizes alone, and holds for whichever tile is taken.
func (p *product) ways(e extent) int {
	tiles, depth, processors := e.tiles(tile{rows: 64, columns: 64}), e.blocks*int64(p.mode().planes()), int64(p.Processors)
	switch {
	case p.halo > 0 || p.pieces != nil || depth < 12 || depth < 32 && 4*tiles > processors || tiles > 2*processors:
		return 1
	case depth >= 2*tiles && 4*tiles <= processors:
		return 4
	}
	return 2
}
