package onnx

import (
	"cmp"
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/frontend/internal/compose"
	"github.com/trident-compiler/trident/tensor"
)

var imageOperators = table{
	"AffineGrid":        one(affineGrid),
	"GridSample":        one(gridSample),
	"MaxRoiPool":        one(maxRoiPool),
	"NonMaxSuppression": one(nonMaxSuppression),
	"Resize":            one(resize).noting("in a file that PyTorch wrote, `align_corners` has PyTorch's meaning where a scale gives no whole size"),
	"RoiAlign":          one(roiAlign),
	"Upsample":          one(upsample),
}

var filters = map[string]compose.Filter{
	"nearest": compose.Nearest, "linear": compose.Linear, "bilinear": compose.Linear, "cubic": compose.Cubic, "bicubic": compose.Cubic,
}

func affineGrid(n *node) value {
	sizes := n.in(1).Dims()
	return compose.AffineGrid(n.in(0), sizes[min(2, len(sizes)):], n.flag("align_corners"))
}

func gridSample(n *node) value {
	border := choice(n, "padding_mode", "zeros", map[string]compose.Border{"zeros": compose.Zeros, "border": compose.Edge, "reflection": compose.Reflect})
	return compose.GridSample(n.in(0), n.in(1), choice(n, "mode", "linear", filters), border, n.flag("align_corners"))
}

// upsample is also Resize before opset 11.
func upsample(n *node) value {
	x, scales := n.in(0), n.inputOr(1, vector(n.attribute("scales").Floats))
	if n.has("height_scale") {
		scales = vector([]float32{1, 1, float32(n.float("height_scale", 1)), float32(n.float("width_scale", 1))})
	}
	r := compose.Resampling{Filter: choice(n, "mode", "nearest", filters), Mapping: compose.Asymmetric}
	for _, e := range scaledExtents(x, x.Axes(), scales) {
		if r.Rounding = compose.RoundDown; n.Op == "Resize" && r.Filter == compose.Nearest && asDoubles(e.Scale.Specialize())[0] < 1 {
			r.Rounding = compose.RoundUp
		}
		x = compose.Resize(x, r, e)
	}
	return x
}

func resize(n *node) value {
	if n.opset < 11 {
		return upsample(n)
	}
	r := compose.Resampling{
		Filter: choice(n, "mode", "nearest", filters),
		Mapping: choice(n, "coordinate_transformation_mode", "half_pixel", map[string]compose.Mapping{
			"half_pixel": compose.HalfPixel, "half_pixel_symmetric": compose.HalfPixelSymmetric, "pytorch_half_pixel": compose.HalfPixelOrFirst,
			"align_corners": compose.AlignCorners, "asymmetric": compose.Asymmetric,
			"tf_half_pixel_for_nn": compose.HalfPixelUnshifted, "tf_crop_and_resize": compose.Crop,
		}),
		Rounding: choice(n, "nearest_mode", "round_prefer_floor", map[string]compose.Rounding{
			"floor": compose.RoundDown, "ceil": compose.RoundUp, "round_prefer_floor": compose.RoundHalfDown, "round_prefer_ceil": compose.RoundHalfUp,
		}),
		Cubic: n.float("cubic_coeff_a", compose.DefaultCubic), Outside: n.float("extrapolation_value", 0),
		Antialias: n.flag("antialias"), ExcludeOutside: n.flag("exclude_outside"),
	}
	x := n.in(0)
	axes := axesOr(n.ints("axes"), x.Rank())
	n.ignore(1) // the region, which only cropping uses
	var extents []compose.Extent
	if n.given(3) && n.in(3).Len() != dimZero {
		n.ignore(2)
		extents = n.sizedExtents(x, axes, n.in(3).Dims())
	} else {
		extents = scaledExtents(x, axes, n.in(2))
	}
	for i := range extents {
		switch {
		case r.Mapping == compose.Crop:
			extents[i].Start, extents[i].End = n.in(1).Index(0, i), n.in(1).Index(0, len(axes)+i)
		case r.Mapping == compose.AlignCorners && n.scope.module.model.Producer == "pytorch":
			// ONNX aligns the corner of the size before it is rounded down, and PyTorch that of the result.
			extents[i].Scale = value{}
		}
	}
	if r.Mapping != compose.Crop {
		copyWhereShapeStays(x, extents)
	}
	return compose.Resize(x, r, extents...)
}

