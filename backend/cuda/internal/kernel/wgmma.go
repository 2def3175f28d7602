package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/sym"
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

// wgmma is the tactic for Hopper.
func (p *product) wgmma() {
	p.Tactic = "wgmma, " + p.mode().String()
	tiles := []tile{{64, 32}, {64, 64}, {64, 128}, {128, 64}, {128, 96}, {128, 128}, {128, 192}, {192, 192}, {128, 256}}
	if p.mode() == split {
		tiles = []tile{{64, 32}, {64, 64}, {128, 64}, {128, 96}, {128, 128}}
	}
	p.addTiles(tiles, p.wgmmaCycles, func(t tile) *Kernel {
		const overhead = 1024 + 256 // aligning the ring, and its barriers
		resident := p.resident(t)
		stages := min(((p.SharedBytes+1024)/resident-1024-overhead)/p.stageBytes(t), 8)
		s := p.start(fmt.Sprintf("wgmma %dx%d", t.rows, t.columns), t, 2*t.rows+32, stages)
		s.Shared = stages*p.stageBytes(t) + overhead
		s.Maps = append(s.Maps, func(sizes []int64) TensorMap { return p.firstMap(t, sizes) }, func(sizes []int64) TensorMap { return p.secondMap(t, sizes) })
		s.pointer(Pointer{p.a.Buffer, p.a.Offset}) // the maps hold these, but a stage lists all that it reads
		s.pointer(Pointer{Buffer: p.packed})
		s.define("RESIDENT", resident)
		s.define("B_CONSTANT", slices.Contains(p.Packed, p.packed))
		if m := p.mode(); m == split {
			s.writeWGMMA("wgmma_cross", t.columns, bfloat, true)
			s.writeWGMMA("wgmma_high", t.columns, tf32, true)
		} else {
			s.writeWGMMA("wgmma", t.columns, m, false)
		}
		return s.finish(func(sizes []int64) int64 { return min(p.tileCount(t, sizes), int64(resident*p.Processors)) }, "wgmma.cu")
	})
}

// wgmmaCycles estimates the time of the busiest processor.
func (p *product) wgmmaCycles(t tile, sizes []int64) float64 {
	planes, area := float64(p.mode().planes()), float64(t.rows*t.columns)
	multiplying, loading := planes*area/32, float64(p.stageBytes(t))/56
	perTile := float64(p.blocks.Eval(sizes)) * max(multiplying, loading)
	storing := 600 + area/8
	tiles := float64(ceilDiv(p.tileCount(t, sizes), int64(p.Processors)))
	if p.resident(t) == 1 {
		return tiles * (perTile + storing)
	}
	return tiles*max(perTile, (perTile+storing)/2) + storing
}

// writeWGMMA writes the function for one instruction, which must name each of its registers.
func (s *source) writeWGMMA(name string, columns int, m mode, fromRegisters bool) {
	var sums, operands []string
	for i := range columns / 2 {
		sums, operands = append(sums, fmt.Sprintf("%%%d", i)), append(operands, fmt.Sprintf(`"+f"(d[%d])`, i))
	}
	next := len(sums)
	parameter, first, inputs, transposes := "u64 a", fmt.Sprintf("%%%d", next+2), `"l"(a)`, ", 0, 0"
	if fromRegisters {
		parameter, first = "const u32 (&a)[4]", fmt.Sprintf("{%%%d,%%%d,%%%d,%%%d}", next+2, next+3, next+4, next+5)
		inputs, transposes = `"r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])`, ", 0"
	}
	if m == tf32 {
		transposes = ""
	}
	types := [...]string{half: "k16.f32.f16.f16", bfloat: "k16.f32.bf16.bf16", tf32: "k8.f32.tf32.tf32"}[m]
	s.printf("DEV void %s(f32 (&d)[%d], %s, u64 b, bool accumulate) {\n", name, len(sums), parameter)
	s.printf(`  asm volatile("{ .reg .pred p; setp.ne.b32 p, %%%d, 0; wgmma.mma_async.sync.aligned.m64n%d%s {%s}, %s, %%%d, p, 1, 1%s; }"`+"\n",
		next+1, columns, types, strings.Join(sums, ","), first, next, transposes)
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
