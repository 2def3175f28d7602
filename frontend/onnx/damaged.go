package onnx

import (
	"bytes"
	"errors"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/lookalike"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
)

// notAModel explains why data could not be decoded.
func notAModel(path string, data []byte, cause error) error {
	if e := lookalike.Refuse(path, bytes.NewReader(data), "an ONNX model", ""); e != nil {
		e.Err = cause
		return e
	}
	e := &diag.FileError{Path: path, Err: cause, Fix: "download or export the model again"}
	switch {
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		e.Problem, e.Fix = "this is a zip archive, not an ONNX model", "open a file from torch.export.save with pt2.Load, and unpack any other"
	case errors.Is(cause, onnxproto.ErrTruncated) && bytes.HasPrefix(data, []byte{irVersionTag}):
		e.Problem = "the model is truncated: the file ends in the middle of its data"
	case errors.Is(cause, onnxproto.ErrTruncated):
		e.Problem = "this is not an ONNX model, or it is truncated"
	default:
		e.Problem = "this is not a usable ONNX model: " + cause.Error()
	}
	return e
}

// irVersionTag starts every model that a protobuf library wrote.
const irVersionTag = 1 << 3
