// Package floats reads a tensor's elements as float64, for code that compares or sums values of any type.
package floats

import "github.com/trident-compiler/trident/tensor"

// Of returns the elements of a tensor on the host. They may share its memory.
func Of(t *tensor.Tensor) ([]float64, error) {
	wide, err := t.Convert(tensor.Float64)
	if err != nil {
		return nil, err
	}
	return tensor.Data[float64](wide)
}
