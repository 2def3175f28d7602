package pipeline

import (
	"context"
	"slices"

	"github.com/trident-compiler/trident/tensor"
)

// A runner is an engine or a session.
type runner interface {
	Run(ctx context.Context, inputs ...*tensor.Tensor) ([]*tensor.Tensor, error)
}

// integers are the elements and shape of an input.
type integers struct {
	data  []int64
	shape []int
}

func vector(data []int64) integers { return integers{data, []int{len(data)}} }

// runRows returns the rows of a call's first output, which must be a matrix.
func runRows(ctx context.Context, model runner, inputs ...integers) (_ [][]float32, err error) {
	tensors := make([]*tensor.Tensor, len(inputs))
	for i, in := range inputs {
		if tensors[i], err = tensor.Of(in.data, in.shape...); err != nil {
			return nil, err
		}
	}
	return firstAsRows(model.Run(ctx, tensors...))
}

func firstAsRows(outputs []*tensor.Tensor, err error) ([][]float32, error) {
	if err != nil {
		return nil, err
	}
	matrix, err := outputs[0].Convert(tensor.Float32) // from a target's 16-bit outputs
	if err != nil {
		return nil, err
	}
	data, err := tensor.Data[float32](matrix)
	return slices.Collect(slices.Chunk(data, max(matrix.Size(1), 1))), err
}
