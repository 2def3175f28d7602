package jit

import (
	"fmt"
	"maps"
	"runtime"
	"sync"
	"weak"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/tensor"
)

type span struct{ min, max int }

// marks holds each tensor weakly, so that marking it does not keep it alive.
var marks = struct {
	sync.Mutex
	byTensor map[weak.Pointer[tensor.Tensor]]map[int]span
}{byTensor: map[weak.Pointer[tensor.Tensor]]map[int]span{}}

// MarkDynamic says that an axis of t takes the sizes from least to most, both included. The compile
// that a call with t causes serves all of them; later tensors need no mark. A negative axis counts
// from the end. A call with t is an error if t itself is outside the range.
func MarkDynamic(t *tensor.Tensor, axis, least, most int) error {
	if t == nil || axis < -t.Rank() || axis >= t.Rank() || least < 0 || least > most {
		return &diag.ShapeError{Kind: diag.BadRequest, Axis: axis, Fix: "give an axis that the tensor has, and 0 <= min <= max",
			Problem: fmt.Sprintf("cannot mark axis %d of %v with min %d and max %d", axis, t, least, most)}
	}
	key := weak.Make(t)
	marks.Lock()
	defer marks.Unlock()
	if marks.byTensor[key] == nil {
		marks.byTensor[key] = map[int]span{}
		runtime.AddCleanup(t, func(key weak.Pointer[tensor.Tensor]) {
			marks.Lock()
			defer marks.Unlock()
			delete(marks.byTensor, key)
		}, key)
	}
	marks.byTensor[key][(axis+t.Rank())%t.Rank()] = span{least, most}
	return nil
}

func marksOf(t *tensor.Tensor) map[int]span {
	marks.Lock()
	defer marks.Unlock()
	return maps.Clone(marks.byTensor[weak.Make(t)])
}
