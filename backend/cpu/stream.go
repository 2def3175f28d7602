package cpu

import (
	"errors"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/step"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/tensor"
)

// A stream does its work inside Launch, so nothing is ever pending.
type stream struct {
	device  *device
	machine step.Machine
	latest  map[*executable]*binding // whose steps the next may keep
}

func (s *stream) Begin(external uintptr) error {
	if external > backend.DefaultStream {
		return errors.New("a CUDA stream was given, but the engine runs on the CPU")
	}
	s.machine.Fault = nil
	return nil
}

func (s *stream) End() {}

// largeBlock is the size from which memory is mapped: outgrown arenas on Go's heap would pile up
// to the size of the weights before the collector came round.
const largeBlock = 1 << 20

func (s *stream) Alloc(bytes int64) (backend.Memory, error) {
	if err := hostmemory.Check(bytes); err != nil {
		return backend.Memory{}, err
	}
	if bytes >= largeBlock {
		if data := hostmemory.Map(int(bytes)); data != nil {
			return backend.Memory{Host: data}, nil
		}
	}
	return backend.Memory{Host: kernel.Aligned(int(bytes), backend.Alignment)}, nil
}

func (s *stream) Free(m backend.Memory) { hostmemory.Unmap(m.Host) }

func (s *stream) Share(t *tensor.Tensor) (backend.Memory, bool) {
	return backend.Memory{Host: t.Bytes()}, t.Device() == nil
}

func (s *stream) NewTensor(dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	return tensor.New(dtype, shape...)
}

func (s *stream) Upload(dst backend.Memory, src *tensor.Tensor) error {
	host, err := src.Host()
	if err != nil {
		return err
	}
	copy(dst.Host, host.Bytes())
	return nil
}

func (s *stream) Download(dst *tensor.Tensor, src backend.Memory) error {
	if dst.Device() != nil {
		return errors.New("an output tensor is on a GPU, but the engine runs on the CPU")
	}
	copy(dst.Bytes(), src.Host)
	return nil
}

func (s *stream) Copy(dst, src backend.Memory, bytes int64) error {
	copy(dst.Host[:bytes], src.Host[:bytes])
	return nil
}

func (s *stream) Wait() error {
	fault := s.machine.Fault
	if fault == nil {
		return nil
	}
	s.machine.Fault = nil
	return fault
}

func (s *stream) Close() error { return nil }
