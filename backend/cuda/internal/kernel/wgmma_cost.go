package kernel

// The rates of a Hopper processor, in one cycle. The first is the hardware's. The others are fitted to
// the times of common layers on an H200, with each one's tile varied.
const (
	resultsPerCycle    = 32 // each summed over 128 bytes of depth
	operationsPerCycle = 72 // of an epilogue
	bytesIn            = 78 // while the other processors are idle
	bytesInTogether    = 54 // while all of them load
	bytesAwaited       = 32 // by an epilogue that has no registers to load them early
	bytesOut           = 120
)

// What waits cost, in cycles.
const (
	loadLatency     = 1100 // which the ring's stages divide among them
	splittingABlock = 450  // of float32 into its parts
	startingToStore = 400
	meeting         = 800  // of a cluster's blocks
	startingLate    = 1850 // for a kernel on every processor that cannot move in beside its neighbours
	queueing        = 150  // for one that only half can
)

// Shares of a time.
const (
	storingHidden = 0.26 // of an epilogue, that another block's products cover
	crowding      = 0.65 // of the products, lost if a block on every processor would do, but two share one
	loneWarps     = 0.1  // of an epilogue, lost where each scheduler has only one warp of it
)

// wgmmaCycles estimates a product's time as the longest of three: the tiles that one block does in
// turn, the work of the busiest processor, and all the loads from the L2 cache.
func (p *product) wgmmaCycles(t tile, sizes []int64) float64 {
	e := p.extentAt(sizes)
	a := p.arrange(t, e)
	count, blocks := e.tiles(t)*int64(a.ways), float64(ceilDiv(e.blocks, int64(a.ways)))
	usable := p.Processors
	if a.ways == 4 {
		usable -= usable / 11 // a cluster cannot span two groups of processors
	}
	each, storing := ceilDiv(count, int64(usable)), p.storingCycles(t, a.ways)
	throughput, latency := p.blockCycles(t, a.stages)

	inTurn := float64(ceilDiv(each, int64(a.resident))) * (blocks*latency + storing)
	busy := float64(each)*(blocks*throughput+(1-storingHidden)*storing) + storingHidden*storing
	loading := p.loadedBytes(t, e)/(bytesInTogether*float64(p.Processors)) + storing
	alone, filled := max(inTurn, busy, loading), float64(count)/float64(p.Processors)
	switch {
	case a.resident == 1:
		return alone + startingLate*min(filled, 1)
	case filled > 1:
		return alone + queueing
	}
	return alone + crowding*filled*blocks*throughput
}

// blockCycles returns what one block of depth takes of a processor, and how long it takes alone.
func (p *product) blockCycles(t tile, stages int) (throughput, latency float64) {
	multiplying := float64(p.taps()*p.mode().planes()*t.rows*t.columns) / resultsPerCycle
	throughput = max(multiplying, float64(p.stageBytes(t))/bytesIn)
	latency = max(throughput, loadLatency/float64(max(stages-1, 1)))
	if p.mode() == split {
		latency = max(latency, multiplying*64/float64(t.rows)+splittingABlock)
	}
	return throughput, latency
}

func (p *product) loadedBytes(t tile, e extent) float64 {
	lines := e.rows*ceilDiv(e.columns, int64(t.columns)) + int64(p.taps()*p.mode().planes())*e.columns*ceilDiv(e.rows, int64(t.rows))
	return 128 * float64(e.batch*e.blocks*lines)
}

func (p *product) storingCycles(t tile, ways int) float64 {
	code, results := p.step.Epilogue.Code, float64(t.rows*t.columns/ways/p.parts())
	cycles := startingToStore + results*(float64(p.step.Epilogue.DType().Size())/bytesOut+float64(len(code))/operationsPerCycle)
	if t.rows == 64 {
		cycles *= 1 + loneWarps
	}
	if runs := t.columns / p.parts() / (4 * p.runWidth()); p.runsAhead(t) < runs {
		cycles += results * float64(earlyBytes(p.step.Epilogue)*(runs-p.runsAhead(t))) / float64(runs*bytesAwaited)
	}
	if ways > 1 {
		cycles += meeting + results*float64(4*(ways-1))/bytesOut
	}
	return cycles
}
