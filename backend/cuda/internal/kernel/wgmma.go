package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// suitsTensorMaps reports whether a convolution's geometry is within the accelerator's limits.
func (p *product) suitsTensorMaps() bool {
	win := p.window
	for i := 0; win != nil && i < 2; i++ {
		if max(win.before[i], win.after[i], (win.taps[i]-1)*win.dilations[i]) > 127 || win.strides[i] > 8 {
			return false
		}
	}
	return true
}

// resident is how many blocks share a processor. With two, one's epilogue overlaps the other's
// products, and the next kernel's blocks can move in early.
func (p *product) resident(t tile) int {
	if t.columns > 128 || p.mode() == split && t.rows == 128 {
		return 1
	}
	return 2
}

func (p *product) wgmmaTiles() []tile {
	if p.mode() == split {
		return []tile{{64, 32}, {64, 64}, {128, 64}, {128, 96}, {128, 128}}
	}
	return []tile{{64, 32}, {64, 64}, {64, 96}, {64, 128}, {128, 64}, {128, 96}, {128, 128}, {128, 192}, {192, 192}, {128, 256}}
}

// ringOverhead is the shared memory for aligning the ring of stages, and for its barriers.
const ringOverhead = 1024 + 256

// wgmma is the tactic for Hopper.
func (p *product) wgmma() {
	p.Tactic = "wgmma, " + p.mode().String()
	cost := func(t tile, sizes []int64) float64 { return p.wgmmaCycles(t, p.extentAt(sizes), p.ways(sizes)) }
	p.addTiles(p.wgmmaTiles(), cost, func(t tile) *Kernel {
		s := p.start(fmt.Sprintf("wgmma %dx%d", t.rows, t.columns), t, 2*t.rows+32)
		s.Shared = p.SharedBytes
		s.Arrange = func(sizes []int64) (shared, cluster int) {
			ways := p.ways(sizes)
			return p.sharedBytes(t, ways, p.tileCount(t, sizes)*int64(ways)), ways
		}
		s.Maps = append(s.Maps, func(sizes []int64) TensorMap { return p.firstMap(t, sizes) }, func(sizes []int64) TensorMap { return p.secondMap(t, sizes) })
		s.pointer(Pointer{p.a.Buffer, p.a.Offset}) // the maps hold these, but a stage lists all that it reads
		s.pointer(Pointer{Buffer: p.packed})
		s.define("RING_OVERHEAD", ringOverhead)
		s.define("RESIDENT", p.resident(t))
		s.define("B_CONSTANT", slices.Contains(p.Packed, p.packed))
		// The first kernel of a run waits for all before it, and the second starts only after that.
		s.define("A_READY", len(p.written) > 0 && p.a.Buffer.ID >= 0 && !p.written[p.a.Buffer] && slices.Contains(p.Packed, p.packed))
		if m := p.mode(); m == split {
			s.writeWGMMA("wgmma_cross", t.columns, bfloat, true)
			s.writeWGMMA("wgmma_high", t.columns, tf32, true)
		} else {
			s.writeWGMMA("wgmma", t.columns, m, false)
		}
		return s.finish(func(sizes []int64) int64 {
			if ways := p.ways(sizes); ways > 1 {
				return p.tileCount(t, sizes) * int64(ways)
			}
			return min(p.tileCount(t, sizes), int64(p.resident(t)*p.Processors))
		}, "cluster.cu", "wgmma.cu")
	})
}

// sharedBytes returns the room for a block's ring, and for the sums that its cluster sends it.
func (p *product) sharedBytes(t tile, ways int, blocks int64) int {
	const maxStages, reservedPerBlock = 16, 1024
	fixed := ringOverhead + 4*t.rows*t.columns/ways*(ways-1)
	stages := ((p.SharedBytes+reservedPerBlock)/p.resident(t) - reservedPerBlock - fixed) / p.stageBytes(t)
	if stages < 2 || blocks <= int64(p.Processors) {
		stages = (p.SharedBytes - fixed) / p.stageBytes(t)
	}
	return fixed + min(stages, maxStages)*p.stageBytes(t)
}

// ways is how many blocks share each tile's depth, which keeps processors busy when tiles are few.
// It changes rounding, so it follows from the sizes alone, and holds for whichever tile is taken.
func (p *product) ways(sizes []int64) int {
	e, best, least := p.extentAt(sizes), 1, math.Inf(1)
	for ways := 1; ways <= 4 && int64(2*ways) <= e.blocks; ways *= 2 {
		for _, t := range p.wgmmaTiles() {
			if cycles := p.wgmmaCycles(t, e, ways); cycles < least {
				best, least = ways, cycles
			}
		}
	}
	return best
}

