package compose

import (
	"math"
	"slices"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/tensor"
)

// A Mapping says where position i of a resized axis lies in the original.
type Mapping int

// The mappings.
const (
	HalfPixel          Mapping = iota // (i + 0.5)/scale - 0.5: PyTorch without align_corners
	AlignCorners                      // the first and the last elements stay where they are
	Asymmetric                        // i/scale: with RoundDown, PyTorch's "nearest"
	HalfPixelUnshifted                // (i + 0.5)/scale: with RoundDown, PyTorch's "nearest-exact"
	HalfPixelSymmetric                // HalfPixel, centred where the scale gives no whole size
	HalfPixelOrFirst                  // HalfPixel, but 0 for an axis of one element
	HalfPixelByCorners                // HalfPixel at the scale of AlignCorners: PyTorch's align_corners with antialias
	Crop                              // the Extent's Start to its End
)

// A Rounding says which element the Nearest filter takes.
type Rounding int

// The roundings.
const (
	RoundDown Rounding = iota
	RoundUp
	RoundHalfDown
	RoundHalfUp
)

// A Resampling is the settings of [Resize]. The zero value with Asymmetric is PyTorch's default.
type Resampling struct {
	Filter   Filter
	Mapping  Mapping
	Rounding Rounding
	Cubic    float64 // the coefficient of the Cubic filter
	// Antialias stretches the filter when an axis shrinks. PyTorch's also has ExcludeOutside, and a Cubic of -0.5.
	Antialias bool
	// ExcludeOutside gives no weight to positions beyond the axis, which otherwise repeat its ends.
	ExcludeOutside bool
	// PyTorch follows that library's arithmetic, which decides the element that Nearest takes: it
	// multiplies by a rounded step. It also keeps bytes as bytes between the axes, the last axis first.
	PyTorch bool
	// Outside is the result wherever Crop reaches beyond the axis.
	Outside float64
}

// An Extent is what one axis is resized to.
type Extent struct {
	Axis int
	Size frontend.Dim
	// Scale is a float scalar, or the zero Value for Size over the axis's present size.
	Scale frontend.Value
	// Start and End are float scalars for Crop, as fractions of the axis.
	Start, End frontend.Value
}

const maxScale = 1 << 24

// ScaledSize returns size times a float scalar, rounded down.
func ScaledSize(size frontend.Dim, scale frontend.Value) frontend.Dim {
	scaled := frontend.Full(scale.DType(), size).Mul(scale).Floor().Cast(tensor.Int64)
	factor, static := staticFloat(scale)
	if !static {
		return scaled.Dims()[0]
	}
	if !(factor >= 0 && factor <= maxScale) {
		frontend.Failf("the scale %v must be between 0 and %d", factor, maxScale)
	}
	if factor == math.Floor(factor) {
		return size.Mul(int(factor))
	}
	return scaled.Dims()[0]
}

func staticFloat(x value) (float64, bool) {
	t, ok := x.Static()
	if !ok || t.Len() != 1 {
		return 0, false
	}
	t, _ = t.Convert(tensor.Float64)
	data, _ := tensor.Data[float64](t)
	return data[0], true
}

// Resize resamples x along each extent's axis in turn.
func Resize(x frontend.Value, r Resampling, extents ...Extent) frontend.Value {
	y, bytewise := x, r.PyTorch && x.DType().IsInteger()
	// Along the last axis of planes each element has taps of its own, so that axis is best done while the rest is small.
	if bytewise || len(extents) > 1 && r.Filter != Nearest && extents[len(extents)-1].enlarges(x) {
		extents = slices.Clone(extents)
		slices.Reverse(extents)
	}
	for _, e := range extents {
		e.Axis = Position(e.Axis, x.Rank())
		if r.Mapping == HalfPixelByCorners {
			gaps := func(size dim) value { return frontend.Full(tensor.Float64, size.Sub(1)) }
			e.Scale = frontend.Where(gaps(e.Size).Greater(0), gaps(e.Size).Div(gaps(y.Size(e.Axis))), math.Inf(1))
		}
		switch factor, whole := e.wholeFactor(y.Size(e.Axis)); {
		case whole && factor == 1 && r.keepsPositions():
		case whole && r.repeats():
			shape := y.Unsqueeze(e.Axis + 1).Shape()
			shape[e.Axis+1] = frontend.DimOf(factor)
			y = y.Unsqueeze(e.Axis+1).Expand(shape).Flatten(e.Axis, e.Axis+1)
		default:
			y = r.resample(y, e)
		}
		if bytewise {
			y = saturated(y, x.DType())
		}
	}
	return saturated(y, x.DType())
}

// saturated rounds to a type. A cubic filter overshoots beside an edge, which must not wrap around.
func saturated(x value, dtype tensor.DType) value {
	if !dtype.IsInteger() || x.DType() == dtype {
		return x.Cast(dtype)
	}
	if dtype.Size() < 4 {
		x = x.Clamp(frontend.Const(ir.Identity(ir.Max, dtype)).Cast(x.DType()), frontend.Const(ir.Identity(ir.Min, dtype)).Cast(x.DType()))
	}
	return x.Round().Cast(dtype)
}

// enlarges reports whether the axis grows. Where that depends on the call it is presumed to, so that no range changes the order of sums.
func (e Extent) enlarges(x value) bool {
	if !e.Scale.IsZero() {
		scale, static := staticFloat(e.Scale)
		return !static || scale > 1
	}
	before, fixed := x.Size(e.Axis).Static()
	after, alsoFixed := e.Size.Static()
	return !fixed || !alsoFixed || after > before
}

