package gorgonia

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend"
	"github.com/trident-compiler/trident/tensor"
)

// sampleSizes avoid 1, which Gorgonia treats specially. They are primes, so that a size which is
// divided or rounded does not look like a straight line.
var sampleSizes = [...]int{5, 7, 11}

const sameGraphFix = "let the builder change only sizes, or import each batch size with Import"

// generalize rewrites the first sample to hold for any batch.
func generalize(samples [len(sampleSizes)]*module) (frontend.Module, error) {
	m := samples[0]
	for i, other := range samples {
		if len(other.steps) != len(m.steps) || other.inputs != m.inputs || !slices.Equal(other.outputs, m.outputs) {
			return nil, &diag.ModelError{Fix: sameGraphFix,
				Problem: fmt.Sprintf("the graph has other nodes for a batch of %d than for one of %d", sampleSizes[i], sampleSizes[0])}
		}
	}
	for i, s := range m.steps {
		if err := s.generalize(samples[1].steps[i], samples[2].steps[i]); err != nil {
			return nil, err
		}
	}
	if _, _, found := m.batchAxis(); !found {
		return nil, &diag.ModelError{Problem: "no input's shape grows with the batch", Fix: "use the builder's argument in an input's shape"}
	}
	return m, nil
}

func (s *step) generalize(second, third *step) error {
	if !s.resembles(second) || !s.resembles(third) {
		return s.errorf(sameGraphFix, "it is not the same op on the same operands for every batch")
	}
	if !fit(s.shape, second.shape, third.shape) {
		return s.errorf(sameGraphFix, "its shape is not a whole multiple of the batch plus a constant")
	}
	for _, name := range slices.Sorted(maps.Keys(s.numbers)) {
		if !fit(s.numbers[name], second.numbers[name], third.numbers[name]) {
			return s.errorf(sameGraphFix, "its parameter %s is not a whole multiple of the batch plus a constant", name)
		}
	}
	grows := s.kind == "" && slices.ContainsFunc(s.shape, func(s size) bool { return s.perBatch != 0 })
	for i := range s.data {
		if grows { // a constant such as a batch of zeros, which tracing expands again
			for _, sample := range []*step{s, second, third} {
				sample.data[i] = oneRow(sample.data[i], s.shape)
			}
		}
		if !sameElements(s.data[i], second.data[i]) || !sameElements(s.data[i], third.data[i]) {
			return s.errorf("make the weights once and bind them with WithValue; take sizes with SizeOf", "its value is not the same for every batch")
		}
	}
	return nil
}

func (s *step) resembles(other *step) bool {
	return s.kind == other.kind && s.dtype == other.dtype && s.epsilon == other.epsilon && slices.Equal(s.operands, other.operands) &&
		len(s.data) == len(other.data) && len(s.shape) == len(other.shape) &&
		maps.EqualFunc(s.numbers, other.numbers, func(a, b []size) bool { return len(a) == len(b) })
}

// fit replaces each of first by the line through it and second, and reports whether third is on it.
func fit(first, second, third []size) bool {
	for i := range first {
		slope := (second[i].offset - first[i].offset) / (sampleSizes[1] - sampleSizes[0])
		offset := first[i].offset - slope*sampleSizes[0]
		if second[i].offset != slope*sampleSizes[1]+offset || third[i].offset != slope*sampleSizes[2]+offset {
			return false
		}
		first[i] = size{slope, offset}
	}
	return true
}

// oneRow cuts the axes that follow the batch to size 1. It returns nil unless t only repeats along them.
func oneRow(t *tensor.Tensor, shape []size) *tensor.Tensor {
	sizes, data, inner := t.Shape(), t.Bytes(), t.DType().Size()
	if len(data) == 0 {
		return nil
	}
	for axis, s := range slices.Backward(shape) {
		if s.perBatch != 0 {
			var kept []byte
			for block := range slices.Chunk(data, sizes[axis]*inner) {
				if !bytes.Equal(block[inner:], block[:len(block)-inner]) {
					return nil
				}
				kept = append(kept, block[:inner]...)
			}
			data, sizes[axis] = kept, 1
		}
		inner *= sizes[axis]
	}
	row, _ := tensor.FromBytes(t.DType(), data, sizes...)
	return row
}

func sameElements(a, b *tensor.Tensor) bool {
	return a != nil && b != nil && bytes.Equal(a.Bytes(), b.Bytes())
}
