package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/number"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// suitsTensorMaps reports whether a convolution's geometry is within the accelerator's limits.
func (p *product) suitsTensorMaps() bool {
	win, farthest := p.window, 127
	if len(p.spatialAxes()) == 3 {
		farthest = 15
	}
	return !slices.ContainsFunc(p.spatialAxes(), func(i int) bool {
		return max(win.before[i], win.after[i], (win.taps[i]-1)*win.dilations[i]) > farthest || win.strides[i] > 8
	})
}

// chain is how many blocks of depth the tensor cores sum before float32 takes over, or 0 for all. They keep
// about 14 bits of a sum of float8. Over 4,096 terms of either sign that loses 0.1%, and the operands have lost 3%.
func (p *product) chain() int {
	const mostBlocks, chained = 32, 8
	if p.mode() == float8 && p.blocks.Typical()*int64(p.taps()) > mostBlocks {
		return max(chained/p.taps(), 1)
	}
	return 0
}

// wgmma is the tactic for Hopper.
func (p *product) wgmma() {
	p.Tactic = "wgmma, " + p.mode().String()
	p.addTiles(p.wgmmaTiles(), p.wgmmaCycles, func(t tile) *Kernel {
		feeders := 64
		if p.lends(t) {
			feeders = 128
		}
		s := p.start(fmt.Sprintf("wgmma %dx%d", t.rows, t.columns), t, 2*t.rows+feeders)
		s.defineAll("RUNS_AHEAD", p.runsAhead(t), "LENDS", p.lends(t), "PROCESSORS", p.Processors, "BACKWARDS", s.word(uint64(number.Truth(p.backwards))))
		if t.alone {
			s.Name += " alone"
		}
		s.Shared = p.SharedBytes
		s.arrange = func(sizes []int64) (shared, cluster int) {
			a := p.arrange(t, p.extentAt(sizes))
			return a.sharedBytes, a.ways
		}
		s.Maps = []func([]int64) TensorMap{
			func(sizes []int64) TensorMap { return p.firstMap(t.rows+p.halo, sizes) },
			func(sizes []int64) TensorMap { return p.firstMap(inLastTile(p.rows, t.rows, sizes), sizes) },
			func(sizes []int64) TensorMap { return p.secondMap(t.columns, sizes) },
			func(sizes []int64) TensorMap {
				return p.secondMap(inLastTile(p.paddedColumns, t.columns, sizes), sizes)
			},
		}
		s.pointer(Pointer{p.a.Buffer, p.a.Offset}) // the maps hold these, but a stage lists all that it reads
		s.pointer(Pointer{Buffer: p.packed})
		s.define("CHAIN", p.chain())
		s.define("RING_OVERHEAD", ringOverhead(t))
		s.define("RESIDENT", p.compiledFor(t))
		s.define("B_CONSTANT", slices.Contains(p.Packed, p.packed))
		if m := p.mode(); m == split {
			s.writeWGMMA("wgmma_cross", t.columns, bfloat, fromRegisters)
			s.writeWGMMA("wgmma_high", t.columns, tf32, fromRegisters)
		} else {
			s.writeWGMMA("wgmma", t.columns, m, fromMemory)
		}
		return s.finish(func(sizes []int64) int64 {
			a, tiles := p.arrange(t, p.extentAt(sizes)), p.tileCount(t, sizes)
			if a.ways > 1 {
				return tiles * int64(a.ways)
			}
			return min(tiles, int64(a.resident*p.Processors))
		}, "warpgroup.cu", "lines.cu", "cluster.cu", "wgmma.cu")
	})
}

// A feed says where an instruction finds its operands. The second is always in shared memory.
type feed int

const (
	fromMemory feed = iota
	fromRegisters
	fromRegistersTransposing // the second operand's columns are its fast axis; 16-bit types only
)

// writeWGMMA writes the function for one instruction, which must name each of its registers.
func (s *source) writeWGMMA(name string, columns int, m mode, from feed) {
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
	if from != fromMemory {
		parameter, first = "const u32 (&a)[4]", fmt.Sprintf("{%%%d,%%%d,%%%d,%%%d}", next+2, next+3, next+4, next+5)
		inputs, transposes = `"r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])`, fmt.Sprint(", ", number.Truth(from == fromRegistersTransposing))
	}
	if m != half && m != bfloat {
		transposes = ""
	}
	types := [...]string{signed: "k32.s32.s8.s8", unsigned: "k32.s32.u8.s8", float8: "k32.f32.e4m3.e4m3",
		half: "k16.f32.f16.f16", bfloat: "k16.f32.bf16.bf16", tf32: "k8.f32.tf32.tf32"}[m]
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

func inLastTile(lines sym.Expr, perTile int, sizes []int64) int {
	return int(max(lines.Eval(sizes)-1, 0)%int64(perTile)) + 1
}

func (p *product) firstMap(rows int, sizes []int64) TensorMap {
	m := tensorMap(Pointer{p.a.Buffer, p.a.Offset}, p.a.Shape, p.a.Strides, sizes)
	m.Rounded, m.Box = p.mode() == tf32, []uint32{uint32(p.perBlock()), uint32(rows), 1}
	if win := p.window; win != nil {
		m.Steps = []uint32{1}
		for _, i := range slices.Backward(p.spatialAxes()) {
			m.Steps = append(m.Steps, uint32(win.strides[i]))
			m.Lower, m.Upper = append(m.Lower, int32(-win.before[i])), append(m.Upper, int32(win.after[i]-(win.taps[i]-1)*win.dilations[i]))
		}
		m.Steps = append(m.Steps, 1)
	}
	return m
}

func (p *product) secondMap(columns int, sizes []int64) TensorMap {
	shape := []sym.Expr{p.matrices(), p.paddedColumns, p.blocks.Mul(sym.Int(p.taps() * p.mode().planes() * p.perBlock()))}
	m := tensorMap(Pointer{Buffer: p.packed}, shape, []sym.Expr{shape[1].Mul(shape[2]), shape[2], sym.One}, sizes)
	m.Box = []uint32{uint32(p.perBlock()), uint32(columns), 1}
	return m
}
