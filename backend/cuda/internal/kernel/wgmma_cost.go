package kernel

// The rates of a Hopper processor, in one cycle. The first is the hardware's. The others are fitted to
// the times of common layers on an H100 and an H200, with each one's tile varied.
const (
	resultsPerCycle    = 32 // each summed over 128 bytes of depth
	operationsPerCycle = 60 // of an epilogue
	bytesIn            = 90 // while the other processors are idle
	bytesAwaited       = 32 // by an epilogue that has no registers to load them early
	bytesOut           = 60
	// Loads cost time even where products hide them, since all processors share the L2 cache and one budget of power.
	bytesInTogether = 70
)

// What waits cost, in cycles.
const (
	loadLatency     = 1100 // which the ring's stages divide among them
	splittingABlock = 450  // of float32 into its parts
	startingToStore = 400
	meeting         = 900  // of a cluster's blocks
	startingLate    = 2200 // for a kernel on every processor that cannot move in beside its neighbours
)

// crowding is how many times its products a kernel loses if a block on every processor would do, but two share one.
const crowding = 1.2

// wgmmaCycles estimates a product's time from the tiles that one block does in turn, or the work of
// the busiest processor if that takes longer, and from all the loads.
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
	busy := float64(each) * (blocks*throughput + storing)
	cycles := max(inTurn, busy) + p.loadedBytes(t, e)/(bytesInTogether*float64(p.Processors))
	switch filled := float64(count) / float64(p.Processors); {
	case a.resident == 1:
		cycles += startingLate * min(filled, 1)
	case filled <= 1:
		cycles += crowding * filled * blocks * throughput
	}
	return cycles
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
	cycles := results * (float64(p.step.Epilogue.DType().Size())/bytesOut + float64(len(code))/operationsPerCycle)
	if t.rows == 64 { // each scheduler has one warp, and nothing to do while that waits
		cycles *= 2
	}
	if runs := t.columns / p.parts() / (4 * p.runWidth()); p.runsAhead(t) < runs {
		cycles += results * float64(earlyBytes(p.step.Epilogue)*(runs-p.runsAhead(t))) / float64(runs*bytesAwaited)
	}
	if ways > 1 {
		cycles += meeting + results*float64(4*(ways-1))/bytesOut
	}
	return startingToStore + cycles
}
