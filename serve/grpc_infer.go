package serve

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/trident-compiler/trident/tensor"
)

func (x *exchange) inferOverGRPC(body message) ([][]byte, error) {
	m, err := x.find(body.text(1), body.text(2))
	if err != nil {
		return nil, err
	}
	x.asked = m.metrics
	wire, err := readInferRequest(body)
	if err != nil {
		return nil, err
	}
	mostBytes := len(body)
	for _, in := range wire.Inputs {
		mostBytes += 8 * len(in.contents) // one byte can be an element of eight
	}
	a, err := x.compute(m.name, mostBytes, func(m *model) (*request, error) {
		wire.ID = body.text(3)
		return m.resolve(wire)
	})
	if err != nil {
		return nil, err
	}
	parts := [][]byte{nil}
	head := message{}.withText(1, m.name).withText(2, onlyVersion).withText(3, a.id)
	for _, wanted := range a.wanted {
		y := a.outputs[wanted.index]
		head = head.with(5, describePort(a.model.outputs[wanted.index], y.Shape()))
		parts = append(parts, protowire.AppendVarint(protowire.AppendTag(nil, 6, protowire.BytesType), uint64(len(y.Bytes()))), y.Bytes())
	}
	parts[0] = head
	return parts, nil
}

var errLongList = badRequest("a list is longer than the limit of %d", maxListLength)

// readInferRequest copies no elements.
func readInferRequest(body message) (wire wireRequest, err error) {
	wire.Parameters.BinaryOutput = true
	var raw [][]byte
	for f := range body.fields() {
		var t wireTensor
		switch f.number {
		case 5:
			t, err = readTensor(f.bytes, 4)
			wire.Inputs = append(wire.Inputs, t)
		case 6:
			t, err = readTensor(f.bytes, 2)
			wire.Outputs = append(wire.Outputs, t)
		case 7:
			raw = append(raw, f.bytes)
		}
		if err == nil && max(len(wire.Inputs), len(wire.Outputs), len(raw)) > maxListLength {
			err = errLongList
		}
		if err != nil {
			return wire, err
		}
	}
	if raw != nil && (len(raw) != len(wire.Inputs) || slices.ContainsFunc(wire.Inputs, func(in wireTensor) bool { return len(in.contents) > 0 })) {
		return wire, badRequest("raw_input_contents must have an entry for each input, and then no input can have contents")
	}
	for i := range raw {
		wire.Inputs[i].raw, wire.Inputs[i].contents = raw[i], nil
	}
	return wire, nil
}

// readTensor reads an input, or the name of an output. They differ in which field has the parameters.
func readTensor(m message, parameters protowire.Number) (t wireTensor, err error) {
	const longestName = 1 << 12
	if !m.isWellFormed() || len(m.last(1).bytes) > longestName {
		return t, errMalformed
	}
	t.Name, t.contents = m.text(1), m.last(5).bytes
	for f := range m.fields() {
		switch f.number {
		case parameters:
			if key := f.bytes.last(1).bytes; string(key) == "classification" {
				t.Parameters.Classification = int(f.bytes.last(2).bytes.number(2))
			} else if string(key) == "shared_memory_region" {
				t.Parameters.SharedMemory = "given"
			}
		case 2:
			t.Datatype = string(f.bytes[:min(len(f.bytes), longestName)])
		case 3:
			for size := range f.values(protowire.VarintType) {
				if t.Shape = append(t.Shape, int(size)); len(t.Shape) > maxListLength {
					return t, errLongList
				}
			}
		}
	}
	return t, nil
}

// contentFields says which list of an InferTensorContents has each type's elements.
var contentFields = map[tensor.DType]protowire.Number{
	tensor.Bool: 1, tensor.Int8: 2, tensor.Int16: 2, tensor.Int32: 2, tensor.Int64: 3,
	tensor.Uint8: 4, tensor.Uint16: 4, tensor.Uint32: 4, tensor.Uint64: 5, tensor.Float32: 6, tensor.Float64: 7,
}

func parseContents(contents message, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	number, listed := contentFields[dtype]
	switch {
	case !listed:
		return nil, errors.New("its type can come only in raw_input_contents")
	case !contents.isWellFormed():
		return nil, errMalformed
	}
	encoding := map[tensor.DType]protowire.Type{tensor.Float32: protowire.Fixed32Type, tensor.Float64: protowire.Fixed64Type}[dtype]
	elements := func(yield func(uint64) bool) {
		for f := range contents.fields() {
			for bits := range f.values(encoding) {
				if f.number == number && !yield(bits) {
					return
				}
			}
		}
	}
	count, unused := 0, 64-8*dtype.Size()
	for bits := range elements {
		fits := bits<<unused>>unused == bits && (dtype != tensor.Bool || bits <= 1)
		if dtype != tensor.Bool && !dtype.IsFloat() && !dtype.IsUnsigned() {
			fits = int64(bits)<<unused>>unused == int64(bits)
		}
		if !fits {
			return nil, fmt.Errorf("element %d is %d, which its type cannot hold", count, int64(bits))
		}
		count++
	}
	if count != lengthOf(shape) {
		return nil, fmt.Errorf("its shape is %v, but the list for its type has %d elements", shape, count)
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	data := t.Bytes()
	for bits := range elements {
		putBits(data[:dtype.Size()], bits)
		data = data[dtype.Size():]
	}
	return t, nil
}
