package onnxproto_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
	"github.com/trident-compiler/trident/tensor"
)

func TestTensorsOfEveryTypeSurviveEncoding(t *testing.T) {
	for dtype := tensor.Float32; dtype <= tensor.Bool; dtype++ {
		for _, shape := range [][]int{{}, {2, 3}, {0, 4}} {
			want, _ := tensor.Random(1, dtype, shape...)
			got, err := onnxproto.DecodeTensor(onnxproto.EncodeTensor(want))
			if err != nil || got.String() != want.String() || !bytes.Equal(got.Bytes(), want.Bytes()) {
				t.Errorf("%v came back as %v, %v", want, got, err)
			}
		}
	}
}

func TestTypedFieldsReadLikeRawData(t *testing.T) {
	varint, message := onnxtest.Varint, onnxtest.Message
	for name, c := range map[string]struct {
		element      int
		fields, want []byte
	}{
		"packed int8":    {3, message(5, protowire.AppendVarint([]byte{1}, math.MaxUint64)), []byte{1, 0xff}},
		"unpacked int16": {5, slices.Concat(varint(5, 1), varint(5, -2)), []byte{1, 0, 0xfe, 0xff}},
		"float16 bits":   {10, slices.Concat(varint(5, 0x3c00), varint(5, 0)), []byte{0, 0x3c, 0, 0}},
		"uint32":         {12, message(11, []byte{1, 2}), []byte{1, 0, 0, 0, 2, 0, 0, 0}},
		"floats in two":  {1, slices.Concat(message(4, []byte{1, 2, 3, 4}), message(4, []byte{5, 6, 7, 8})), []byte{1, 2, 3, 4, 5, 6, 7, 8}},
		"any true byte":  {9, message(9, []byte{0, 7}), []byte{0, 1}},
	} {
		data := slices.Concat(varint(1, 2), varint(2, c.element), c.fields)
		original := slices.Clone(data)
		got, err := onnxproto.DecodeTensor(data)
		if err != nil || !bytes.Equal(got.Bytes(), c.want) || !bytes.Equal(data, original) {
			t.Errorf("%s: got %v, %v, or the input changed", name, got, err)
		}
	}
}

func TestWeightsShareTheFilesBytes(t *testing.T) {
	weight, _ := tensor.Of([]uint8{201, 202, 203}, 3)
	data := onnxtest.Model(17, onnxtest.Initializer("w", weight))
	model, err := onnxproto.Decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if &model.Graph.Initializers[0].Data.Bytes()[0] != &data[bytes.Index(data, weight.Bytes())] {
		t.Error("the weight was copied")
	}
}

func TestShapeWithoutItsDataIsRefused(t *testing.T) {
	for _, size := range []int{-1, 3, 1 << 36, math.MaxInt} {
		if got, err := onnxproto.DecodeTensor(slices.Concat(onnxtest.Varint(1, size), onnxtest.Varint(2, 1))); err == nil {
			t.Errorf("%d elements with no data gave %v", size, got)
		}
	}
}

func FuzzDecodeTensor(f *testing.F) {
	seed, _ := tensor.Random(1, tensor.Float16, 2, 3)
	f.Add(onnxproto.EncodeTensor(seed))
	f.Add(slices.Concat(onnxtest.Varint(2, 7), onnxtest.Varint(7, 5)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := onnxproto.DecodeTensor(data); err == nil && len(got.Bytes()) > 8*len(data) {
			t.Errorf("%d bytes gave %v", len(data), got)
		}
	})
}
