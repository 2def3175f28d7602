package onnxproto

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/trident-compiler/trident/tensor"
)

// An ElementType is a TensorProto.DataType.
type ElementType int

var (
	dtypes = [...]tensor.DType{
		1: tensor.Float32, 2: tensor.Uint8, 3: tensor.Int8, 4: tensor.Uint16, 5: tensor.Int16, 6: tensor.Int32,
		7: tensor.Int64, 9: tensor.Bool, 10: tensor.Float16, 11: tensor.Float64, 12: tensor.Uint32, 13: tensor.Uint64,
		16: tensor.BFloat16,
	}
	unsupportedTypes = map[ElementType]string{
		8: "string", 14: "complex64", 15: "complex128", 17: "float8e4m3fn", 18: "float8e4m3fnuz", 19: "float8e5m2",
		20: "float8e5m2fnuz", 21: "uint4", 22: "int4", 23: "float4e2m1", 24: "float8e8m0", 25: "uint2", 26: "int2",
	}
)

// The types of four bits, of which a byte holds two, the low one first.
const (
	Uint4 ElementType = 21
	Int4  ElementType = 22
)

// The types of float8.
const (
	E4M3FN ElementType = 17 + iota
	E4M3FNUZ
	E5M2
	E5M2FNUZ
)

// ElementTypeOf returns ONNX's number for a type.
func ElementTypeOf(dtype tensor.DType) ElementType {
	return ElementType(slices.Index(dtypes[:], dtype))
}

// DType returns the type that e stands for, or 0 if Trident has none.
func (e ElementType) DType() tensor.DType {
	if e < 0 || int(e) >= len(dtypes) {
		return 0
	}
	return dtypes[e]
}

func (e ElementType) String() string {
	if e.DType() != 0 {
		return e.DType().String()
	}
	if name, ok := unsupportedTypes[e]; ok {
		return name
	}
	return "number " + strconv.Itoa(int(e))
}

// A Tensor is a TensorProto or a SparseTensorProto.
type Tensor struct {
	Name    string
	Element ElementType
	Shape   []int
	// Data is nil if the element type is not supported, or the tensor is sparse or not yet filled.
	Data     *tensor.Tensor
	External *External
	// Packed holds the bytes of a tensor of four bits or of float8, as a vector.
	Packed *tensor.Tensor
	// Values and Indices are set if the tensor is sparse. An index is a flat position or a row of coordinates.
	Values, Indices *Tensor
}

// External says where a tensor's bytes are, if they are not in the model's file.
type External struct {
	Location string
	Offset   int64
}

// Fill sets t's data, sharing as many bytes from the front of data as its shape needs.
func (t *Tensor) Fill(data []byte) error {
	size, perByte := t.Element.DType().Size(), 1
	if t.perByte() > 0 {
		size, perByte = 1, t.perByte()
	}
	for _, n := range t.Shape {
		if n < 0 || n > 0 && size > perByte*len(data)/n && !slices.Contains(t.Shape, 0) {
			return fmt.Errorf("tensor %q, %v%v, has only %d bytes of data", t.Name, t.Element, t.Shape, len(data))
		}
		size *= n
	}
	if t.perByte() > 0 {
		var err error
		size = (size + perByte - 1) / perByte
		t.Packed, err = tensor.FromBytes(tensor.Uint8, data[:size], size)
		return err
	}
	return t.set(data[:min(size, len(data))])
}

// perByte returns how many elements a byte of Packed holds, or 0 if t has none.
func (t *Tensor) perByte() int {
	switch t.Element {
	case Uint4, Int4:
		return 2
	case E4M3FN, E4M3FNUZ, E5M2, E5M2FNUZ:
		return 1
	}
	return 0
}

func (t *Tensor) set(data []byte) (err error) {
	if t.Element.DType() == tensor.Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }) {
		data = slices.Clone(data)
		for i, b := range data {
			data[i] = min(b, 1)
		}
	}
	if t.Data, err = tensor.FromBytes(t.Element.DType(), data, t.Shape...); err != nil {
		return fmt.Errorf("tensor %q: %w", t.Name, err)
	}
	return nil
}

