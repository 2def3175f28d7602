package nn

import (
	"cmp"

	"github.com/trident-compiler/trident/frontend"
)

// A Conv is a convolution over [batch, channels, space...], with any number of spatial axes.
type Conv struct {
	Weight frontend.Value // [out, in/groups, kernel...]
	Bias   frontend.Value `nn:",optional"` // [out]
	Window frontend.Window
	Groups int // 1 by default
}

// Forward convolves x.
func (c Conv) Forward(x frontend.Value) frontend.Value {
	return affine(x.Conv(c.Weight, cmp.Or(c.Groups, 1), c.Window), frontend.Value{}, perChannel(c.Bias, x))
}

// A ConvTranspose is the transpose of a [Conv], which upsamples by its strides.
type ConvTranspose struct {
	Weight     frontend.Value // [in, out/groups, kernel...]
	Bias       frontend.Value `nn:",optional"` // [out]
	Window     frontend.Window
	Groups     int   // 1 by default
	OutputPads []int // added at the end of each spatial axis
}

// Forward applies the transposed convolution to x.
func (c ConvTranspose) Forward(x frontend.Value) frontend.Value {
	y := x.ConvTranspose(c.Weight, cmp.Or(c.Groups, 1), c.Window, c.OutputPads...)
	return affine(y, frontend.Value{}, perChannel(c.Bias, x))
}

// A MaxPool takes the largest element of each window.
type MaxPool struct {
	Kernel []int           // for each spatial axis, or one size for all
	Window frontend.Window // whose strides are the kernel's sizes by default
}

// Forward pools the spatial axes of [batch, channels, space...].
func (p MaxPool) Forward(x frontend.Value) frontend.Value {
	return x.MaxPool(p.Kernel, tiled(p.Window, p.Kernel))
}

// An AvgPool takes the mean of each window.
type AvgPool struct {
	Kernel      []int           // for each spatial axis, or one size for all
	Window      frontend.Window // whose strides are the kernel's sizes by default
	ExcludePads bool            // from the count that divides the sum
}

// Forward pools the spatial axes of [batch, channels, space...].
func (p AvgPool) Forward(x frontend.Value) frontend.Value {
	return x.AvgPool(p.Kernel, tiled(p.Window, p.Kernel), !p.ExcludePads)
}

func tiled(window frontend.Window, kernel []int) frontend.Window {
	if len(window.Strides) == 0 {
		window.Strides = kernel
	}
	return window
}

// A GlobalAvgPool averages over all spatial axes.
type GlobalAvgPool struct{}

// Forward turns [batch, channels, space...] into [batch, channels].
func (GlobalAvgPool) Forward(x frontend.Value) frontend.Value { return x.Flatten(2, -1).Mean(2) }
