// Package cuda is the back end for NVIDIA GPUs.
package cuda

import (
	"errors"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/target"
	"github.com/trident-compiler/trident/tensor"
)

// ErrUnavailable reports that there is no GPU that Trident can use.
var ErrUnavailable = errors.New("no usable CUDA GPU")

// New opens the target's GPU.
func New(target.Target) (backend.Device, error) { return nil, ErrUnavailable }

// A GPU is a CUDA device, by its ordinal.
type GPU int

// Upload copies a host tensor to the GPU.
func (GPU) Upload(*tensor.Tensor) (*tensor.Tensor, error) { return nil, ErrUnavailable }
