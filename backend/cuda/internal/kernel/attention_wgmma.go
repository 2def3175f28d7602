package kernel

import "github.com/trident-compiler/trident/internal/sym"

// wgmmaTiles lists the blocks that fit. Bringing in a tile of keys costs a block about as much as 64
// queries do, so a block takes more of them where that leaves enough blocks.
func (a *attention) wgmmaTiles() (tiles []tile) {
	queries := []int{64, 128}
	switch small := a.headSize() <= 64; {
	case a.mode() >= tf32 && a.depth > 128: // the tiles pass through registers
		return nil
	case small && a.mode() < tf32:
		queries = []int{64} // keys come in cheaply, and four small blocks overlap better
	case a.headSize() <= 128 && a.mode() < tf32 && a.bias != nil:
		queries = []int{64} // two blocks hide each other's wait for the bias
	case small && a.mode() == split && !a.masked():
		queries = []int{64, 128, 256}
	}
	for _, rows := range queries {
		if t := (tile{rows: rows, columns: a.perBlock()}); a.wgmmaBytes(t) <= a.sharedBytes() {
			tiles = append(tiles, t)
		}
	}
	return tiles
}

// wgmma is the tactic for Hopper.
func (a *attention) wgmma(tiles []tile) {
	a.Tactic = "flash wgmma, " + a.mode().String()
	a.addCheapest(tiles, false, sym.Symbols(a.q.Shape[:3]...), func(t tile, sizes []int64) float64 {
		return float64(ceilDiv(a.blocks(t).Eval(sizes), int64(a.Processors))) * float64(t.rows+64)
	}, a.wgmmaKernel)
}

// wgmmaBytes is the shared memory for the queries and two stages, with room to align them.
func (a *attention) wgmmaBytes(t tile) int {
	keyBytes, valueBytes := 128*ceilDiv(a.depth, a.perBlock()), 64*ceilDiv(a.columns, 16)
	if a.mode() < tf32 {
		valueBytes = 128 * ceilDiv(a.columns, 64)
	}
	return 1024 + a.mode().planes()*(t.rows*keyBytes+2*t.columns*(keyBytes+valueBytes))
}

func (a *attention) wgmmaKernel(t tile) *Kernel {
	const shortTile = 16
	m, resident, values := a.mode(), 1, fromRegisters
	if m < tf32 {
		values = fromRegistersTransposing
	}
	// Where 128 registers are enough, a processor holds 512 threads.
	if m < tf32 && (a.headSize() <= 64 || a.headSize() <= 128 && a.bias == nil) || m == tf32 && a.headSize() <= 64 && t.rows > 64 {
		resident = 256 / t.rows
	}
	s := a.start(t, 2*t.rows, resident, a.wgmmaBytes(t))
	s.define("SHORT_TILE", shortTile)
	instructions := func(suffix string, m mode) {
		s.writeWGMMA("score"+suffix, shortTile, m, fromMemory)
		s.writeWGMMA("score"+suffix, t.columns, m, fromMemory)
		s.writeWGMMA("mix"+suffix, ceilDiv(a.columns, 16)*16, m, values)
	}
	instructions("", min(m, tf32))
	if m == split {
		instructions("_cross", bfloat)
	}
	return s.finish(blocksFor(a.blocks(t), 1), "warpgroup.cu", "attention_wgmma.cu")
}
