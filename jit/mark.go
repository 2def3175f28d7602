package jit

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/builder/capture"
	"github.com/trident-compiler/trident/internal/program"
	"github.com/trident-compiler/trident/tensor"
)

type span struct{ min, max int }

// marks holds each tensor weakly, so that marking it does not keep it alive.
var marks = struct {
	sync.Mutex
	byTensor map[weak.Pointer[tensor.Tensor]]map[int]span
}{byTensor: map[weak.Pointer[tensor.Tensor]]map[int]span{}}

// strays lists the live tensors that were outside a mark given to them. It is nearly always empty,
// and is read without a lock, so a call that finds an engine need not look its marks up.
var strays atomic.Pointer[[]weak.Pointer[tensor.Tensor]]

func listStrays() []weak.Pointer[tensor.Tensor] {
	if list := strays.Load(); list != nil {
		return *list
	}
	return nil
}

func anyStray(inputs []*tensor.Tensor) bool {
	return slices.ContainsFunc(listStrays(), func(stray weak.Pointer[tensor.Tensor]) bool { return slices.Contains(inputs, stray.Value()) })
}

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
		runtime.AddCleanup(t, forget, key)
	}
	axis = (axis + t.Rank()) % t.Rank()
	marks.byTensor[key][axis] = span{least, most}
	if size := t.Size(axis); (size < least || size > most) && !slices.Contains(listStrays(), key) {
		strays.Store(new(append(slices.Clip(listStrays()), key)))
	}
	return nil
}

func forget(key weak.Pointer[tensor.Tensor]) {
	marks.Lock()
	defer marks.Unlock()
	delete(marks.byTensor, key)
	if i := slices.Index(listStrays(), key); i >= 0 {
		strays.Store(new(slices.Delete(slices.Clone(listStrays()), i, i+1)))
	}
}

func marksOf(t *tensor.Tensor) map[int]span {
	marks.Lock()
	defer marks.Unlock()
	return maps.Clone(marks.byTensor[weak.Make(t)])
}

// checkMarks reports an input that is outside its own mark.
func checkMarks(names []string, inputs []*tensor.Tensor) error {
	for i, t := range inputs {
		marked := marksOf(t)
		for _, axis := range slices.Sorted(maps.Keys(marked)) {
			if size, mark := t.Size(axis), marked[axis]; size < mark.min || size > mark.max {
				return &diag.ShapeError{Kind: diag.OutOfRange, Input: names[i], Axis: axis, Min: mark.min, Max: mark.max,
					Problem: fmt.Sprintf("input %q axis %d is %d, but it is marked %s", names[i], axis, size, program.Range(mark.min, mark.max)),
					Fix:     "keep to that, or mark it " + program.Range(min(size, mark.min), max(size, mark.max))}
			}
		}
	}
	return nil
}

// spell writes the marks that keep to the limits, and the shapes of the inputs that do not.
func spell(names []string, inputs []*tensor.Tensor, limits []diag.Limit) (lines []string) {
	for _, l := range limits {
		if _, marked := marksOf(inputs[slices.Index(names, l.Input)])[l.Axis]; marked {
			lines = append(lines, fmt.Sprintf("jit.MarkDynamic(%s, %d, %d, %d)", l.Input, l.Axis, l.Min, l.Max))
		}
	}
	for i, t := range inputs {
		if fitted := capture.Clamp(names[i], t.Shape(), limits); !slices.Equal(fitted, t.Shape()) {
			lines = append(lines, fmt.Sprintf("with a tensor of a shape such as %v for %q", fitted, names[i]))
		}
	}
	return lines
}
