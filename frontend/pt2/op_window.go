package pt2

import (
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/frontend/nn"
)

var windowOperators = map[string]operator{
	"conv1d conv2d conv3d convolution _convolution":      func(c *call) any { return c.convolution(c.flag("transposed", false)) },
	"conv_transpose1d conv_transpose2d conv_transpose3d": func(c *call) any { return c.convolution(true) },

	"max_pool1d max_pool1d_with_indices": maxPool(1),
	"max_pool2d max_pool2d_with_indices": maxPool(2),
	"max_pool3d max_pool3d_with_indices": maxPool(3),
	"max_unpool2d max_unpool3d":          unpool,
	"avg_pool1d":                         avgPool(1),
	"avg_pool2d":                         avgPool(2),
	"avg_pool3d":                         avgPool(3),
	"col2im":                             columnsToImage,
	"im2col":                             imageToColumns,

	"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d": adaptive(compose.AdaptiveAvgPool),
	"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d":                                           adaptive(compose.AdaptiveMaxPool),
}

// batched applies f to x as [batch, channels, space...]. PyTorch lets x lack the batch.
func batched(x frontend.Value, spatial int, f unaryFunc) frontend.Value {
	if x.Rank() == spatial+1 {
		return f(x.Unsqueeze(0)).Squeeze(0)
	}
	return f(x)
}

func (c *call) window() frontend.Window {
	w := frontend.Window{Strides: c.integers("stride"), Dilations: c.integers("dilation"), Ceil: c.flag("ceil_mode", false)}
	if _, named := c.arg("padding").(string); !named {
		w.Pads = c.integers("padding")
	}
	return w
}

func (c *call) poolingWindow() frontend.Window {
	w := c.window()
	if len(w.Strides) == 0 {
		w.Strides = c.integers("kernel_size")
	}
	return w
}

func (c *call) convolution(transposed bool) frontend.Value {
	c.ignore("output_padding", "benchmark", "deterministic", "allow_tf32")
	weight, window, groups := c.promoted(1), c.window(), c.sizeOr("groups", 1)
	spatial := weight.Rank() - 2
	if c.arg("padding") == "same" {
		for i := range spatial {
			total := asInt(weight.Size(2+i)) - 1
			if count := len(window.Dilations); count > 0 {
				total *= window.Dilations[i%count]
			}
			window.Pads, window.PadsAfter = append(window.Pads, total/2), append(window.PadsAfter, total-total/2)
		}
	}
	if _, fixed := groups.Static(); !fixed && !transposed {
		return batched(c.promoted(0), spatial, func(x frontend.Value) frontend.Value { return convolveGroups(x, weight, c.bias(), groups, window) })
	}
	var layer nn.Layer = nn.Conv{Weight: weight, Bias: c.bias(), Window: window, Groups: asInt(groups)}
	if transposed {
		layer = nn.ConvTranspose{Weight: weight, Bias: c.bias(), Window: window, Groups: asInt(groups), OutputPads: c.integers("output_padding")}
	}
	return batched(c.promoted(0), spatial, layer.Forward)
}

// convolveGroups is a convolution whose number of groups varies. Models that give each item of a batch
// its own filters, as StyleGAN's and Siamese trackers do, fold the batch into the groups.
func convolveGroups(x, weight, bias frontend.Value, groups frontend.Dim, window frontend.Window) frontend.Value {
	spatial := x.Rank() - 2
	patches := x.Patches(mapSlice(weight.Shape()[2:], func(size frontend.Dim) int { return asInt(size) }), window, 0)
	space, axes := patches.Shape()[2:2+spatial], patches.Axes()
	patches = patches.Permute(slices.Concat(axes[:2], axes[2+spatial:], axes[2:2+spatial])...)
	filters := weight.Reshape(groups, weight.Size(0).Div(groups), compose.Product(weight.Shape()[1:]))
	patches = patches.Reshape(x.Size(0), groups, weight.Shape()[1:], space)
	var y frontend.Value
	if filters.Size(1) == frontend.DimOf(1) { // one filter would not repay storing the patches
		taps := patches.Axes()[2 : 3+spatial]
		y = compose.Widen(patches).Mul(compose.Along(compose.Widen(weight), 1, patches)).Sum(taps...).Cast(x.DType())
	} else {
		y = filters.MatMul(patches.Reshape(x.Size(0), groups, filters.Size(2), compose.Product(space)))
	}
	if y = y.Reshape(x.Size(0), weight.Size(0), space); bias.IsZero() {
		return y
	}
	return y.Add(compose.Along(bias, 1, y))
}

func maxPool(spatial int) operator {
	return func(c *call) any {
		layer := nn.MaxPool{Kernel: c.integers("kernel_size"), Window: c.poolingWindow()}
		pooled := batched(c.self(), spatial, layer.Forward)
		if len(c.outputs) == 1 {
			return pooled
		}
		return []any{pooled, batched(c.self(), spatial, func(x frontend.Value) frontend.Value { return peakPositions(x, layer) })}
	}
}

// peakPositions returns where in its channel the first largest element of each window is.
func peakPositions(x frontend.Value, pool nn.MaxPool) frontend.Value {
	count := x.Flatten(2, -1).Size(2)
	positions := frontend.Range(0, count, 1).Reshape(1, 1, x.Shape()[2:]).Patches(pool.Kernel, pool.Window, count)
	patches := x.Patches(pool.Kernel, pool.Window, 0)
	taps := patches.Axes()[x.Rank():]
	found := patches.Equal(pool.Forward(x).Unsqueeze(taps...)).Or(patches.IsNaN())
	return frontend.Where(found, positions, count).MinOf(taps...)
}

// unpool puts each element at the position in its channel that pooling took it from.
func unpool(c *call) any {
	c.ignore("stride", "padding")
	x, space := c.self(), c.sizes("output_size")
	first := compose.Position(-len(space), x.Rank())
	channels := x.Shape()[:first]
	zeros := frontend.Full(x.DType(), 0, channels, compose.Product(space))
	return zeros.PutAlong(first, frontend.MergeReplace, c.positions("indices").Flatten(first, -1), x.Flatten(first, -1)).Reshape(channels, space)
}

func avgPool(spatial int) operator {
	return func(c *call) any {
		layer := nn.AvgPool{Kernel: c.integers("kernel_size"), Window: c.poolingWindow(), ExcludePads: !c.flag("count_include_pad", true)}
		if !c.has("divisor_override") {
			return batched(c.self(), spatial, layer.Forward)
		}
		return batched(c.working(0), spatial, func(x frontend.Value) frontend.Value {
			patches := x.Patches(layer.Kernel, layer.Window, 0)
			return patches.Sum(patches.Axes()[x.Rank():]...).Div(c.number("divisor_override", 1))
		})
	}
}

func imageToColumns(c *call) any {
	return batched(c.self(), 2, func(x frontend.Value) frontend.Value {
		return x.Patches(c.integers("kernel_size"), c.window(), 0).Permute(0, 1, 4, 5, 2, 3).Flatten(4, 5).Flatten(1, 3)
	})
}

func columnsToImage(c *call) any {
	return batched(c.self(), 1, func(x frontend.Value) frontend.Value {
		return compose.Col2Im(x, c.sizes("output_size"), c.integers("kernel_size"), c.window())
	})
}

func adaptive(pool func(frontend.Value, []frontend.Dim) frontend.Value) operator {
	return func(c *call) any { return pool(c.self(), c.sizes("output_size")) }
}
