package step

import (
	"slices"

	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/sym"
)

// A dimension is one spatial axis of a convolution.
type dimension struct {
	in, out, taps          int
	step, dilation, before int
	stride                 int // of the image, in elements
}

// source returns the position in the image that an output position reads at a tap.
func (d *dimension) source(out, tap int) int { return out*d.step + tap*d.dilation - d.before }

// reach returns the first output position whose tap is inside the image, and the end of them.
func (d *dimension) reach(tap int) (start, end int) {
	origin := d.source(0, tap)
	return ceilDiv(max(0, -origin), d.step), ceilDiv(max(0, d.in-origin), d.step)
}

// A geometry is a convolution's image at concrete sizes, always with three spatial axes.
// A line is the output pixels that differ only along the last.
type geometry struct {
	image            operand
	dims             [3]dimension
	images, channels int
}

func bindGeometry(c *Compiled, weights operand, sizes []int64) geometry {
	image, attr := bindOperand(c.source.Inputs[0], sizes), c.source.Geometry
	g := geometry{image: image, images: image.axes[0].size, channels: image.last(0).size}
	out, stride := sym.EvalAll(c.source.Shape, sizes), g.channels
	for i := range slices.Backward(g.dims[:]) {
		d := dimension{in: 1, out: 1, taps: 1, step: 1, dilation: 1, stride: stride}
		if a := i - len(g.dims) + len(attr.Strides); a >= 0 {
			d = dimension{image.axes[1+a].size, out[1+a], weights.axes[1+a].size, attr.Strides[a], attr.Dilations[a], attr.Before[a], stride}
		}
		g.dims[i], stride = d, stride*d.in
	}
	return g
}

func (g *geometry) lines() int { return g.images * g.dims[0].out * g.dims[1].out }
func (g *geometry) taps() int  { return g.dims[0].taps * g.dims[1].taps * g.dims[2].taps }

// lineAt returns where in the image a line reads at taps along the first two axes, if it is inside.
func (g *geometry) lineAt(line, tapZ, tapY int) (offset int, inside bool) {
	dz, dy := &g.dims[0], &g.dims[1]
	plane := line / dy.out
	z, y := dz.source(plane%dz.out, tapZ), dy.source(line%dy.out, tapY)
	return (plane/dz.out*dz.in+z)*dz.stride + y*dy.stride, z >= 0 && z < dz.in && y >= 0 && y < dy.in
}

func suitsWinograd(g *ir.Geometry) bool {
	return g.Groups == 1 && slices.Equal(g.Strides, []int{1, 1}) && slices.Equal(g.Dilations, []int{1, 1})
}

func convWeights(c *Compiled) weightSpec {
	o, groups := c.source.Inputs[1], c.source.Geometry.Groups
	bound := c.packedRows(sym.Product(o.Shape[1:])).Mul(sym.Int(groups)).Mul(paddedColumns(o.Shape[0].Div(sym.Int(groups))))
	mayTransform := c.format == kernel.Float32 && suitsWinograd(c.source.Geometry)
	inIntegers := c.format.IsInteger() && c.kernels.Integers == kernel.Pairs && suitsWinograd(c.source.Geometry)
	if mayTransform {
		bound = bound.Mul(sym.Int(winogradGrowth))
	}
	return weightSpec{1, o, bound, func(w operand) packing {
		outputs := w.axes[0]
		if mayTransform && winogradPays(w) {
			return winogradPacking(c.kernels, w)
		}
		if inIntegers && integerWinogradPays(w) {
			return &integerFilters{w, panels{c.kernels, w.last(0).size / 2, outputs.size}}
		}
		if groups > 1 && filtersChannels(w, groups, c.format) {
			return &channelFilters{c.kernels, w}
		}
		outputs.size /= groups
		return c.inFormat(newMatrices("conv", c.kernels, w.offset, axes{{groups, outputs.size * outputs.stride}}, w.axes[1:], outputs), w.dtype)
	}}
}

