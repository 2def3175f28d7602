// Package onnxtest writes small ONNX models for tests. Each function returns one encoded field of
// the message that holds it, so a model is its parts joined.
package onnxtest

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/tensor"
)

// A Part is some encoded fields of a message.
type Part = []byte

// Message returns a field that holds parts.
func Message(number protowire.Number, parts ...Part) Part {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

// Varint returns an integer field.
func Varint(number protowire.Number, n int) Part {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n))
}

func text(number protowire.Number, s string) Part { return Message(number, []byte(s)) }

// names writes a list such as "x,,bias", in which the second is omitted.
func names(number protowire.Number, list string) (p Part) {
	for name := range strings.SplitSeq(list, ",") {
		if list != "" {
			p = append(p, text(number, name)...)
		}
	}
	return p
}

// Model returns a model whose graph is made of parts. A [Function] may be appended to it.
func Model(opset int, parts ...Part) []byte {
	return slices.Concat(Varint(1, 8), Message(7, parts...), Message(8, Varint(2, opset)))
}

// Input declares an input of a graph. An axis is an int, or a string that names it.
func Input(name string, dtype tensor.DType, axes ...any) Part {
	var shape Part
	for _, axis := range axes {
		if size, ok := axis.(int); ok {
			shape = append(shape, Message(1, Varint(1, size))...)
		} else {
			shape = append(shape, Message(1, text(2, fmt.Sprint(axis)))...)
		}
	}
	return Message(11, text(1, name), Message(2, Message(1, Varint(1, int(onnxproto.ElementTypeOf(dtype))), Message(2, shape))))
}

// Outputs declares a graph's outputs, as in "y,z".
func Outputs(list string) (p Part) {
	for name := range strings.SplitSeq(list, ",") {
		p = append(p, Message(12, text(1, name))...)
	}
	return p
}

// Initializer gives a graph a weight.
func Initializer(name string, t *tensor.Tensor) Part {
	return Message(5, text(8, name), onnxproto.EncodeTensor(t))
}

// Ints gives a graph a weight that is a vector of int64.
func Ints(name string, values ...int64) Part {
	t, _ := tensor.Of(values, len(values))
	return Initializer(name, t)
}

// External gives a graph a float32 vector that is stored in another file.
func External(name string, length int, location string, offset int) Part {
	entry := func(key, value string) Part { return Message(13, text(1, key), text(2, value)) }
	return Message(5, text(8, name), Varint(1, length), Varint(2, 1), Varint(14, 1),
		entry("location", location), entry("offset", strconv.Itoa(offset)))
}

// Node adds a node to a graph. op may have a domain in front, and the lists are as in "x,,bias".
// A part is an [Attribute] or a [Name].
func Node(op, inputs, outputs string, parts ...Part) Part {
	dot := strings.LastIndexByte(op, '.')
	return Message(1, names(1, inputs), names(2, outputs), text(4, op[dot+1:]), text(7, op[:max(dot, 0)]), slices.Concat(parts...))
}

// Name names a node.
func Name(name string) Part { return text(3, name) }

// A Ref is an attribute's value that names an attribute of the function's caller.
type Ref string

// Graph is an attribute's value that is a subgraph made of parts.
type Graph []Part

// Attribute gives a node an attribute. Each value is an int, a float64, a string, a tensor, a [Ref] or a [Graph].
func Attribute(name string, values ...any) Part {
	p := text(1, name)
	for _, value := range values {
		switch v := value.(type) {
		case int:
			p = append(p, Varint(8, v)...)
		case float64:
			p = protowire.AppendFixed32(protowire.AppendTag(p, 7, protowire.Fixed32Type), math.Float32bits(float32(v)))
		case string:
			p = append(p, text(9, v)...)
		case *tensor.Tensor:
			p = append(p, Message(5, onnxproto.EncodeTensor(v))...)
		case Ref:
			p = append(p, text(21, string(v))...)
		case Graph:
			p = append(p, Message(6, v...)...)
		default:
			panic(fmt.Sprintf("%T is no value of an attribute", v))
		}
	}
	return Message(5, p)
}

// Function defines an operator of the domain "local". A part is a [Node], or an [Attribute] as a default.
func Function(name, inputs, outputs string, parts ...Part) Part {
	body := slices.Concat(text(1, name), text(10, "local"), names(4, inputs), names(5, outputs))
	for _, p := range parts {
		number, _, length := protowire.ConsumeTag(p)
		content, _ := protowire.ConsumeBytes(p[length:])
		body = append(body, Message(map[protowire.Number]protowire.Number{1: 7, 5: 11}[number], content)...)
	}
	return Message(25, body)
}
