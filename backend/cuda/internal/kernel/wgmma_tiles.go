package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/plan"
)

// This file decides how the Hopper kernel's work is spread over the processors.

// wgmmaTiles lists the ways to run. Two blocks that share a processor overlap one's epilogue with
// the other's products, and let the next kernel move in early; one that is alone has a deeper ring.
func (p *product) wgmmaTiles() (tiles []tile) {
	shapes := [][2]int{{64, 32}, {64, 64}, {64, 96}, {64, 128}, {128, 64}, {128, 96}, {128, 128}, {128, 192}, {192, 192}, {128, 256}}
	if p.mode() == split {
		shapes = [][2]int{{64, 32}, {64, 64}, {128, 64}, {128, 96}, {128, 128}}
	}
	for _, shape := range shapes {
		t := tile{rows: shape[0], columns: shape[1]}
		if p.twoFit(t) {
			tiles = append(tiles, t)
		}
		t.alone = true
		tiles = append(tiles, t)
	}
	return tiles
}

// twoFit reports whether a processor has the registers for two blocks.
func (p *product) twoFit(t tile) bool { return t.columns <= 128 && (p.mode() != split || t.rows < 128) }

// ringOverhead is the shared memory for aligning the ring of stages, and for its barriers.
const ringOverhead = 1024 + 256

// An arrangement is how a tile is run at concrete sizes.
type arrangement struct{ ways, resident, stages, sharedBytes int }

func (p *product) arrange(t tile, e extent) arrangement {
	const maxStages, reservedPerBlock = 16, 1024
	a := arrangement{ways: p.ways(e), resident: 2}
	fixed := ringOverhead + 4*t.rows*t.columns/a.ways*(a.ways-1) // the sums that its cluster sends it
	if a.stages = ((p.SharedBytes-reservedPerBlock)/2 - fixed) / p.stageBytes(t); t.alone || a.stages < 2 {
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
	case depth < 32 || tiles > min(depth, processors):
		return 1
	case depth >= 2*tiles && 4*tiles <= processors:
		return 4
	}
	return 2
}

// wgmmaCycles estimates the time of the busiest processor, or of the L2 cache if that is longer.
// The constants are fitted to the times of common models on an H100, with each layer's tile varied.
func (p *product) wgmmaCycles(t tile, sizes []int64) float64 {
	const (
		leastPerBlock, memoryLatency, splitting     = 150, 1480, 450
		bytesIntoAProcessor, cacheBytesPerProcessor = 102, 42.5 // in a cycle
		crowding, startingLate                      = 3670, 80
	)
	e := p.extentAt(sizes)
	a, processors := p.arrange(t, e), float64(p.Processors)
	count, blocks := e.tiles(t)*int64(a.ways), float64(ceilDiv(e.blocks, int64(a.ways)))
	multiplying := float64(p.mode().planes()*t.rows*t.columns) / 32
	throughput := max(multiplying, float64(p.stageBytes(t))/bytesIntoAProcessor)
	latency := max(throughput, leastPerBlock, memoryLatency/float64(a.stages))
	if p.mode() == split {
		latency = max(latency, multiplying*64/float64(t.rows)+splitting)
	}
	usable := p.Processors
	if a.ways == 4 {
		usable -= usable / 11 // a cluster cannot span two groups of processors
	}
	each, storing := ceilDiv(count, int64(usable)), p.storingCycles(t, a.ways)
	inTurn := float64(ceilDiv(each, int64(a.resident))) * (blocks*latency + storing)
	busy := float64(each)*(blocks*throughput+0.6*storing) + 0.4*storing
	lines := e.rows*ceilDiv(e.columns, int64(t.columns)) + int64(p.mode().planes())*e.columns*ceilDiv(e.rows, int64(t.rows))
	loading := 128*float64(e.batch*e.blocks*lines)/(cacheBytesPerProcessor*processors) + storing
	cycles := max(inTurn, busy, loading)
	if isProduct(p.next) { // whose blocks want room to fetch their weights meanwhile
		cycles += crowding * min(float64(count)/float64(a.resident)/processors, 1)
	}
	if isProduct(p.previous) && a.resident == 1 {
		cycles += startingLate
	}
	return cycles
}

func (p *product) storingCycles(t tile, ways int) float64 {
	columns := float64(t.columns)
	cycles := (10.6 + 0.06*float64(t.rows)) * columns
	if slices.ContainsFunc(p.step.Epilogue.Code, func(i plan.Instr) bool { return i.Op.Info().Costly }) {
		cycles *= 1.87
	}
	cycles += 137 + 424*float64(number.Truth(t.columns == 96)) // which loads in three rounds
	if ways > 1 {
		cycles += 700 + 300*float64(ways) + 9.3*columns
	}
	return cycles
}

func isProduct(step *plan.Step) bool {
	return step != nil && (step.Op == ir.MatMul || step.Op == ir.Conv)
}
