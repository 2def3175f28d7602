package compose

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// RoiPooling is the settings of [RoiAlign].
type RoiPooling struct {
	Height, Width int
	Scale         float64 // from the boxes' coordinates to the image's
	Samples       int     // along each side of a bin; 0 takes about one for each pixel
	Aligned       bool    // a pixel's centre is at 0.5, and a box may be smaller than a pixel
	Max           bool    // take the largest weighted tap, as ONNX's "max" does, not the mean
}

const mostSamples = 1 << 12 // along a side of a bin

// sampleClasses are the bounds by which boxes are sorted where each takes its own number of samples.
// Those of a class all have room for as many as its largest, so a large box costs the small ones nothing.
var sampleClasses = []int{0, 2, 4, 8, 16, mostSamples}

// RoiAlign pools boxes [n, 4], as x1, y1, x2, y2, from x [batch, channels, height, width] to
// [n, channels, Height, Width]. images holds each box's position in the batch.
func RoiAlign(x, boxes, images frontend.Value, p RoiPooling) frontend.Value {
	boxes = boxes.Cast(workingType(x)).Mul(p.Scale)
	pixels := x.Cast(boxes.DType()).Permute(0, 2, 3, 1)
	if p.Samples > 0 {
		return p.pool(pixels, boxes, images).Permute(0, 3, 1, 2).Cast(x.DType())
	}
	rows, columns := p.axes(boxes)
	samples := rows.samples.Max(columns.samples).Reshape(-1).Cast(tensor.Int64).Max(1) // of a box that is NaN too
	var members, results []value
	for i, most := range sampleClasses[1:] {
		class := within(samples, sampleClasses[i]+1, most).NonZero()[0]
		members, results = append(members, class), append(results, p.pool(pixels, boxes.Take(0, class), images.Take(0, class)))
	}
	y := frontend.Full(boxes.DType(), 0, boxes.Size(0), p.Height, p.Width, x.Size(1))
	return y.PutAt(frontend.MergeReplace, frontend.Cat(0, results...), frontend.Cat(0, members...)).Permute(0, 3, 1, 2).Cast(x.DType())
}

// pool returns [box, Height, Width, channel]. On the way, values are laid out as
// [box, bin row, row in the bin, bin column, column in the bin, channel].
func (p RoiPooling) pool(pixels, boxes, images value) value {
	rows, columns := p.axes(boxes)
	height, width := pixels.Size(1), pixels.Size(2)
	asRow := func(v value) value { return v.Unsqueeze(3, 4) }
	asColumn := func(v value) value { return v.Unsqueeze(1, 2) }
	rowTaps, rowUsed := p.sample(rows, height)
	columnTaps, columnUsed := p.sample(columns, width)
	if p.Samples <= 0 && !p.Max {
		rowTaps, columnTaps = footprint(rowTaps, rowUsed), footprint(columnTaps, columnUsed)
	}
	var y value
	for _, row := range rowTaps {
		for _, column := range columnTaps {
			term := pixels.TakeAt(images.Unsqueeze(1, 2, 3, 4), asRow(row.index(height)), asColumn(column.index(width)))
			weight := asRow(row.weight).Mul(asColumn(column.weight)).Unsqueeze(-1)
			// A sample outside the image reads the edge, whose NaN must not get through.
			if term = frontend.Where(weight.Equal(0), 0, term.Mul(weight)); p.Max && !y.IsZero() {
				y = y.Max(term)
			} else {
				y = accumulate(y, term)
			}
		}
	}
	if p.Max {
		return frontend.Where(asRow(rowUsed).And(asColumn(columnUsed)).Unsqueeze(-1), y, math.Inf(-1)).MaxOf(2, 4)
	}
	return y.Sum(2, 4).Div(rows.samples.Mul(columns.samples).Unsqueeze(-1))
}

// A roiAxis is how boxes are cut along one axis. Its values broadcast to [box, bin, sample].
type roiAxis struct {
	bins                int
	start, bin, samples value // of a box; the length of its bins; how many each takes
}

func (p RoiPooling) axes(boxes value) (rows, columns roiAxis) {
	along := func(axis, bins int) roiAxis {
		start := boxes.Index(1, axis).Unsqueeze(1, 2)
		length := boxes.Index(1, axis+2).Unsqueeze(1, 2).Sub(start)
		if p.Aligned {
			start = start.Sub(0.5)
		} else {
			length = length.Max(1)
		}
		a := roiAxis{bins, start, length.Div(bins), frontend.Full(length.DType(), p.Samples, 1, 1, 1)}
		if p.Samples <= 0 {
			a.samples = a.bin.Ceil().Clamp(1, mostSamples)
		}
		return a
	}
	return along(1, p.Height), along(0, p.Width)
}

// sample returns the two taps of each sample, and which samples are used: every box has room for as
// many as the largest takes.
func (p RoiPooling) sample(a roiAxis, size dim) (taps []tap, used value) {
	most, dtype := frontend.DimOf(p.Samples), a.bin.DType()
	if p.Samples <= 0 {
		most = a.samples.Cast(tensor.Int64).MaxOf(0).Measure(1, mostSamples)
	}
	sample := count(most).Cast(dtype)
	position := a.start.Add(count(a.bins).Cast(dtype).Unsqueeze(1).Mul(a.bin)).Add(sample.Add(0.5).Mul(a.bin).Div(a.samples))
	taps = Linear.taps(position.Clamp(0, size.Sub(1)), 0)
	counts := within(position, -1, size)
	if p.Samples <= 0 {
		counts = counts.And(a.bin.Greater(0)) // a box without area has no samples
	}
	for i := range taps {
		taps[i].weight = frontend.Where(counts, taps[i].weight, 0)
	}
	return taps, sample.Less(a.samples)
}

// footprint merges the taps of a bin's samples into one for each pixel. Samples are at most a pixel
// apart, so they touch only one pixel more than their number. The taps that are left over read the
// last pixel again, with no weight.
func footprint(taps []tap, used value) []tap {
	first := taps[0].position.Narrow(2, 0, 1)
	pixels := first.Add(count(taps[0].position.Size(2).Add(1)).Cast(first.DType()))
	var weights value // [box, bin, pixel, sample]
	for _, t := range taps {
		weight := frontend.Where(used, t.weight, 0).Unsqueeze(2)
		weights = accumulate(weights, frontend.Where(t.position.Unsqueeze(2).Equal(pixels.Unsqueeze(3)), weight, 0))
	}
	last := frontend.Where(used, taps[1].position, first).MaxOf(2).Unsqueeze(2)
	return []tap{{pixels.Min(last), weights.Sum(3)}}
}
