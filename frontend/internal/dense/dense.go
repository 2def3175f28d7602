// Package dense converts between Trident's tensors and those of gorgonia.org/tensor. It is apart
// from the Gorgonia importer so that onnx-go's users do not link Gorgonia's graph package.
package dense

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/tensor"
)

var types = map[tensor.DType]gt.Dtype{
	tensor.Float32: gt.Float32, tensor.Float64: gt.Float64, tensor.Bool: gt.Bool,
	tensor.Int8: gt.Int8, tensor.Int16: gt.Int16, tensor.Int32: gt.Int32, tensor.Int64: gt.Int64,
	tensor.Uint8: gt.Uint8, tensor.Uint16: gt.Uint16, tensor.Uint32: gt.Uint32, tensor.Uint64: gt.Uint64,
}

// DType returns the type with the same elements. Go's int and uint are the types of their width.
func DType(theirs gt.Dtype) (tensor.DType, error) {
	wide := unsafe.Sizeof(0) == 8
	switch {
	case theirs == gt.Int && wide:
		return tensor.Int64, nil
	case theirs == gt.Uint && wide:
		return tensor.Uint64, nil
	}
	for ours, candidate := range types {
		if candidate == theirs {
			return ours, nil
		}
	}
	return 0, fmt.Errorf("the element type %v is not supported", theirs)
}

// Contain turns a panic into an error. Gorgonia's packages report most mistakes by panicking.
func Contain(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("gorgonia: %v", r)
	}
}

// From returns t's elements, sharing its memory if they lie there in row-major order.
func From(t gt.Tensor) (_ *tensor.Tensor, err error) {
	defer Contain(&err)
	d, ok := t.(*gt.Dense)
	switch {
	case !ok || d == nil:
		return nil, fmt.Errorf("the tensor is nil or is not dense: it is a %T", t)
	case d.IsMasked() || !d.IsNativelyAccessible():
		return nil, errors.New("the tensor has a mask, or is not in the host's memory")
	}
	dtype, err := DType(d.Dtype())
	if err != nil {
		return nil, err
	}
	shape, strides := []int(d.Shape()), d.Strides()
	if len(strides) != len(shape) { // a row or column may have only the stride of its long axis
		strides = slices.Repeat(append(slices.Clone(strides), 1)[:1], len(shape))
	}
	if count, packed := isRowMajor(shape, strides); packed {
		return tensor.FromBytes(dtype, d.Raw[:count*dtype.Size()], shape...)
	}
	return tensor.FromBytes(dtype, gather(nil, d.Raw, dtype.Size(), shape, strides), shape...)
}

func isRowMajor(shape, strides []int) (count int, packed bool) {
	count, packed = 1, true
	for axis, size := range slices.Backward(shape) {
		packed = packed && (size == 1 || strides[axis] == count)
		count *= size
	}
	return count, packed || count == 0
}

func gather(dst, src []byte, width int, shape, strides []int) []byte {
	if len(shape) == 0 {
		return append(dst, src[:width]...)
	}
	for i := range shape[0] {
		dst = gather(dst, src[i*strides[0]*width:], width, shape[1:], strides[1:])
	}
	return dst
}

// To returns t's elements, sharing its memory unless it is on a GPU or holds 16-bit floats, which
// become float32.
func To(t *tensor.Tensor) (_ *gt.Dense, err error) {
	defer Contain(&err)
	if t == nil {
		return nil, errors.New("the tensor is nil")
	}
	if t, err = t.Host(); err != nil {
		return nil, err
	}
	if _, exists := types[t.DType()]; !exists {
		if t, err = t.Convert(tensor.Float32); err != nil {
			return nil, err
		}
	}
	dtype := types[t.DType()]
	if t.Len() == 0 {
		return gt.New(gt.Of(dtype), gt.WithShape(t.Shape()...)), nil
	}
	backing := reflect.SliceAt(dtype.Type, unsafe.Pointer(unsafe.SliceData(t.Bytes())), t.Len())
	return gt.New(gt.WithShape(t.Shape()...), gt.WithBacking(backing.Interface())), nil
}
