package tensor

import "errors"

// DeviceMemory is the memory of a tensor on a GPU. Package backend/cuda makes it.
type DeviceMemory interface {
	// Address returns the device pointer, or 0 after Close.
	Address() uint64
	// CopyTo fills host from the start of the memory.
	CopyTo(host []byte) error
	// Close releases the memory if the tensor owns it.
	Close() error
}

// FromDevice returns a tensor whose elements are in memory, which must be large enough.
func FromDevice(dtype DType, memory DeviceMemory, shape ...int) (*Tensor, error) {
	if memory == nil {
		return nil, errors.New("the device memory is nil")
	}
	t, err := newTensor(dtype, shape)
	if err != nil {
		return nil, err
	}
	t.device = memory
	return t, nil
}

// Device returns the tensor's memory on the GPU, or nil for a host tensor.
func (t *Tensor) Device() DeviceMemory { return t.orZero().device }

// Host returns t if it is on the host, and otherwise a copy there.
func (t *Tensor) Host() (*Tensor, error) {
	if t.checkHost() == nil {
		return t, nil
	}
	return t.Clone()
}

// Close releases a tensor's GPU memory without waiting for the garbage collector.
// It does nothing to a host tensor.
func (t *Tensor) Close() error {
	if t == nil || t.device == nil {
		return nil
	}
	return t.device.Close()
}
