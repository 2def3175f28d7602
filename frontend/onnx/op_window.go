package onnx

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var windowOperators = table{
	"AveragePool":         one(averagePool),
	"CausalConvWithState": many(causalConv),
	"Col2Im":              one(col2im),
	"Conv":                one(conv),
	"ConvTranspose":       one(convTranspose),
	"DeformConv":          one(deformConv),
	"GlobalAveragePool":   one(globalAveragePool),
	"GlobalLpPool":        one(globalLpPool),
	"GlobalMaxPool":       one(globalMaxPool),
	"LpPool":              one(lpPool),
	"MaxPool":             many(maxPool),
	"MaxUnpool":           one(maxUnpool).noting("the indices address `output_shape` if the model has a MaxPool that gives indices, and else the shape that the kernel covers"),
}

// A geometry is the attributes of a windowed operator, with one entry for each spatial axis.
type geometry struct {
	kernel, strides, dilations []int
	before, after              []dim
	ceil                       bool
}

// perAxis returns an attribute that has count entries, or the default for each.
func (n *node) perAxis(name string, count, fallback int) []int {
	values := n.ints(name)
	if len(values) == 0 {
		return slices.Repeat([]int{fallback}, count)
	}
	needLength(values, count, name)
	return values
}

// explicitGeometry leaves out what auto_pad says.
func (n *node) explicitGeometry(kernel []int) geometry {
	count := len(kernel)
	pads := dimsOf(n.perAxis("pads", 2*count, 0)...)
	return geometry{
		kernel: kernel, strides: n.perAxis("strides", count, 1), dilations: n.perAxis("dilations", count, 1),
		before: pads[:count], after: pads[count:], ceil: n.flag("ceil_mode"),
	}
}

func (n *node) geometry(x value, kernel []int) geometry {
	needLength(kernel, x.Rank()-2, "the kernel's shape")
	g := n.explicitGeometry(kernel)
	if n.padsToSame() {
		for i, length := range x.Shape()[2:] {
			covered := length.CeilDiv(g.strides[i]).Sub(1).Mul(g.strides[i]).Add(g.extent(i))
			n.sharePadding(g, i, covered.Sub(length).Max(0))
		}
	}
	return g
}

func (n *node) padsToSame() bool {
	return choice(n, "auto_pad", "NOTSET", map[string]bool{"": false, "NOTSET": false, "VALID": false, "SAME_UPPER": true, "SAME_LOWER": true})
}

// sharePadding divides an axis's padding between its two ends.
func (n *node) sharePadding(g geometry, axis int, total dim) {
	g.before[axis], g.after[axis] = total.Sub(total.Div(2)), total.Div(2)
	if n.string("auto_pad", "") == "SAME_UPPER" {
		g.before[axis], g.after[axis] = g.after[axis], g.before[axis]
	}
}

func (g geometry) extent(axis int) int { return (g.kernel[axis]-1)*g.dilations[axis] + 1 }

// window returns g as a Window. Padding that depends on a dynamic size does not fit in one, so
// that is applied to x.
func (g geometry) window(x value, filler frontend.Operand) (value, frontend.Window) {
	w := frontend.Window{Strides: g.strides, Dilations: g.dilations, Ceil: g.ceil}
	for i := range g.kernel {
		before, fixedBefore := g.before[i].Static()
		after, fixedAfter := g.after[i].Static()
		if !fixedBefore || !fixedAfter {
			x, before, after = x.Pad(2+i, g.before[i], g.after[i], filler), 0, 0
		}
		w.Pads, w.PadsAfter = append(w.Pads, before), append(w.PadsAfter, after)
	}
	return x, w
}

func kernelOf(weight value) []int {
	var kernel []int
	for _, size := range weight.Shape()[min(2, weight.Rank()):] {
		kernel = append(kernel, fixed(size, "the kernel's shape"))
	}
	return kernel
}

// addBias adds an optional input along the channels.
func (n *node) addBias(y value, input int) value {
	if !n.given(input) {
		return y
	}
	return y.Add(compose.Along(n.in(input), 1, y))
}

func (n *node) convolve(x, weight value) value {
	kernel := make([]int, max(x.Rank()-2, 0)) // only automatic padding needs its sizes, which may otherwise be dynamic
	if n.padsToSame() {
		kernel = kernelOf(weight)
	}
	x, window := n.geometry(x, kernel).window(x, 0)
	return x.Conv(weight, n.int("group", 1), window)
}

func conv(n *node) value { return n.addBias(n.convolve(n.in(0), n.in(1)), 2) }

func convTranspose(n *node) value {
	x, weight := n.in(0), n.in(1)
	g, sizes := n.explicitGeometry(kernelOf(weight)), n.ints("output_shape")
	window := frontend.Window{Strides: g.strides, Dilations: g.dilations}
	y := x.ConvTranspose(weight, n.int("group", 1), window, n.ints("output_padding")...)
	if len(sizes) > 0 {
		sizes = sizes[max(len(sizes)-len(g.kernel), 0):] // some exporters put the batch and channels in front
		needLength(sizes, len(g.kernel), "output_shape")
	}
	same := n.padsToSame()
	for i, stride := range g.strides {
		full := y.Size(2 + i)
		switch {
		case len(sizes) > 0:
			n.sharePadding(g, i, full.Sub(sizes[i]).Max(0))
			g.after[i] = full.Sub(sizes[i]).Sub(g.before[i])
		case same:
			n.sharePadding(g, i, full.Sub(x.Size(2+i).Mul(stride)).Max(0))
		}
		y = y.Pad(2+i, g.before[i].Mul(-1), g.after[i].Mul(-1), 0)
	}
	return n.addBias(y, 2)
}

