package onnxgo

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	gt "gorgonia.org/tensor"

	"github.com/trident-compiler/trident/frontend/internal/dense"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
)

// The fields of onnx.proto that a recorded model needs.
const (
	modelVersion, modelGraph, modelOpset, opsetVersion        = 1, 7, 8, 2
	graphNode, graphInitializer, graphInput, graphOutput      = 1, 5, 11, 12
	nodeInput, nodeOutput, nodeOp, nodeAttribute              = 1, 2, 4, 5
	attributeName, attributeTensor                            = 1, 5
	attributeFloats, attributeInts, attributeStrings          = 7, 8, 9
	valueName, valueType, typeTensor, typeElement, tensorName = 1, 2, 1, 1, 8

	irVersion = 8
)

// A message is some encoded fields. Each method returns it with one more.
type message []byte

func (m message) bytes(field protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), content)
}

func (m message) strings(field protowire.Number, texts ...string) message {
	for _, text := range texts {
		m = m.bytes(field, []byte(text))
	}
	return m
}

func (m message) ints(field protowire.Number, ints ...int64) message {
	for _, n := range ints {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
	}
	return m
}

func (m message) floats(field protowire.Number, floats ...float32) message {
	for _, x := range floats {
		m = protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(x))
	}
	return m
}

// encode writes a recorded model as ONNX again, which is how it reaches the importer's operators
// and checks. An opset of 0 is to be worked out.
func encode(opset int, inputs, weights []*node, operations []operation, outputs []string) ([]byte, error) {
	var graph message
	for _, n := range inputs {
		dtype, err := dense.DType(n.tensor.Dtype())
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", n.name, err)
		}
		element := message{}.ints(typeElement, int64(onnxproto.ElementTypeOf(dtype)))
		graph = graph.bytes(graphInput, message{}.strings(valueName, n.name).bytes(valueType, message{}.bytes(typeTensor, element)))
	}
	for _, name := range outputs {
		graph = graph.bytes(graphOutput, message{}.strings(valueName, name))
	}
	for _, op := range operations {
		encoded := message{}.strings(nodeOp, op.Name).strings(nodeInput, op.inputs...).strings(nodeOutput, op.outputs...)
		for _, name := range slices.Sorted(maps.Keys(op.Attributes)) {
			attribute, err := encodeAttribute(name, op.Attributes[name])
			if err != nil {
				return nil, fmt.Errorf("the attribute %q of %s: %w", name, op.Name, err)
			}
			encoded = encoded.bytes(nodeAttribute, attribute)
		}
		graph = graph.bytes(graphNode, encoded)
	}
	for _, n := range weights {
		t, err := dense.From(n.tensor)
		if err != nil {
			return nil, fmt.Errorf("initializer %q: %w", n.name, err)
		}
		graph = graph.bytes(graphInitializer, message(onnxproto.EncodeTensor(t)).strings(tensorName, n.name))
	}
	version := message{}.ints(opsetVersion, int64(cmp.Or(opset, impliedOpset(operations))))
	return message{}.ints(modelVersion, irVersion).bytes(modelOpset, version).bytes(modelGraph, graph), nil
}

func encodeAttribute(name string, value any) (message, error) {
	m := message{}.strings(attributeName, name)
	switch v := value.(type) {
	case int64:
		return m.ints(attributeInts, v), nil
	case []int64:
		return m.ints(attributeInts, v...), nil
	case float32:
		return m.floats(attributeFloats, v), nil
	case []float32:
		return m.floats(attributeFloats, v...), nil
	case string:
		return m.strings(attributeStrings, v), nil
	case []string:
		return m.strings(attributeStrings, v...), nil
	case gt.Tensor:
		t, err := dense.From(v)
		if err != nil {
			return nil, err
		}
		return m.bytes(attributeTensor, onnxproto.EncodeTensor(t)), nil
	}
	return nil, fmt.Errorf("onnx-go gives its value as a %T, which is not supported", value)
}

// impliedOpset returns the opset of onnx-go's time, unless an operation rules that out.
func impliedOpset(operations []operation) int {
	for _, op := range operations {
		_, linesUp := op.Attributes["broadcast"]
		switch {
		case linesUp:
			return 6
		case op.Name == "Resize" && len(op.inputs) == 2:
			return 10
		case slices.Contains([]string{"Squeeze", "Unsqueeze", "Split", "ReduceSum"}, op.Name) && len(op.inputs) == 2,
			op.Name == "Resize" && len(op.inputs) > 2 && op.inputs[1] == "":
			return 13
		case firstOpsets[op.Name] != 0:
			return firstOpsets[op.Name]
		}
	}
	return 12
}

var firstOpsets = map[string]int{
	"HardSwish": 14, "Trilu": 14, "CastLike": 15, "GridSample": 16, "LayerNormalization": 17, "DFT": 17, "STFT": 17,
	"Mish": 18, "GroupNormalization": 18, "Gelu": 20, "Attention": 23, "RMSNormalization": 23, "RotaryEmbedding": 23,
}
