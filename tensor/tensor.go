// Package tensor holds the dense, row-major arrays that go into and come out of a model, on the
// host or on a GPU.
package tensor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

// maxBytes keeps sizes far from overflow. No machine holds such a tensor.
const maxBytes = 1 << 42

// A Tensor is a dense row-major array. Its type and shape never change.
type Tensor struct {
	dtype  DType
	shape  []int
	count  int
	host   []byte
	device DeviceMemory
}

func newTensor(dtype DType, shape []int) (*Tensor, error) {
	if !dtype.valid() {
		return nil, fmt.Errorf("%v is not an element type", dtype)
	}
	count, extent := 1, dtype.Size()
	for _, n := range shape {
		if n < 0 {
			return nil, fmt.Errorf("shape %v has a negative size", shape)
		}
		if n > maxBytes/extent {
			return nil, fmt.Errorf("a %v tensor of shape %v is too large", dtype, shape)
		}
		count, extent = count*n, extent*max(n, 1)
	}
	return &Tensor{dtype: dtype, shape: slices.Clone(shape), count: count}, nil
}

// New returns a host tensor of zeros, or a *diag.MemoryError for one that the machine cannot hold.
func New(dtype DType, shape ...int) (*Tensor, error) {
	bytes := float64(dtype.Size())
	for _, n := range shape {
		bytes = min(bytes*float64(max(n, 0)), 1<<62)
	}
	if err := hostmemory.Check(int64(bytes)); err != nil {
		return nil, err
	}
	t, err := newTensor(dtype, shape)
	if err != nil {
		return nil, err
	}
	size := t.count * dtype.Size()
	t.host = bytesOf(make([]uint64, (size+7)/8))[:size]
	return t, nil
}

// Of returns a host tensor that shares data's memory. With no shape it is a scalar.
func Of[T Element](data []T, shape ...int) (*Tensor, error) {
	return FromBytes(dtypeOf[T](), bytesOf(data), shape...)
}

// FromBytes returns a host tensor that shares data, which holds little-endian elements.
func FromBytes(dtype DType, data []byte, shape ...int) (*Tensor, error) {
	t, err := newTensor(dtype, shape)
	if err != nil {
		return nil, err
	}
	if size := dtype.Size(); len(data) != t.count*size {
		return nil, fmt.Errorf("%v needs %d elements (%d bytes), but the data has %d (%d bytes)",
			t, t.count, t.count*size, len(data)/size, len(data))
	}
	t.host = data
	return t, nil
}

// Random returns a host tensor that depends only on its arguments. Floats are standard normal;
// other elements are 0 or 1, so that they serve as indices and masks.
func Random(seed uint64, dtype DType, shape ...int) (*Tensor, error) {
	t, err := New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	source := rand.New(rand.NewPCG(seed, 0))
	for i := range t.count {
		if dtype.IsFloat() {
			t.setFloat(i, source.NormFloat64())
		} else {
			t.setInt(i, source.Int64N(2))
		}
	}
	return t, nil
}

// Data returns the elements of a host tensor, sharing its memory. T must be the tensor's own type.
func Data[T Element](t *Tensor) ([]T, error) {
	if err := t.checkHost(); err != nil {
		return nil, err
	}
	if want := dtypeOf[T](); t.dtype != want {
		return nil, fmt.Errorf("the tensor holds %v, not %v", t.dtype, want)
	}
	return view[T](t), nil
}

var errNoTensor = errors.New("the tensor is nil or was not made by this package")

func (t *Tensor) checkHost() error {
	switch {
	case t.DType() == 0:
		return errNoTensor
	case t.device != nil:
		return errors.New("the tensor is on a GPU: call Host first")
	}
	return nil
}

func view[T any](t *Tensor) []T {
	if t.count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.host))), t.count)
}

func bytesOf[T any](data []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*int(unsafe.Sizeof(*new(T))))
}

// orZero makes the methods of a nil Tensor those of the zero one, which has no type and no elements.
func (t *Tensor) orZero() *Tensor {
	if t == nil {
		return &Tensor{}
	}
	return t
}

// DType returns the type of the elements.
func (t *Tensor) DType() DType { return t.orZero().dtype }

// Shape returns a copy of the sizes of the axes.
func (t *Tensor) Shape() []int { return append([]int{}, t.orZero().shape...) }

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.orZero().shape) }

// Size returns the size of an axis, or -1 if there is no such axis.
func (t *Tensor) Size(axis int) int {
	if axis < 0 || axis >= len(t.orZero().shape) {
		return -1
	}
	return t.shape[axis]
}

// Len returns the number of elements.
func (t *Tensor) Len() int { return t.orZero().count }

// Bytes returns the memory of a host tensor, not a copy. It is nil for a tensor on a GPU.
func (t *Tensor) Bytes() []byte { return t.orZero().host }

// Reshape returns a tensor of another shape that shares t's memory.
func (t *Tensor) Reshape(shape ...int) (*Tensor, error) {
	r, err := newTensor(t.orZero().dtype, shape)
	if err != nil {
		return nil, err
	}
	if r.count != t.count {
		return nil, fmt.Errorf("cannot reshape %v to %v", t, shape)
	}
	r.host, r.device = t.host, t.device
	return r, nil
}

// Clone returns a copy of t on the host, wherever t is.
func (t *Tensor) Clone() (*Tensor, error) {
	if t.DType() == 0 {
		return nil, errNoTensor
	}
	c, err := New(t.dtype, t.shape...)
	if err != nil {
		return nil, err
	}
	if t.device == nil {
		copy(c.host, t.host)
	} else if err := t.device.CopyTo(c.host); err != nil {
		return nil, err
	}
	return c, nil
}

// String returns the type and shape, such as "float32[4 196 768]".
func (t *Tensor) String() string {
	if t == nil {
		return "nil"
	}
	return fmt.Sprintf("%v%v", t.dtype, t.shape)
}