func causalConv(n *node) []value {
	x, weight := n.in(0), n.in(1)
	history := weight.Size(2).Sub(1)
	if n.given(3) {
		x = frontend.Cat(2, n.in(3), x)
	} else {
		x = x.Pad(2, history, 0, 0)
	}
	y := n.addBias(x.Conv(weight, fixed(weight.Size(0), "the number of channels"), frontend.Window{}), 2)
	if choice(n, "activation", "none", map[string]bool{"none": false, "silu": true, "swish": true}) {
		y = y.Silu()
	}
	return []value{y, x.Narrow(2, x.Size(2).Sub(history), history)}
}

func overSpace(x value, reduce func(x value, axes ...int) value) value {
	axes := x.Axes()[min(2, x.Rank()):]
	return reduce(x, axes...).Unsqueeze(axes...)
}

func globalAveragePool(n *node) value { return overSpace(n.in(0), value.Mean) }

func globalMaxPool(n *node) value { return overSpace(n.in(0), value.MaxOf) }

func globalLpPool(n *node) value {
	return overSpace(n.in(0), func(x value, axes ...int) value { return lpNorm(x, n.int("p", 2), axes...) })
}

func averagePool(n *node) value {
	x := n.in(0)
	g, countPads := n.geometry(x, n.ints("kernel_shape")), n.flag("count_include_pad")
	padded, window := g.window(x, 0)
	mean := padded.AvgPool(g.kernel, window, countPads)
	if padded == x || countPads {
		return mean
	}
	inside, _ := g.window(frontend.Full(x.DType(), 1, 1, 1, x.Shape()[2:]), 0)
	return mean.Div(inside.AvgPool(g.kernel, window, false))
}

func lpNorm(x value, p int, axes ...int) value {
	switch p {
	case 1:
		return sumOfMagnitudes(x, axes...)
	case 2:
		return euclideanNorm(x, axes...).Cast(x.DType())
	}
	return compose.Widen(x).Abs().Pow(p).Sum(axes...).Pow(1 / float64(p)).Cast(x.DType())
}

func lpPool(n *node) value {
	g := n.geometry(n.in(0), n.ints("kernel_shape"))
	x, window := g.window(n.in(0), 0)
	patches := x.Patches(g.kernel, window, 0)
	return lpNorm(patches, n.int("p", 2), patches.Axes()[x.Rank():]...)
}

func maxPool(n *node) []value {
	x := n.in(0)
	g, columnsFirst := n.geometry(x, n.ints("kernel_shape")), n.flag("storage_order")
	lowest := frontend.Full(x.DType(), 0, 0).MaxOf(0)
	padded, window := g.window(x, lowest)
	y := padded.MaxPool(g.kernel, window)
	if !n.wants(1) {
		return []value{y}
	}
	n.scope.pooled = true
	order := x.Axes()
	if columnsFirst {
		slices.Reverse(order[2:])
	}
	offsets, _ := g.window(frontend.Range(0, x.Len(), 1).Reshape(x.Permute(order...).Shape()).Permute(order...), -1)
	offsets = offsets.Patches(g.kernel, window, -1).Flatten(x.Rank(), -1)
	patches := padded.Patches(g.kernel, window, lowest).Flatten(x.Rank(), -1)
	winner := patches.Equal(y.Unsqueeze(-1)).Or(patches.IsNaN()).And(offsets.GreaterEqual(0)).Cast(tensor.Uint8).ArgMax(-1)
	return []value{y, offsets.TakeAlong(-1, winner.Unsqueeze(-1)).Squeeze(-1)}
}

func maxUnpool(n *node) value {
	x := n.in(0)
	g, sizes := n.explicitGeometry(n.ints("kernel_shape")), x.Shape()
	needLength(g.kernel, x.Rank()-2, "kernel_shape")
	for i, stride := range g.strides {
		sizes[2+i] = sizes[2+i].Sub(1).Mul(stride).Add(g.kernel[i]).Sub(g.before[i]).Sub(g.after[i])
	}
	// A MaxPool's indices address its input, whose shape is the one given here. Any others address
	// the shape that the kernel covers, as ONNX's own example has it.
	if n.given(2) && n.scope.pooled {
		sizes = n.sizes("", 2)
	}
	y := frontend.Full(x.DType(), 0, compose.Product(sizes)).PutAt(frontend.MergeReplace, x, compose.FromStart(n.in(1))).Reshape(sizes)
	for axis, size := range n.sizes("", 2) {
		y = y.Pad(axis, 0, size.Sub(y.Size(axis)), 0)
	}
	return y
}

func col2im(n *node) value {
	kernel := n.structure("", 2)
	_, window := n.explicitGeometry(kernel).window(value{}, 0)
	return compose.Col2Im(n.in(0), n.in(1).Dims(), kernel, window)
}

func deformConv(n *node) value {
	x, window := n.explicitGeometry(kernelOf(n.in(1))).window(n.in(0), 0)
	return n.addBias(compose.DeformConv(x, n.in(1), n.in(2), n.optional(4), window, n.int("group", 1), n.int("offset_group", 1)), 3)
}
