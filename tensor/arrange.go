package tensor

import (
	"errors"
	"fmt"
	"slices"
)

// Slice returns a copy of a host tensor's positions from start up to end along an axis.
func (t *Tensor) Slice(axis, start, end int) (*Tensor, error) {
	if err := t.checkAxis(axis); err != nil {
		return nil, err
	}
	if start < 0 || start > end || end > t.shape[axis] {
		return nil, fmt.Errorf("%d up to %d is not a part of axis %d of %v", start, end, axis, t)
	}
	part, err := t.resized(axis, end-start)
	if err == nil {
		copyAlong(axis, part, 0, t, start, end-start)
	}
	return part, err
}

// Pad returns a copy of a host tensor with elements of a value before and after it along an axis.
func (t *Tensor) Pad(axis, before, after int, value float64) (*Tensor, error) {
	if err := t.checkAxis(axis); err != nil {
		return nil, err
	}
	if min(before, after) < 0 || max(before, after) > maxBytes {
		return nil, fmt.Errorf("cannot pad %v by %d and %d", t, before, after)
	}
	padded, err := t.resized(axis, before+t.shape[axis]+after)
	if err != nil {
		return nil, err
	}
	for i := range padded.count {
		padded.setFloat(i, value)
	}
	copyAlong(axis, padded, before, t, 0, t.shape[axis])
	return padded, nil
}

// Concat joins host tensors along an axis. They must have one type, and the same sizes along the others.
func Concat(axis int, parts ...*Tensor) (*Tensor, error) {
	if len(parts) == 0 {
		return nil, errors.New("there are no tensors to join")
	}
	first, total := parts[0], 0
	for i, t := range parts {
		if err := t.checkAxis(axis); err != nil {
			return nil, err
		}
		if t.dtype != first.dtype || !slices.Equal(t.shape[:axis], first.shape[:axis]) || !slices.Equal(t.shape[axis+1:], first.shape[axis+1:]) {
			return nil, fmt.Errorf("part %d is %v, which cannot be joined to %v along axis %d\n  fix: Pad or Convert it first", i, t, first, axis)
		}
		total += t.shape[axis]
	}
	joined, err := first.resized(axis, total)
	if err != nil {
		return nil, err
	}
	at := 0
	for _, t := range parts {
		copyAlong(axis, joined, at, t, 0, t.shape[axis])
		at += t.shape[axis]
	}
	return joined, nil
}

func (t *Tensor) checkAxis(axis int) error {
	err := t.checkHost()
	if err == nil && t.Size(axis) < 0 {
		return fmt.Errorf("%v has no axis %d", t, axis)
	}
	return err
}

func (t *Tensor) resized(axis, size int) (*Tensor, error) {
	shape := t.Shape()
	shape[axis] = size
	return New(t.dtype, shape...)
}

func copyAlong(axis int, to *Tensor, toStart int, from *Tensor, fromStart, count int) {
	step := to.dtype.Size()
	for _, size := range to.shape[axis+1:] {
		step *= size
	}
	for i, j := toStart*step, fromStart*step; i < len(to.host) && j < len(from.host); i, j = i+to.shape[axis]*step, j+from.shape[axis]*step {
		copy(to.host[i:i+count*step], from.host[j:])
	}
}