// wgmmaCycles estimates the time of the busiest processor, or of the L2 cache if that is longer.
// The constants are fitted to timings of every tile on the layers of common models.
func (p *product) wgmmaCycles(t tile, e extent, ways int) float64 {
	const cacheBytesPerCycle, leastPerBlock, splitting = 54, 200, 450 // for each processor
	area, blocks, count := float64(t.rows*t.columns), float64(ceilDiv(e.blocks, int64(ways))), e.tiles(t)*int64(ways)
	multiplying, storing := float64(p.mode().planes())*area/32, 500+0.06*area
	latency := max(multiplying, leastPerBlock)
	if p.mode() == split {
		latency = max(multiplying, multiplying*64/float64(t.rows)+splitting)
	}
	if ways > 1 {
		storing += 1500 + 0.05*area
	}
	tiles := ceilDiv(count, int64(p.Processors))
	inTurn := float64(ceilDiv(tiles, int64(p.resident(t)))) * (blocks*latency + storing)
	loading := float64(count) * blocks * float64(p.stageBytes(t)) / float64(cacheBytesPerCycle*p.Processors)
	return max(inTurn, float64(tiles)*blocks*multiplying+storing, loading+storing)
}

// writeWGMMA writes the function for one instruction, which must name each of its registers.
func (s *source) writeWGMMA(name string, columns int, m mode, fromRegisters bool) {
	var sums, operands []string
	constraint, scales := "f", ", 1, 1"
	if m.sums() == tensor.Int32 {
		constraint, scales = "r", ""
	}
	for i := range columns / 2 {
		sums, operands = append(sums, fmt.Sprintf("%%%d", i)), append(operands, fmt.Sprintf(`"+%s"(d[%d])`, constraint, i))
	}
	next := len(sums)
	parameter, first, inputs, transposes := "u64 a", fmt.Sprintf("%%%d", next+2), `"l"(a)`, ", 0, 0"
	if fromRegisters {
		parameter, first = "const u32 (&a)[4]", fmt.Sprintf("{%%%d,%%%d,%%%d,%%%d}", next+2, next+3, next+4, next+5)
		inputs, transposes = `"r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])`, ", 0"
	}
	if m != half && m != bfloat {
		transposes = ""
	}
	types := [...]string{signed: "k32.s32.s8.s8", unsigned: "k32.s32.u8.s8", half: "k16.f32.f16.f16", bfloat: "k16.f32.bf16.bf16", tf32: "k8.f32.tf32.tf32"}[m]
	s.printf("DEV void %s(Sum (&d)[%d], %s, u64 b, bool accumulate) {\n", name, len(sums), parameter)
	s.printf(`  asm volatile("{ .reg .pred p; setp.ne.b32 p, %%%d, 0; wgmma.mma_async.sync.aligned.m64n%d%s {%s}, %s, %%%d, p%s; }"`+"\n",
		next+1, columns, types, strings.Join(sums, ","), first, next, scales+transposes)
	s.printf("    : %s\n    : \"l\"(b), \"r\"((int)accumulate), %s);\n}\n", strings.Join(operands, ", "), inputs)
}

// tensorMap describes a tensor from its shape and strides, which go from the outermost axis.
func tensorMap(base Pointer, shape, strides []sym.Expr, sizes []int64) TensorMap {
	m := TensorMap{Base: base}
	for axis, size := range slices.Backward(shape) {
		// The accelerator refuses a size or a stride of 0. Neither is ever used.
		m.Shape = append(m.Shape, uint64(max(size.Eval(sizes), 1)))
		m.Strides = append(m.Strides, uint64(max(strides[axis].Eval(sizes)*int64(base.Buffer.DType.Size()), 16)))
	}
	m.Strides = m.Strides[1:]
	return m
}

func (p *product) firstMap(t tile, sizes []int64) TensorMap {
	m := tensorMap(Pointer{p.a.Buffer, p.a.Offset}, p.a.Shape, p.a.Strides, sizes)
	m.Rounded, m.Box = p.mode() == tf32, []uint32{uint32(p.perBlock()), uint32(t.rows), 1}
	if win := p.window; win != nil {
		m.Steps = []uint32{1, uint32(win.strides[1]), uint32(win.strides[0]), 1}
		for _, i := range []int{1, 0} {
			m.Lower, m.Upper = append(m.Lower, int32(-win.before[i])), append(m.Upper, int32(win.after[i]-(win.taps[i]-1)*win.dilations[i]))
		}
	}
	return m
}

func (p *product) secondMap(t tile, sizes []int64) TensorMap {
	shape := []sym.Expr{sym.One, p.paddedColumns, p.blocks.Mul(sym.Int(p.mode().planes() * p.perBlock()))}
	if p.batched {
		shape[0] = p.batch
	}
	m := tensorMap(Pointer{Buffer: p.packed}, shape, []sym.Expr{shape[1].Mul(shape[2]), shape[2], sym.One}, sizes)
	m.Box = []uint32{uint32(p.perBlock()), uint32(t.columns), 1}
	return m
}
