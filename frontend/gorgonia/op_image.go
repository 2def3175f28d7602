package gorgonia

import "github.com/trident-compiler/trident/frontend"

func im2colWindow(n *node) frontend.Window {
	return frontend.Window{Strides: n.ints("strideH", "strideW"), Dilations: n.ints("dilationH", "dilationW"), Pads: n.ints("padH", "padW")}
}

// im2col returns [batch, height, width, channels * kernel].
func im2col(n *node) value {
	return n.in(0).Patches(n.ints("h", "w"), im2colWindow(n), 0).MoveAxis(1, 3).Flatten(3, 5)
}

// convolution recognises Conv2d, which is written Reshape(Im2Col(x)) × filtersᵀ, and returns its result
// with the channels last. The nodes that it replaces are then unused, and so never run.
func convolution(product *node) (y value, ok bool) {
	if product.kind != "×" || product.flag("transA") || !product.flag("transB") || product.from[0].kind != "reshapeOp" {
		return y, false
	}
	columns, filters := product.from[0].from[0], product.in(1)
	if columns.kind != "im2colOp" || filters.Rank() != 2 || filters.Size(1) != columns.result.Size(3) {
		return y, false
	}
	x := columns.in(0)
	filters = filters.Reshape(filters.Size(0), x.Size(1), columns.ints("h", "w"))
	return x.Conv(filters, 1, im2colWindow(columns)).MoveAxis(1, 3), true
}

// poolingWindow follows Gorgonia's kernels, which put the south and east padding first.
func poolingWindow(n *node) frontend.Window {
	return frontend.Window{Strides: n.ints("strideH", "strideW"), Pads: n.ints("padSouth", "padEast"), PadsAfter: n.ints("padNorth", "padWest")}
}

func maxPool(n *node) value { return n.in(0).MaxPool(n.ints("h", "w"), poolingWindow(n)) }

// averagePool divides by the width of the image, not the size of the window, because Gorgonia does:
// a model's weights were trained with that.
func averagePool(n *node) value {
	x := n.in(0)
	return x.Patches(n.ints("h", "w"), poolingWindow(n), 0).Sum(4, 5).Div(x.Size(3))
}

func upsample(n *node) value {
	scale := frontend.DimOf(n.int("stride") + 1)
	return repeatEach(repeatEach(n.in(0), 2, scale), 3, scale)
}

// batchNorm only normalises. The scale and the bias are nodes of their own.
func batchNorm(n *node) value {
	x := n.in(0)
	mean, variance := frontend.Const(n.data[0]), frontend.Const(n.data[1])
	for mean.Rank() < x.Rank()-1 {
		mean, variance = mean.Unsqueeze(1), variance.Unsqueeze(1)
	}
	scale := variance.Add(n.epsilon).Rsqrt()
	return x.Mul(scale).Sub(mean.Mul(scale))
}

func groupNorm(n *node) value {
	x := n.in(0)
	return x.Reshape(x.Size(0), n.int("numGroups"), -1).Standardize(2, n.epsilon).Reshape(x.Shape())
}
