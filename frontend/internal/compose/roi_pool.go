package compose

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// RoiPool takes the largest pixel in each bin of boxes [n, 5], as image, x1, y1, x2, y2, from
// x [batch, channels, height, width] to [n, channels, height, width]. An empty bin gives 0.
func RoiPool(x, boxes frontend.Value, height, width int, scale float64) frontend.Value {
	boxes = boxes.Cast(workingType(x))
	corners := boxes.Narrow(1, 1, 4).Mul(scale)
	corners = corners.Abs().Add(0.5).Floor().Mul(corners.Sign()) // a half rounds away from 0
	// binAxis returns the pixels of each bin along one axis, as [box, bin, pixel], and which are its own.
	binAxis := func(start, end value, bins int, size dim) (pixels, own value) {
		start, end = start.Unsqueeze(1, 2), end.Unsqueeze(1, 2)
		length, bin := end.Sub(start).Add(1).Max(1).Div(bins), count(bins).Cast(start.DType()).Unsqueeze(1)
		edge := func(offset value) value { return offset.Add(start).Clamp(0, size).Cast(tensor.Int64) }
		first, last := edge(bin.Mul(length).Floor()), edge(bin.Add(1).Mul(length).Ceil())
		pixels = first.Add(count(last.Sub(first).MaxOf(0, 1).Measure(1, size.Max(1))))
		return pixels.Min(size.Sub(1)), pixels.Less(last)
	}
	rows, ownRows := binAxis(corners.Index(1, 1), corners.Index(1, 3), height, x.Size(2))
	columns, ownColumns := binAxis(corners.Index(1, 0), corners.Index(1, 2), width, x.Size(3))
	y := x.Permute(0, 2, 3, 1).TakeAt(boxes.Index(1, 0).Cast(tensor.Int64).Unsqueeze(1, 2, 3, 4), rows.Unsqueeze(3, 4), columns.Unsqueeze(1, 2))
	own := ownRows.Unsqueeze(3, 4).And(ownColumns.Unsqueeze(1, 2)).Unsqueeze(-1)
	return frontend.Where(own.MaxOf(2, 4), frontend.Where(own, y, math.Inf(-1)).MaxOf(2, 4), 0).Permute(0, 3, 1, 2)
}