// bindConv chooses the algorithm by the packing, which depends only on the weights' concrete shape.
func bindConv(c *Compiled, sizes []int64) Bound {
	spec := convWeights(c)
	weights := bindOperand(spec.operand, sizes)
	p, g := spec.packing(weights), bindGeometry(c, weights, sizes)
	packer := c.newPacker(1, p, weights)
	switch p := p.(type) {
	case *channelFilters:
		return newDepthwise(c.kernels, g, weights.axes[0].size, packer, c.bindEpilogue(sizes))
	case *integerFilters:
		return newIntegerWinograd(g, p.layout, packer, c.bindEpilogue(sizes))
	case *winogradFilters:
		return &winograd{geometry: g, layout: p.layout, weights: packer, epilogue: c.bindEpilogue(sizes)}
	case winogradTaps:
		return &winograd{geometry: g, layout: p.layout, weights: packer, epilogue: c.bindEpilogue(sizes), widens: true}
	}
	product, groups, perGroup := c.newGemm(p, weights, sizes), c.source.Geometry.Groups, weights.last(0).size
	product.batch, product.sideBySide, product.rows = axes{{groups, 1}}, true, g.lines()*g.dims[2].out
	if slices.ContainsFunc(g.dims[:], func(d dimension) bool { return d.taps != 1 || d.step != 1 || d.before != 0 || d.in != d.out }) {
		source := &patches{geometry: g, format: c.format, perGroup: perGroup}
		var added int32
		if source.stage, added = c.stage(); added != 0 { // the runs of a patch may be too short for vectors
			source.stage, source.shift = c.kernels.Move(1), source.stage
		}
		product.copying(source)
	} else {
		g.image.axes = axes{{perGroup, 1}}
		product.reading(c, &stridedRows{g.image, axes{{groups, perGroup}}, axis{product.rows, g.channels}})
	}
	return product
}

// patches is the first operand of a convolution seen as a product: each row is what one output
// pixel reads. Only a block of rows ever exists, in the cache of the thread that uses it.
type patches struct {
	geometry
	stage    kernel.Func
	shift    kernel.Func // if present, it is applied to the block afterwards
	format   kernel.Format
	perGroup int
}

func (p *patches) rows(w *worker, group, row, count int) kernel.Tile {
	dx := &p.dims[2]
	block := w.rowBlock(p.format, count, p.taps()*p.perGroup)
	for done := 0; done < count && p.perGroup > 0; {
		line, x := (row+done)/dx.out, (row+done)%dx.out
		pixels := min(count-done, dx.out-x)
		for tap := range p.dims[0].taps * p.dims[1].taps {
			dst := block.At(done, tap*dx.taps*p.perGroup)
			if offset, inside := p.lineAt(line, tap/p.dims[1].taps, tap%p.dims[1].taps); inside {
				p.copyLine(w, dst, offset+group*p.perGroup, x, x+pixels)
			} else {
				p.move(w, dst, kernel.Zeros(), pixels, dx.taps*p.perGroup)
			}
		}
		done += pixels
	}
	if p.shift != nil {
		w.call(p.shift, block, block, block, 1, count*block.Row)
	}
	return block
}

// copyLine gathers the taps along the last axis for the pixels from start up to end.
func (p *patches) copyLine(w *worker, dst kernel.Tile, offset, start, end int) {
	dx := &p.dims[2]
	copyTaps := func(from, to, tap, taps int) {
		if from < to {
			src := p.image.tile(w.Memory, offset+dx.source(from, tap)*dx.stride, axis{to - from, dx.step * dx.stride}, axis{taps * p.perGroup, 1})
			p.move(w, dst.At(from-start, tap*p.perGroup), src, to-from, taps*p.perGroup)
		}
	}
	// Away from the edges, neighbouring taps may be one run of memory.
	lo, hi := end, end
	if dx.dilation == 1 && p.perGroup == p.channels {
		first, _ := dx.reach(0)
		_, last := dx.reach(dx.taps - 1)
		lo = min(max(start, first), end)
		hi = max(min(end, last), lo)
		copyTaps(lo, hi, 0, dx.taps)
	}
	for _, edge := range [2][2]int{{start, lo}, {hi, end}} {
		if edge[0] == edge[1] {
			continue
		}
		p.move(w, dst.At(edge[0]-start, 0), kernel.Zeros(), edge[1]-edge[0], dx.taps*p.perGroup)
		for tap := range dx.taps {
			first, last := dx.reach(tap)
			copyTaps(max(edge[0], first), min(edge[1], last), tap, 1)
		}
	}
}

func (p *patches) move(w *worker, dst, src kernel.Tile, rows, cols int) {
	w.call(p.stage, dst, src, src, rows, cols)
}
