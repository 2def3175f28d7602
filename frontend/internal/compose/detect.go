package compose

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// NMS is greedy non-maximum suppression in each of several groups. boxes is [groups, n, 4], a low
// corner and then a high one, and scores is [groups, n]. Only the boxes that the bools eligible
// allow take part; the zero Value allows all. It returns each group's boxes in order of score, as
// positions, and bools that say which of those are kept.
func NMS(boxes, scores, eligible frontend.Value, overlap frontend.Operand) (order, kept frontend.Value) {
	order = scores.ArgSort(1, true)
	if eligible.IsZero() {
		eligible = frontend.Full(tensor.Bool, true, scores.Shape())
	} else {
		eligible = eligible.TakeAlong(1, order)
	}
	return order, frontend.Suppress(boxes.TakeAlong(1, order.Unsqueeze(2).Expand(-1, -1, 4)), eligible, overlap)
}

// RoiPooling is the settings of [RoiAlign].
type RoiPooling struct {
	Height, Width int
	Scale         float64 // from the boxes' coordinates to the image's
	Samples       int     // along each side of a bin; 0 takes about one for each pixel
	Aligned       bool    // a pixel's centre is at 0.5, and a box may be smaller than a pixel
	Max           bool    // take the largest weighted tap, as ONNX's "max" does, not the mean
}

// RoiAlign pools boxes [n, 4], as x1, y1, x2, y2, from x [batch, channels, height, width] to
// [n, channels, Height, Width]. images holds each box's position in the batch.
func RoiAlign(x, boxes, images frontend.Value, p RoiPooling) frontend.Value {
	boxes = boxes.Cast(workingType(x)).Mul(p.Scale)
	rows := p.sampleAxis(boxes.Index(1, 1), boxes.Index(1, 3), p.Height, x.Size(2))
	columns := p.sampleAxis(boxes.Index(1, 0), boxes.Index(1, 2), p.Width, x.Size(3))
	// Samples are laid out as [box, bin row, sample row, bin column, sample column, channel].
	asRow := func(v value) value { return v.Unsqueeze(3, 4) }
	asColumn := func(v value) value { return v.Unsqueeze(1, 2) }
	pixels := x.Cast(boxes.DType()).Permute(0, 2, 3, 1)
	var y value
	for _, row := range rows.taps {
		for _, column := range columns.taps {
			term := pixels.TakeAt(images.Unsqueeze(1, 2, 3, 4), asRow(row.index(x.Size(2))), asColumn(column.index(x.Size(3))))
			if term = term.Mul(asRow(row.weight).Mul(asColumn(column.weight)).Unsqueeze(-1)); p.Max && !y.IsZero() {
				y = y.Max(term)
			} else {
				y = accumulate(y, term)
			}
		}
	}
	used := asRow(rows.used).And(asColumn(columns.used)).Unsqueeze(-1)
	if p.Max {
		y = frontend.Where(used, y, math.Inf(-1)).MaxOf(2, 4)
	} else {
		y = frontend.Where(used, y, 0).Sum(2, 4).Div(rows.samples.Mul(columns.samples).Unsqueeze(-1))
	}
	return y.Permute(0, 3, 1, 2).Cast(x.DType())
}

// roiAxis is where boxes are sampled along one axis, as [box, bin, sample]. Every box has room for
// as many samples as the largest takes.
type roiAxis struct {
	taps    []tap
	used    value
	samples value // in each bin of a box
}

func (p RoiPooling) sampleAxis(start, end value, bins int, size dim) roiAxis {
	start, end = start.Unsqueeze(1, 2), end.Unsqueeze(1, 2)
	length := end.Sub(start)
	if p.Aligned {
		start = start.Sub(0.5)
	} else {
		length = length.Max(1)
	}
	bin := length.Div(bins)
	samples, most := frontend.Full(bin.DType(), p.Samples, 1, 1, 1), frontend.DimOf(p.Samples)
	if p.Samples <= 0 {
		const mostSamples = 1 << 12
		samples = bin.Ceil().Clamp(1, mostSamples)
		most = samples.Cast(tensor.Int64).MaxOf(0).Measure(1, mostSamples)
	}
	sample := count(most).Cast(bin.DType())
	position := start.Add(count(bins).Cast(bin.DType()).Unsqueeze(1).Mul(bin)).Add(sample.Add(0.5).Mul(bin).Div(samples))
	taps := Linear.taps(position.Clamp(0, size.Sub(1)), 0)
	for i := range taps {
		taps[i].weight = frontend.Where(within(position, -1, size), taps[i].weight, 0)
	}
	return roiAxis{taps, sample.Less(samples), samples}
}
