package cuda

import (
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/tensor"
)

// A GPU is a CUDA device, by its ordinal. Its methods make tensors that stay on it. Their memory is
// released by [tensor.Tensor.Close], or else by the garbage collector.
type GPU int

// New returns a tensor of zeros on the GPU.
func (g GPU) New(dtype tensor.DType, shape ...int) (*tensor.Tensor, error) {
	return g.fill(dtype, shape, func(m *mover, t *tensor.Tensor) error { return m.active.Fill(t.Device().Address(), 0, byteSize(t)) })
}

// Upload copies a host tensor to the GPU. [tensor.Tensor.Host] copies one back.
func (g GPU) Upload(host *tensor.Tensor) (*tensor.Tensor, error) {
	if host == nil || host.Device() != nil {
		return nil, errors.New("the tensor to upload is nil, or is on a GPU already")
	}
	return g.fill(host.DType(), host.Shape(), func(m *mover, t *tensor.Tensor) error { return m.toDevice(t.Device().Address(), host.Bytes()) })
}

// Wrap returns a tensor over device memory that the caller owns, such as another library's buffer.
// The memory must be large enough and outlive the tensor. Engines use it in place if it starts at a
// multiple of 16 bytes, and otherwise copy it. Calls and [tensor.Tensor.Host] come after the work
// that is in the default stream.
func (g GPU) Wrap(address uint64, dtype tensor.DType, shape ...int) (*tensor.Tensor, error) {
	gpu, err := open(int(g))
	if err != nil {
		return nil, err
	}
	if address == 0 {
		return nil, errors.New("the device address is 0")
	}
	m := &memory{gpu: gpu}
	m.address.Store(address)
	return tensor.FromDevice(dtype, m, shape...)
}

// Memory returns the GPU's free and total bytes.
func (g GPU) Memory() (free, total int64, err error) {
	gpu, err := open(int(g))
	if err == nil {
		err = gpu.Do(func() (err error) {
			free, total, err = gpu.Memory()
			return err
		})
	}
	return free, total, err
}

func (g GPU) fill(dtype tensor.DType, shape []int, write func(*mover, *tensor.Tensor) error) (t *tensor.Tensor, err error) {
	gpu, err := open(int(g))
	if err != nil {
		return nil, err
	}
	err = withMover(gpu, func(m *mover) error {
		if t, err = newTensor(gpu, dtype, shape); err != nil {
			return err
		}
		return write(m, t)
	})
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// withMover does one transfer outside any engine, and waits for it.
func withMover(gpu *driver.GPU, transfer func(*mover) error) error {
	return gpu.Do(func() error {
		s, err := driver.NewStream()
		if err != nil {
			return err
		}
		m := &mover{active: s}
		err = errors.Join(transfer(m), m.drain())
		return errors.Join(err, s.Close(), driver.FreePinned(m.staging))
	})
}

// memory is the tensor.DeviceMemory of this package.
type memory struct {
	gpu     *driver.GPU
	address atomic.Uint64
	cleanup *runtime.Cleanup // nil if the caller owns the memory
}

func byteSize(t *tensor.Tensor) int64 { return int64(t.Len()) * int64(t.DType().Size()) }

// newTensor is called with the GPU current.
func newTensor(gpu *driver.GPU, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	m := &memory{gpu: gpu}
	t, err := tensor.FromDevice(dtype, m, shape...)
	if err != nil {
		return nil, err
	}
	address, err := gpu.Alloc(byteSize(t))
	if err != nil {
		// The collector feels no pressure from device memory, so dropped tensors may be holding it.
		runtime.GC()
		runtime.Gosched()
		if address, err = gpu.Alloc(byteSize(t)); err != nil {
			return nil, err
		}
	}
	m.address.Store(address)
	m.cleanup = new(runtime.AddCleanup(m, func(address uint64) { _ = free(gpu, address) }, address))
	return t, nil
}

func free(gpu *driver.GPU, address uint64) error {
	return gpu.Do(func() error { return driver.Free(address) })
}

var errTensorClosed = errors.New("the tensor has been closed")

func addressOf(t *tensor.Tensor) (uint64, error) {
	if address := t.Device().Address(); address != 0 {
		return address, nil
	}
	return 0, errTensorClosed
}

func (m *memory) Address() uint64 { return m.address.Load() }

func (m *memory) CopyTo(host []byte) error {
	defer runtime.KeepAlive(m)
	address := m.Address()
	if address == 0 {
		return errTensorClosed
	}
	return withMover(m.gpu, func(mover *mover) error {
		if err := driver.Default.Wait(); err != nil {
			return err
		}
		return mover.toHost(host, address)
	})
}

func (m *memory) Close() error {
	address := m.address.Swap(0)
	if address == 0 || m.cleanup == nil {
		return nil
	}
	m.cleanup.Stop()
	return free(m.gpu, address)
}
