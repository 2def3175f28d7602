package main

import (
	"errors"
	"runtime"
	"runtime/cgo"
	"unsafe"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/tensor"
)

// host stands for the CPU where a GPU's ordinal is asked for.
const host = -1

// An array describes a dense tensor whose memory is the other language's.
type array struct {
	DType   tensor.DType
	Shape   []int
	GPU     int
	Address uint64
	Handle  cgo.Handle `json:",omitempty"` // of a result that Go made, and keeps until this is released
}

// hostBytes returns memory that Python owns, and that Go's collector therefore ignores.
func hostBytes(address uint64, count int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), count)
}

// at returns the array as a tensor over the memory at an address.
func (a *array) at(address uint64) (*tensor.Tensor, error) {
	bytes := a.DType.Size()
	for _, size := range a.Shape {
		bytes *= size
	}
	switch {
	case bytes == 0: // PyTorch gives it no address
		return tensor.New(a.DType, a.Shape...)
	case address == 0:
		return nil, errors.New("a tensor has no memory, as a fake one or one whose storage was freed\n  fix: pass a tensor with values")
	case a.GPU == host:
		return tensor.FromBytes(a.DType, hostBytes(address, bytes), a.Shape...)
	}
	return cuda.GPU(a.GPU).Wrap(address, a.DType, a.Shape...)
}

// nowhere is the memory of a tensor that is only a type and a shape.
type nowhere struct{}

func (nowhere) Address() uint64     { return 0 }
func (nowhere) CopyTo([]byte) error { return errors.New("its values are not known before the call") }
func (nowhere) Close() error        { return nil }

// outlines returns tensors without elements, but for arrays that have an address.
func outlines(arrays []array) (tensors []*tensor.Tensor, err error) {
	tensors = make([]*tensor.Tensor, len(arrays))
	for i, a := range arrays {
		if a.Address != 0 {
			tensors[i], err = a.at(a.Address)
		} else {
			tensors[i], err = tensor.FromDevice(a.DType, nowhere{}, a.Shape...)
		}
		if err != nil {
			return nil, err
		}
	}
	return tensors, nil
}

// A loan is a tensor of Go's that Python is reading.
type loan struct {
	*tensor.Tensor
	pinner runtime.Pinner
}

func (l *loan) Close() error {
	l.pinner.Unpin()
	return l.Tensor.Close()
}

// lend describes a tensor that is on the host, or else on the given GPU.
func lend(t *tensor.Tensor, gpu int) array {
	l := &loan{Tensor: t}
	a := array{DType: t.DType(), Shape: t.Shape(), GPU: host, Handle: cgo.NewHandle(l)}
	if t.Device() != nil {
		a.GPU, a.Address = gpu, t.Device().Address()
	} else if t.Len() > 0 {
		start := unsafe.SliceData(t.Bytes())
		l.pinner.Pin(start)
		a.Address = uint64(uintptr(unsafe.Pointer(start)))
	}
	return a
}
