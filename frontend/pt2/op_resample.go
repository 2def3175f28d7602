package pt2

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var resampleOperators = map[string]operator{
	"upsample_nearest1d upsample_nearest2d upsample_nearest3d":                      upsample(compose.Resampling{Mapping: compose.Asymmetric}),
	"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d": upsample(compose.Resampling{Mapping: compose.HalfPixelUnshifted}),
	"upsample_linear1d upsample_bilinear2d upsample_trilinear3d":                    upsample(compose.Resampling{Filter: compose.Linear}),

	"upsample_bicubic2d":      upsample(compose.Resampling{Filter: compose.Cubic, Cubic: compose.DefaultCubic}),
	"_upsample_bilinear2d_aa": upsample(compose.Resampling{Filter: compose.Linear, Antialias: true, ExcludeOutside: true}),
	"_upsample_bicubic2d_aa":  upsample(compose.Resampling{Filter: compose.Cubic, Cubic: -0.5, Antialias: true, ExcludeOutside: true}),

	"grid_sampler grid_sampler_2d grid_sampler_3d": gridSample,

	"affine_grid_generator":     affineGrid,
	"pixel_shuffle":             func(c *call) any { return compose.DepthToSpace(c.self(), c.integer("upscale_factor"), true) },
	"pixel_unshuffle":           func(c *call) any { return compose.SpaceToDepth(c.self(), c.integer("downscale_factor"), true) },
	"torchvision.roi_align":     roiAlign,
	"torchvision.roi_pool":      roiPool,
	"torchvision.deform_conv2d": deformConv,
	"torchvision.nms":           suppress,
}

func upsample(settings compose.Resampling) operator {
	return func(c *call) any {
		x, r, sizes, scales := c.self(), settings, c.sizes("output_size"), c.list("scale_factors", "scales")
		r.PyTorch = true
		if c.flag("align_corners", false) {
			if r.Mapping = compose.AlignCorners; r.Antialias {
				r.Mapping = compose.HalfPixelByCorners
			}
		}
		if named := []any{c.arg("scales_d"), c.arg("scales_h"), c.arg("scales_w")}; len(scales) == 0 && len(sizes) <= len(named) {
			scales = named[len(named)-len(sizes):]
		}
		mustCount(scales, x.Rank()-2)
		extents := make([]compose.Extent, len(scales))
		for i, scale := range scales {
			e := compose.Extent{Axis: 2 + i}
			if scale != nil && r.Mapping != compose.AlignCorners {
				e.Scale = asFloat(scale)
			}
			if i < len(sizes) {
				e.Size = sizes[i]
			} else {
				e.Size = compose.ScaledSize(x.Size(e.Axis), asFloat(scale))
			}
			extents[i] = e
		}
		takeShortCuts(x, r, extents)
		return compose.Resize(x, r, extents...)
	}
}

// takeShortCuts replaces a scale wherever PyTorch's CPU kernels go by the sizes alone. The linear
// and antialiased ones copy an axis whose size stays. The one for the nearest element in a small
// image does so too, and repeats each element of an axis whose size doubles.
func takeShortCuts(x frontend.Value, r compose.Resampling, extents []compose.Extent) {
	const smallImage = 128 // in height and width together
	applies, factors := frontend.DimOf(1), []int{1}
	switch {
	case r.Filter == compose.Nearest && r.Mapping == compose.Asymmetric && len(extents) == 2:
		applies, factors = extents[0].Size.Add(extents[1].Size).Less(smallImage+1), []int{1, 2}
	case r.Filter != compose.Linear && !r.Antialias:
		return
	}
	for i, e := range extents {
		if e.Scale.IsZero() {
			continue
		}
		if _, static := e.Scale.Static(); static && math.Mod(asFixedFloat(varyingFloat{e.Scale}), 1) == 0 {
			continue // the sizes say the same as a whole scale
		}
		for _, factor := range factors {
			taken := applies.Min(e.Size.Equal(x.Size(e.Axis).Mul(factor)))
			extents[i].Scale = frontend.Where(taken.Value().Equal(1), factor, extents[i].Scale)
		}
	}
}

// numbered returns the choice that an integer operand stands for.
func numbered[T any](c *call, name string, choices ...T) T {
	n := c.integerOr(name, 0)
	if n < 0 || n >= len(choices) {
		frontend.Failf("%s=%d is not supported", name, n)
	}
	return choices[n]
}

func gridSample(c *call) any {
	filter := numbered(c, "interpolation_mode", compose.Linear, compose.Nearest, compose.Cubic)
	border := numbered(c, "padding_mode", compose.Zeros, compose.Edge, compose.Reflect)
	return compose.GridSample(c.working(0), c.working(1), filter, border, c.flag("align_corners", false))
}

func affineGrid(c *call) any {
	sizes := c.sizes("size")
	return compose.AffineGrid(c.working(0), sizes[min(2, len(sizes)):], c.flag("align_corners", false))
}

func roiAlign(c *call) any {
	regions := c.working(1)
	return compose.RoiAlign(c.working(0), regions.Narrow(1, 1, 4), regions.Index(1, 0).Cast(tensor.Int64), compose.RoiPooling{
		Height: c.integer("pooled_height"), Width: c.integer("pooled_width"), Scale: c.floatOr("spatial_scale", 1),
		Samples: max(c.integer("sampling_ratio"), 0), Aligned: c.flag("aligned", false),
	})
}

func suppress(c *call) any {
	order, kept := compose.NMS(c.self().Unsqueeze(0), c.tensor("scores").Unsqueeze(0, 1), frontend.Value{}, frontend.Value{}, c.floatOr("iou_threshold", 0))
	return order.Squeeze(0).Take(0, kept.Squeeze(0).NonZero()[0])
}

func roiPool(c *call) any {
	return compose.RoiPool(c.working(0), c.working(1), c.integer("pooled_height"), c.integer("pooled_width"), c.floatOr("spatial_scale", 1))
}

func deformConv(c *call) any {
	pair := func(name string) []int { return []int{c.integer(name + "_h"), c.integer(name + "_w")} }
	window, mask := frontend.Window{Strides: pair("stride"), Pads: pair("pad"), Dilations: pair("dilation")}, c.parameter("mask")
	if !c.flag("use_mask", false) {
		mask = frontend.Value{}
	}
	y := compose.DeformConv(c.working(0), c.working(1), c.working(2), mask, window, c.integer("groups"), c.integer("offset_groups"))
	return y.Add(compose.Along(c.parameter("bias"), 1, y))
}
