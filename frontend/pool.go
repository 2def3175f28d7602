package frontend

import "github.com/trident-compiler/trident/internal/ir"

// pool folds each window. Where windows overlap much it goes one axis at a time, so that the work
// grows with the logarithm of a window's sides rather than with its area.
func (x Value) pool(combine ir.Op, kernel []int, window Window) Value {
	const mostReads = 25 // of each element, in one pass
	g, filler := window.geometry(x, 1), extreme(combine, x.DType())
	patches, reads := x.Patches(kernel, window, filler), 1.0
	kernel = perAxis("kernel sizes", kernel, len(g.Strides), 1)
	for i, size := range kernel {
		reads *= float64(size) / float64(g.Strides[i])
	}
	if reads <= mostReads {
		return patches.reduce(combine, patches.Axes()[x.Rank():])
	}
	for i, size := range kernel {
		spanned := patches.Size(2 + i).Sub(1).Mul(g.Strides[i]).Add((size-1)*g.Dilations[i] + 1)
		x = x.RequireAtLeast(patches.Size(2+i), 1, "a window to fit")
		x = x.Pad(2+i, g.Before[i], spanned.Sub(x.Size(2+i)).Sub(g.Before[i]), filler).slide(combine, 2+i, size, g.Strides[i], g.Dilations[i])
	}
	return x
}

// slide folds the windows along one axis. A long window is a few short ones, which its neighbours share.
func (x Value) slide(combine ir.Op, axis, size, step, dilation int) Value {
	const short = 8
	if size <= 2*short*step {
		return x.Windows(axis, size, step, dilation).reduce(combine, []int{-1})
	}
	whole := size / short * short
	head := x.Narrow(axis, 0, x.Size(axis).Sub((size-whole)*dilation))
	y := head.slide(combine, axis, short, 1, dilation).slide(combine, axis, size/short, step, short*dilation)
	if whole == size {
		return y
	}
	rest := x.Narrow(axis, whole*dilation, x.Size(axis).Sub(whole*dilation)).slide(combine, axis, size-whole, step, dilation)
	if combine == ir.Add {
		return y.Add(rest)
	}
	return y.Max(rest)
}
