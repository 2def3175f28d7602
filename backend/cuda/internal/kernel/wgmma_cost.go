package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
)

// What the Hopper kernel costs, in a processor's cycles. The rate of the tensor cores is the
// hardware's. The others are fitted to the times of common models on an H100, with each layer's tile varied.
const (
	resultsPerCycle        = 32   // each summed over 128 bytes of depth
	bytesIntoAProcessor    = 102  // in a cycle, while the others are idle
	cacheBytesPerProcessor = 42.5 // in a cycle, while all of them load
	leastPerBlock          = 150  // to wait at a barrier, and issue one block's products
	memoryLatency          = 1480 // which the ring's stages divide among them
	splittingABlock        = 450  // of float32 into its parts
	storingHidden          = 0.4  // the share of an epilogue that another block's products cover
	startingLate           = 500  // lost by a block that cannot move in beside the product before it
)

// wgmmaCycles estimates a product's time as the longest of three: the tiles that one block does in
// turn, the work of the busiest processor, and all the loads from the L2 cache.
func (p *product) wgmmaCycles(t tile, sizes []int64) float64 {
	e := p.extentAt(sizes)
	a := p.arrange(t, e)
	usable := p.usable(a.ways)
	count, blocks := e.tiles(t)*int64(a.ways), float64(ceilDiv(e.blocks, int64(a.ways)))
	each, storing := ceilDiv(count, int64(usable)), p.storingCycles(t, a.ways)
	throughput, latency := p.blockCycles(t, a.stages)

	inTurn := float64(ceilDiv(each, int64(a.resident))) * (blocks*latency + storing)
	busy := float64(each)*(blocks*throughput+(1-storingHidden)*storing) + storingHidden*storing
	loading := p.loadedBytes(t, e)/(cacheBytesPerProcessor*float64(p.Processors)) + storing
	return max(inTurn, busy, loading) + p.neighbourCycles(a, count)
}

// blockCycles returns what one block of depth takes of a processor, and how long it takes alone.
func (p *product) blockCycles(t tile, stages int) (throughput, latency float64) {
	multiplying := float64(p.taps()*p.mode().planes()*t.rows*t.columns) / resultsPerCycle
	throughput = max(multiplying, float64(p.stageBytes(t))/bytesIntoAProcessor)
	latency = max(throughput, leastPerBlock, memoryLatency/float64(stages))
	if p.mode() == split {
		latency = max(latency, multiplying*64/float64(t.rows)+splittingABlock)
	}
	return throughput, latency
}

func (p *product) loadedBytes(t tile, e extent) float64 {
	lines := e.rows*ceilDiv(e.columns, int64(t.columns)) + int64(p.taps()*p.mode().planes())*e.columns*ceilDiv(e.rows, int64(t.rows))
	return 128 * float64(e.batch*e.blocks*lines)
}

// neighbourCycles is what a choice costs where kernels overlap.
func (p *product) neighbourCycles(a arrangement, blocks int64) (cycles float64) {
	if a.resident == 1 || blocks > int64(p.Processors) {
		return startingLate
	}
	return 0
}

func (p *product) storingCycles(t tile, ways int) float64 {
	const (
		starting, perColumn, perResult        = 137, 10.6, 0.06
		costlyFactor                          = 1.87 // for an epilogue with a function such as GELU
		thirdRound                            = 424  // of loads, where the columns are no multiple of 64
		meeting, perWay, exchangingEachColumn = 700, 300, 9.3
	)
	columns := float64(t.columns)
	cycles := (perColumn + perResult*float64(t.rows)) * columns
	if slices.ContainsFunc(p.step.Epilogue.Code, func(i plan.Instr) bool { return i.Op.Info().Costly }) {
		cycles *= costlyFactor
	}
	if t.columns > 64 && t.columns%64 != 0 {
		cycles += thirdRound
	}
	if ways > 1 {
		cycles += meeting + perWay*float64(ways) + exchangingEachColumn*columns
	}
	return starting + cycles
}

func isProduct(step *plan.Step) bool {
	return step != nil && (step.Op == ir.MatMul || step.Op == ir.NormMatMul || step.Op == ir.Conv)
}