// DecodeTensor reads a TensorProto, such as a .pb file. The tensor may share data.
func DecodeTensor(data []byte) (*tensor.Tensor, error) {
	d := &decoder{}
	switch t := d.tensor(data); {
	case d.err != nil:
		return nil, d.err
	case t.Element == 0:
		return nil, errMalformed
	case t.External != nil:
		return nil, fmt.Errorf("the tensor's data is in another file, %q", t.External.Location)
	case t.Data == nil:
		return nil, fmt.Errorf("the element type %v is not supported", t.Element)
	default:
		return t.Data, nil
	}
}

// EncodeTensor writes a host tensor as a TensorProto.
func EncodeTensor(t *tensor.Tensor) []byte { return append(tensorHeader(t), t.Bytes()...) }

// WriteTensor is EncodeTensor with no copy of the elements.
func WriteTensor(w io.Writer, t *tensor.Tensor) error {
	_, err := w.Write(tensorHeader(t))
	if err == nil {
		_, err = w.Write(t.Bytes())
	}
	return err
}

func tensorHeader(t *tensor.Tensor) []byte {
	var out []byte
	for _, n := range t.Shape() {
		out = protowire.AppendVarint(protowire.AppendTag(out, 1, protowire.VarintType), uint64(n))
	}
	out = protowire.AppendVarint(protowire.AppendTag(out, 2, protowire.VarintType), uint64(ElementTypeOf(t.DType())))
	return protowire.AppendVarint(protowire.AppendTag(out, 9, protowire.BytesType), uint64(len(t.Bytes())))
}

func (d *decoder) tensor(message []byte) *Tensor {
	d.countPart()
	t, external, isExternal := &Tensor{}, &External{}, false
	var data []byte
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			d.varints(f, func(n uint64) { t.Shape = append(t.Shape, int(n)) })
		case 2:
			t.Element = ElementType(f.varint)
		case 4, 9, 10: // floats, raw bytes and doubles are all stored as they are in memory
			if data == nil {
				data = slices.Clip(f.bytes)
			} else {
				data = append(data, f.bytes...)
			}
		case 8:
			t.Name = string(f.bytes)
		case 13:
			d.externalEntry(f.bytes, external)
		case 14:
			isExternal = f.varint == 1
		}
	}
	d.tensors = append(d.tensors, t)
	switch size := t.Element.DType().Size(); {
	case size == 0 && t.perByte() == 0:
	case isExternal:
		t.External = external
	case t.perByte() > 0 && len(data) == 0:
		d.fail(t.Fill(d.integerData(message, 1)))
	case t.perByte() > 0:
		d.fail(t.Fill(data))
	case len(data) == 0:
		d.fail(t.set(d.integerData(message, size)))
	default:
		d.fail(t.set(data))
	}
	return t
}

// integerData returns the elements of a tensor that are stored as varints, as 16-bit floats are too.
func (d *decoder) integerData(message []byte, size int) (data []byte) {
	for f := range d.fields(message) {
		if f.number == 5 || f.number == 7 || f.number == 11 {
			d.varints(f, func(n uint64) { data = binary.LittleEndian.AppendUint64(data, n)[:len(data)+size] })
		}
	}
	return data
}

func (d *decoder) externalEntry(message []byte, external *External) {
	var key, value string
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			key = string(f.bytes)
		case 2:
			value = string(f.bytes)
		}
	}
	switch key {
	case "location":
		external.Location = value
	case "offset":
		offset, err := strconv.ParseInt(value, 10, 64)
		d.need(err == nil && offset >= 0, "the offset of a tensor's external data is no position in a file")
		external.Offset = offset
	}
}

func (d *decoder) sparseTensor(message []byte) *Tensor {
	d.countPart()
	t := &Tensor{}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			t.Values = d.tensor(f.bytes)
			t.Name, t.Element = t.Values.Name, t.Values.Element
		case 2:
			t.Indices = d.tensor(f.bytes)
		case 3:
			d.varints(f, func(n uint64) { t.Shape = append(t.Shape, int(n)) })
		}
	}
	if t.Values == nil || t.Indices == nil {
		d.fail(errors.New("a sparse tensor lacks its values or its indices"))
	}
	return t
}

// TensorName returns the name in a TensorProto that DecodeTensor accepts, which may be empty.
func TensorName(data []byte) string { return (&decoder{}).tensor(data).Name }
