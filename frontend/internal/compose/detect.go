package compose

import (
	"math"

	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// NMS is greedy non-maximum suppression in each class of each image. boxes is [images, n, 4], a low
// corner and then a high one, and scores is [images, classes, n]. Only boxes whose scores exceed the
// scalar least take part, and a class keeps no more than the scalar most; either may be the zero Value.
// It returns each class's best boxes in order of score, as positions, and bools that say which of
// those are kept. Both are [images * classes, candidates].
func NMS(boxes, scores, least, most frontend.Value, overlap frontend.Operand) (order, kept frontend.Value) {
	images, classes := scores.Size(0), scores.Size(1)
	scores = scores.Flatten(0, 1)
	var eligible value
	if least.IsZero() {
		order, eligible = scores.ArgSort(1, true), frontend.Full(tensor.Bool, true, scores.Shape())
	} else { // usually few are left, and only those need sorting
		passes := scores.Greater(least)
		count := passes.Cast(tensor.Int32).Sum(1).MaxOf(0).Measure(0, scores.Size(1))
		scores, order = frontend.Where(passes, scores, math.Inf(-1)).TopK(1, count, true)
		eligible = scores.Greater(least)
	}
	candidates := order.Size(1)
	boxes = boxes.TakeAlong(1, order.Reshape(images, classes.Mul(candidates), 1).Expand(-1, -1, 4)).Reshape(order.Shape(), 4)
	if most.IsZero() {
		return order, frontend.Suppress(boxes, eligible, overlap)
	}
	return order, frontend.SuppressAtMost(boxes, eligible, overlap, most)
}
