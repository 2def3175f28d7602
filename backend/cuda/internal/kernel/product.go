package kernel

import (
	"slices"

	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// A mode is how tensor cores multiply. The values are those of tensorcore.cu.
type mode int

const (
	signed mode = iota
	unsigned
	half
	bfloat
	tf32
	split
)

func (c *cook) mode() mode {
	switch {
	case c.step.Compute == tensor.Int8:
		return signed
	case c.step.Compute == tensor.Uint8:
		return unsigned
	case c.step.Compute == tensor.Float16:
		return half
	case c.step.Compute == tensor.BFloat16:
		return bfloat
	case c.Target.Precision == target.TF32:
		return tf32
	}
	return split
}

func (m mode) String() string { return [...]string{"int8", "uint8 x int8", "fp16", "bf16", "tf32", "split fp32"}[m] }

// sums returns the type of the accumulators.
func (m mode) sums() tensor.DType {
	if m <= unsigned {
		return tensor.Int32
	}
	return tensor.Float32
}

// planes is the number of 128-byte blocks that a packed column has for each block of depth.
func (m mode) planes() int { return 1 + int(m/split) }

// A product is a matmul or a convolution, in the form that our own kernels take.
type product struct {
	*cook
	// a is [batch, rows, depth], or an image [n, height, width, depth]. Its rows start at multiples of 16 bytes.
	a                    plan.Operand
	window               *window // nil for a matmul
	batch, rows, columns sym.Expr
	depth                sym.Expr

	packed        *plan.Buffer
	paddedColumns sym.Expr
	blocks        sym.Expr // of 128 bytes of depth, over all taps
	batched       bool     // the packed operand has a matrix for each of the batch
}

// A window is a two-dimensional convolution's geometry, height first.
type window struct {
	taps, strides, dilations, before, after [2]int
	out                                     [2]sym.Expr
}

func (c *cook) perCopy() int  { return 16 / c.step.Compute.Size() }
func (c *cook) perBlock() int { return 128 / c.step.Compute.Size() }

// runWidth is how many neighbouring results a thread stores.
func (p *product) runWidth() int { return max(min(16/p.step.Epilogue.DType().Size(), 8), 4) }

// asBatch merges the leading axes of an operand into one, if its strides allow.
func asBatch(o plan.Operand) (plan.Operand, bool) {
	leading := len(o.Shape) - 2
	shape := append([]sym.Expr{sym.Product(o.Shape[:leading])}, o.Shape[leading:]...)
	view, ok := o.Reshape(o.Shape, shape)
	return plan.Operand{Buffer: o.Buffer, Shape: shape, View: view}, ok
}

// alignedRows returns an operand whose rows are whole 16-byte chunks at rising addresses: the
// operand itself, or a copy padded with zeros. Either way the products are the same.
func (c *cook) alignedRows(o plan.Operand, usable bool) plan.Operand {
	last := len(o.Shape) - 1
	for axis, stride := range o.Strides[:last] {
		usable = usable && (o.Shape[axis] == sym.One || stride.AtLeast(sym.One))
	}
	if usable && o.Shape[last].MultipleOf(c.perCopy()) && aligned(o.View, last, c.perCopy()) {
		return o
	}
	return c.copyInto(ir.WithSize(o.Shape, last, roundUp(o.Shape[last], c.perCopy())), o, within(len(o.Shape), last, o.Shape[last]))
}

func (c *cook) matMul() {
	a, b := c.step.Inputs[0], c.step.Inputs[1]
	// Our kernels pack the second operand, which is free only for weights.
	if asked := c.Target.Tactic; (asked == target.CuBLASLt || asked == "" && b.Buffer.Role != plan.Constant) && c.step.Compute.IsFloat() && c.HasCuBLASLt() {
		c.library()
		return
	}
	_, mergeable := asBatch(a)
	p := &product{cook: c, depth: a.Shape[len(a.Shape)-1]}
	p.a, _ = asBatch(c.alignedRows(a, mergeable))
	if _, mergeable = asBatch(b); !mergeable {
		b = c.copyInto(b.Shape, b)
	}
	b, _ = asBatch(b)
	p.batch, p.rows, p.columns, p.batched = p.a.Shape[0], p.a.Shape[1], b.Shape[2], b.Strides[0] != sym.Zero
	p.pack(b, [5]sym.Expr{b.Strides[0], b.Strides[2], sym.Zero, sym.Zero, b.Strides[1]}, p.depth)
	p.multiply()
}

func (c *cook) conv() {
	x, w, g := c.step.Inputs[0], c.step.Inputs[1], c.step.Geometry
	win := &window{taps: [2]int{1, 1}, strides: [2]int{1, 1}, dilations: [2]int{1, 1}, out: [2]sym.Expr{sym.One, sym.One}}
	for i := range g.Strides {
		at := 2 - len(g.Strides) + i
		win.taps[at], win.out[at] = int(w.Shape[1+i].Typical()), c.step.Shape[1+i]
		win.strides[at], win.dilations[at], win.before[at], win.after[at] = g.Strides[i], g.Dilations[i], g.Before[i], g.After[i]
	}
	if len(g.Strides) == 1 {
		x.Shape, w.Strides = slices.Insert(slices.Clone(x.Shape), 1, sym.One), slices.Insert(slices.Clone(w.Strides), 1, sym.Zero)
		x.Strides = plan.Dense(x.Shape).Strides
	}
	channels := x.Shape[3]
	p := &product{cook: c, window: win, batch: sym.One, depth: channels}
	p.rows, p.columns = rowsAndColumns(c.step.Shape)
	if n := int(channels.Typical()); win.taps[1] > 1 && win.dilations[1] == 1 && 2*n < c.perBlock() {
		p.foldTaps(x)
	} else {
		p.a = c.alignedRows(x, true)
	}
	if height := p.a.Shape[1]; win.before[0]+win.after[0] == 0 && win.dilations[0] == 1 && win.strides[0] == win.taps[0] && height.MultipleOf(win.taps[0]) {
		// Bands of rows that do not overlap are images of their own, which needs no stride.
		p.a.Shape = []sym.Expr{p.a.Shape[0].Mul(win.out[0]), sym.Int(win.taps[0]), p.a.Shape[2], p.a.Shape[3]}
		p.a.Strides, win.strides[0], win.out[0] = plan.Dense(p.a.Shape).Strides, 1, sym.One
	}
	p.pack(w, [5]sym.Expr{sym.Zero, w.Strides[0], w.Strides[1], w.Strides[2], w.Strides[3]}, channels)
	if win.taps == [2]int{1, 1} && win.strides == win.taps && win.before == [2]int{} && win.after == win.before {
		shape := []sym.Expr{sym.One, p.rows, p.a.Shape[3]}
		p.window, p.a.Shape, p.a.Strides = nil, shape, plan.Dense(shape).Strides
	}
	p.multiply()
}

// foldTaps serves an image with few channels, which would leave most of each block of depth empty.
// A row of taps is consecutive in memory, so a copy makes it the channels of one pixel.
func (p *product) foldTaps(x plan.Operand) {
	win, channels := p.window, x.Shape[3]
	p.depth = channels.Mul(sym.Int(win.taps[1]))
	step, start := channels.Mul(sym.Int(win.strides[1])), channels.Mul(sym.Int(-win.before[1]))
	inRow := plan.Guard{View: plan.View{Offset: start, Strides: []sym.Expr{sym.Zero, sym.Zero, step, sym.One}}, Limit: x.Strides[1]}
	x.View = plan.View{Offset: x.Offset.Add(start), Strides: []sym.Expr{x.Strides[0], x.Strides[1], step, sym.One}}
	p.a = p.copyInto([]sym.Expr{x.Shape[0], x.Shape[1], win.out[1], roundUp(p.depth, p.perCopy())}, x, inRow, within(4, 3, p.depth))
	win.taps[1], win.strides[1], win.before[1], win.after[1] = 1, 1, 0, 0
}

// pack lays out the second operand as pack.cu describes, given its strides in that file's order.
func (p *product) pack(b plan.Operand, strides [5]sym.Expr, channels sym.Expr) {
	matrices, taps := sym.One, [2]int{1, 1}
	if p.batched {
		matrices = p.batch
	}
	if p.window != nil {
		taps = p.window.taps
	}
	paddedDepth := roundUp(p.depth, p.perBlock())
	p.paddedColumns, p.blocks = roundUp(p.columns, 32), p.depth.CeilDiv(sym.Int(p.perBlock())).Mul(sym.Int(taps[0]*taps[1]))
	elements := matrices.Mul(p.paddedColumns).Mul(p.blocks).Mul(sym.Int(p.perBlock()))
	p.packed = p.derive(b, p.step.Compute, elements.Mul(sym.Int(p.mode().planes())), func(to *plan.Buffer) *Kernel {
		s := newSource("pack", plainThreads)
		s.general, s.wide = true, true
		s.define("MODE", int(p.mode()))
		s.define("T", to.DType)
		s.define("INPUT", b)
		s.define("OUTPUT", plan.Operand{Buffer: to})
		sizes := slices.Concat(strides[:], sym.Ints(p.runWidth(), taps[0], taps[1]), []sym.Expr{matrices, p.columns, p.paddedColumns, p.depth, paddedDepth, channels})
		for i, name := range []string{"BATCH_STRIDE", "COLUMN_STRIDE", "TAP_ROW_STRIDE", "TAP_COLUMN_STRIDE", "CHANNEL_STRIDE",
			"V", "TAP_ROWS", "TAP_COLUMNS", "BATCH", "COLUMNS", "PADDED_COLUMNS", "DEPTH", "PADDED_DEPTH", "CHANNELS"} {
			s.define(name, s.argument(sizes[i]))
		}
		return s.finish(blocksFor(elements, plainThreads), "tensorcore.cu", "pack.cu")
	})
}

func (p *product) multiply() {
	if p.Capability == 90 && p.Target.Tactic != target.MMA && p.suitsTensorMaps() {
		p.wgmma()
	} else {
		p.mma()
	}
}

// A tile is the part of the result that a block computes at a time.
type tile struct{ rows, columns int }

func (p *product) tileCount(t tile, sizes []int64) int64 {
	return p.batch.Eval(sizes) * ceilDiv(p.rows.Eval(sizes), int64(t.rows)) * ceilDiv(p.columns.Eval(sizes), int64(t.columns))
}

func (p *product) stageBytes(t tile) int { return 128 * (t.rows + p.mode().planes()*t.columns) }

// start writes what the two families of kernels have in common.
func (p *product) start(name string, t tile, threads int) *source {
	s := newSource(name, threads)
	s.general = true
	s.epilogue(p.step.Epilogue, p.step.Output, p.mode().sums(), p.runWidth())
	steps := 4 // of 32 bytes in a block; those that hold only padding are skipped
	if depth, ok := p.depth.Const(); ok {
		steps = max(min(ceilDiv(int(depth), p.perBlock()/4), 4), 1)
	}
	s.define("MODE", int(p.mode()))
	s.define("T", p.step.Compute)
	s.define("TILE_ROWS", t.rows)
	s.define("TILE_COLUMNS", t.columns)
	s.define("STEPS", steps)
	s.define("BATCH", p.batch)
	s.define("B_BATCHED", p.batched)
	s.define("ROWS", s.argument(p.rows))
	s.define("COLUMNS", s.argument(p.columns))
	s.define("DEPTH", s.argument(p.depth))
	s.define("BLOCKS", s.argument(p.blocks))
	s.define("CONVOLUTION", p.window != nil)
	if win := p.window; win != nil {
		for i, axis := range []string{"Y", "X"} {
			s.define("STRIDE_"+axis, s.argument(sym.Int(win.strides[i])))
			s.define("PAD_"+axis, s.argument(sym.Int(win.before[i])))
			s.define("DILATION_"+axis, s.argument(sym.Int(win.dilations[i])))
		}
		s.define("OUT_HEIGHT", s.argument(win.out[0]))
		s.define("OUT_WIDTH", s.argument(win.out[1]))
		s.define("TAP_COLUMNS", s.argument(sym.Int(win.taps[1])))
	} else {
		s.define("TAP_COLUMNS", 1)
	}
	s.include("tensorcore.cu", "tile.cu")
	return s
}

// addTiles adds a stage that picks the tile with the least estimated cost. Tiles do not affect
// bits, so only those that win somewhere in the range are written, unless all are to be timed.
func (p *product) addTiles(tiles []tile, cost func(t tile, sizes []int64) float64, write func(tile) *Kernel) {
	cheapest := func(among []tile, sizes []int64) (best int) {
		for i, t := range among {
			if cost(t, sizes) < cost(among[best], sizes) {
				best = i
			}
		}
		return best
	}
	work := p.batch.Mul(p.rows).Mul(p.columns)
	var useful []tile
	for _, sizes := range Ladder(sym.Symbols(work, p.blocks)) {
		useful = append(useful, tiles[cheapest(tiles, sizes)])
	}
	tiles = slices.DeleteFunc(slices.Clone(tiles), func(t tile) bool { return !p.Target.Tune && !slices.Contains(useful, t) })
	stage := &Stage{Work: work, Choose: func(sizes []int64) int { return cheapest(tiles, sizes) }}
	for _, t := range tiles {
		stage.Variants = append(stage.Variants, write(t))
	}
	p.Stages = append(p.Stages, stage)
}

// Ladder returns values for the symbols, by ID, at each power of two that their ranges touch.
func Ladder(symbols []sym.Symbol) [][]int64 {
	var rungs [][]int64
	for size := int64(1); size <= 1024; size *= 2 {
		var rung []int64
		for _, s := range symbols {
			rung = append(rung, make([]int64, s.ID+1-len(rung))...)
			rung[s.ID] = max(s.Min, min(s.Max, size))
		}
		if len(rungs) == 0 || !slices.Equal(rung, rungs[len(rungs)-1]) {
			rungs = append(rungs, rung)
		}
	}
	return rungs
}