// copyWhereShapeStays makes the scales 1 in the calls where they change no size, as ONNX Runtime does.
func copyWhereShapeStays(x value, extents []compose.Extent) {
	stays := dimOne
	for _, e := range extents {
		stays = stays.Min(e.Size.Equal(x.Size(e.Axis)))
	}
	for i, e := range extents {
		if e.Scale.IsZero() || stays == dimZero {
			continue
		}
		if scale, static := e.Scale.Static(); !static || math.Mod(asDoubles(scale)[0], 1) != 0 { // a whole one keeps no size but as 1
			extents[i].Scale = frontend.Where(stays.Value().Equal(1), 1, e.Scale)
		}
	}
}

func scaledExtents(x value, axes []int, scales value) []compose.Extent {
	factors := unstack(scales, 0)
	needLength(factors, len(axes), "scales")
	extents := make([]compose.Extent, len(axes))
	for i, axis := range axes {
		extents[i] = compose.Extent{Axis: axis, Size: compose.ScaledSize(x.Size(axis), factors[i]), Scale: factors[i]}
	}
	return extents
}

func (n *node) sizedExtents(x value, axes []int, sizes []dim) []compose.Extent {
	needLength(sizes, len(axes), "sizes")
	pick := choice(n, "keep_aspect_ratio_policy", "stretch", map[string]binaryOp{"stretch": nil, "not_larger": value.Min, "not_smaller": value.Max})
	extents := make([]compose.Extent, len(axes))
	var scale value
	for i, axis := range axes {
		extents[i] = compose.Extent{Axis: axis, Size: sizes[i]}
		if pick != nil {
			ratio := frontend.Full(tensor.Float32, sizes[i]).Div(x.Size(axis))
			scale = pick(ratio, cmp.Or(scale, ratio))
		}
	}
	if pick != nil {
		for i, axis := range axes {
			extents[i].Scale, extents[i].Size = scale, scale.Mul(x.Size(axis)).Add(0.5).Floor().Cast(tensor.Int64).Dims()[0]
		}
	}
	return extents
}

func nonMaxSuppression(n *node) value {
	boxes, scores := n.in(0), n.in(1)
	first, second := boxes.Narrow(2, 0, 2), boxes.Narrow(2, 2, 2)
	if n.flag("center_point_box") {
		first, second = first.Sub(second.Mul(0.5)), first.Add(second.Mul(0.5))
	}
	classes, least, most := scores.Size(1), n.optional(4), n.inputOr(2, scalar[int64](0)).Reshape()
	if !least.IsZero() {
		least = least.Reshape()
	}
	order, kept := compose.NMS(frontend.Cat(2, first.Min(second), first.Max(second)), scores, least, most, n.inputOr(3, frontend.Full(boxes.DType(), 0)))
	chosen := kept.NonZero()
	return frontend.Stack(1, chosen[0].Div(classes), chosen[0].Rem(classes), order.TakeAt(chosen...))
}

func roiAlign(n *node) value {
	mapping := "half_pixel"
	if n.opset < 16 {
		mapping = "output_half_pixel"
	}
	return compose.RoiAlign(n.in(0), n.in(1), n.in(2), compose.RoiPooling{
		Height: n.int("output_height", 1), Width: n.int("output_width", 1),
		Scale: n.float("spatial_scale", 1), Samples: n.int("sampling_ratio", 0),
		Aligned: choice(n, "coordinate_transformation_mode", mapping, map[string]bool{"half_pixel": true, "output_half_pixel": false}),
		Max:     choice(n, "mode", "avg", map[string]bool{"avg": false, "max": true}),
	})
}

func maxRoiPool(n *node) value {
	bins := n.ints("pooled_shape")
	needLength(bins, 2, "pooled_shape")
	return compose.RoiPool(n.in(0), n.in(1), bins[0], bins[1], n.float("spatial_scale", 1))
}