// wholeFactor returns the scale if it is one whole number in every call.
func (e Extent) wholeFactor(size dim) (int, bool) {
	if size == frontend.DimOf(0) {
		return 1, e.Size == size
	}
	factor, ok := e.Size.Div(size).Static()
	if !e.Scale.IsZero() {
		scale, _ := staticFloat(e.Scale)
		ok = ok && scale == float64(factor)
	}
	return factor, ok && size.Mul(factor) == e.Size
}

func (r Resampling) keepsPositions() bool {
	return r.Mapping != Crop && r.Mapping != HalfPixelUnshifted
}

// repeats reports whether enlarging by a whole factor only repeats each element.
func (r Resampling) repeats() bool {
	switch r.Mapping {
	case Asymmetric, HalfPixelUnshifted:
		return r.Filter == Nearest && r.Rounding == RoundDown
	case HalfPixel, HalfPixelSymmetric, HalfPixelOrFirst:
		return r.Filter == Nearest && r.Rounding >= RoundHalfDown
	}
	return false
}

func (r Resampling) resample(x value, e Extent) value {
	size, source := x.Size(e.Axis), r.sources(x, e)
	var y value
	switch {
	case r.Filter == Nearest:
		y = x.Take(e.Axis, tap{position: r.Rounding.round(source)}.index(size))
	case r.Antialias:
		y = r.antialiased(x.Cast(source.DType()), e, source)
	default:
		y = r.interpolated(x.Cast(source.DType()), e.Axis, source)
	}
	if r.Mapping != Crop {
		return y
	}
	return frontend.Where(Along(within(source, 0, size.Sub(1)), e.Axis, y), y, frontend.Full(tensor.Float64, r.Outside).Cast(y.DType()))
}

// sources returns where each position of the result lies in x. It multiplies before it divides, so
// that a position which is exactly on or between elements comes out so.
func (r Resampling) sources(x value, e Extent) value {
	dtype := workingType(x)
	i, before, after := count(e.Size).Cast(dtype), frontend.Full(dtype, x.Size(e.Axis)), frontend.Full(dtype, e.Size)
	exact, unscale := after, func(i value) value { return i.Mul(before).Div(after) }
	if !e.Scale.IsZero() {
		scale := e.Scale.Cast(dtype)
		exact, unscale = before.Mul(scale), func(i value) value { return i.Div(scale) }
	}
	if r.PyTorch {
		step := before.Div(after)
		if !e.Scale.IsZero() {
			step = e.Scale.Reciprocal().Cast(dtype)
		}
		unscale = func(i value) value { return i.Mul(step) }
	}
	centred := unscale(i.Add(0.5)).Sub(0.5)
	switch r.Mapping {
	case AlignCorners:
		return frontend.Where(exact.Greater(1), i.Mul(before.Sub(1)).Div(exact.Sub(1)), 0)
	case Asymmetric:
		return unscale(i)
	case HalfPixelUnshifted:
		return unscale(i.Add(0.5))
	case HalfPixelSymmetric:
		return centred.Add(before.Mul(0.5).Mul(after.Div(exact).Neg().Add(1)))
	case HalfPixelOrFirst:
		return frontend.Where(after.Greater(1), centred, 0)
	case Crop:
		start, span := e.Start.Cast(dtype), e.End.Sub(e.Start).Cast(dtype).Mul(before.Sub(1))
		return frontend.Where(exact.Greater(1), i.Mul(span).Div(exact.Sub(1)), span.Mul(0.5)).Add(start.Mul(before.Sub(1)))
	}
	return centred
}

func (r Rounding) round(x value) value {
	switch r {
	case RoundUp:
		return x.Ceil()
	case RoundHalfDown:
		return x.Sub(0.5).Ceil()
	case RoundHalfUp:
		return x.Add(0.5).Floor()
	}
	return x.Floor()
}

func (r Resampling) interpolated(x value, axis int, source value) value {
	var y, total value
	size := x.Size(axis)
	for _, t := range r.Filter.taps(source, r.Cubic) {
		term := x.Take(axis, t.index(size)).Mul(Along(t.weight, axis, x))
		if r.ExcludeOutside {
			term = frontend.Where(Along(t.inside(size), axis, x), term, 0)
			total = accumulate(total, frontend.Where(t.inside(size), t.weight, 0))
		}
		y = accumulate(y, term)
	}
	if r.ExcludeOutside {
		return y.Div(Along(total, axis, x))
	}
	return y
}

// antialiased puts the taps on an axis of their own, as their number depends on the sizes.
func (r Resampling) antialiased(x value, e Extent, source value) value {
	size, reach := x.Size(e.Axis), r.Filter.reach()
	scale := frontend.Full(x.DType(), e.Size).Div(size)
	if !e.Scale.IsZero() {
		scale = e.Scale.Cast(x.DType())
	}
	steps := e.Size
	if r.Mapping == HalfPixelByCorners {
		steps = steps.Sub(1)
	}
	side := size.Mul(reach).CeilDiv(steps.Max(1)).Max(reach).Add(1)
	t := tap{position: source.Floor().Unsqueeze(1).Add(frontend.Range(side.Mul(-1).Add(1), side.Add(1), 1).Cast(x.DType()))}
	t.weight = r.Filter.weight(t.position.Sub(source.Unsqueeze(1)).Abs().Mul(scale.Min(1)).Min(reach), r.Cubic)
	if r.ExcludeOutside {
		t.weight = frontend.Where(t.inside(size), t.weight, 0)
	}
	taken := x.Take(e.Axis, t.index(size))
	taken = frontend.Where(Along(t.weight.Equal(0), e.Axis, taken), 0, taken) // there is room for more taps than the filter has
	return taken.Mul(Along(t.weight.Div(t.weight.Sum(1).Unsqueeze(1)), e.Axis, taken)).Sum(e.Axis + 1)
}
