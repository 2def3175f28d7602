package onnxproto

import (
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

var (
	// ErrTruncated reports data that ends in the middle of a field.
	ErrTruncated = errors.New("the data is truncated")
	// ErrNoGraph reports a well-formed message that is no model.
	ErrNoGraph = errors.New("there is no graph")

	errMalformed = errors.New("the data is not in ONNX's format")
)

// A decoder keeps its first error, and yields no fields after it. So only its entry points check.
type decoder struct {
	err                 error
	depth, nodes, parts int
	tensors             []*Tensor
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) need(condition bool, problem string) {
	if !condition {
		d.fail(errors.New(problem))
	}
}

// A field holds a varint, or the bytes of any other wire type. So a repeated float reads the same
// whether it is packed or not.
type field struct {
	number protowire.Number
	varint uint64
	bytes  []byte // nil for a varint
}

func (d *decoder) fields(message []byte) iter.Seq[field] {
	return func(yield func(field) bool) {
		for len(message) > 0 && d.err == nil {
			f, size := consumeField(message)
			if size < 0 {
				d.fail(wireError(size))
				return
			}
			if message = message[size:]; !yield(f) {
				return
			}
		}
	}
}

func wireError(code int) error {
	if errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	return errMalformed
}

// consumeField returns the first field and its length, or a negative protowire code.
func consumeField(message []byte) (f field, length int) {
	number, kind, tagLength := protowire.ConsumeTag(message)
	if tagLength < 0 {
		return f, tagLength
	}
	rest := message[tagLength:]
	switch f.number = number; kind {
	case protowire.VarintType:
		f.varint, length = protowire.ConsumeVarint(rest)
	case protowire.BytesType:
		f.bytes, length = protowire.ConsumeBytes(rest)
	case protowire.Fixed32Type, protowire.Fixed64Type:
		length = protowire.ConsumeFieldValue(number, kind, rest)
		f.bytes = rest[:max(length, 0)]
	default: // ONNX has no groups
		length = math.MinInt
	}
	if length < 0 {
		return f, length
	}
	return f, tagLength + length
}

// varints visits the elements of a repeated integer field, packed or not.
func (d *decoder) varints(f field, visit func(uint64)) {
	if f.bytes == nil {
		visit(f.varint)
	}
	for rest := f.bytes; len(rest) > 0; {
		value, length := protowire.ConsumeVarint(rest)
		if length < 0 {
			d.fail(errMalformed)
			return
		}
		visit(value)
		rest = rest[length:]
	}
}

func appendFloats(floats []float32, data []byte) []float32 {
	for ; len(data) >= 4; data = data[4:] {
		floats = append(floats, math.Float32frombits(binary.LittleEndian.Uint32(data)))
	}
	return floats
}
