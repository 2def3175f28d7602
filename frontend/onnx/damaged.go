package onnx

import (
	"bytes"
	"errors"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/onnxproto"
)

const lfsMagic = "version https://git-lfs"

// lookalikes are the files that people take for an ONNX model, by the bytes at an offset.
var lookalikes = []struct {
	offset    int
	magics    []string
	kind, fix string
}{
	{0, []string{lfsMagic}, "a Git LFS pointer", "run `git lfs pull`, or download the file itself"},
	{0, []string{"ftrt", "ptrt"}, "a TensorRT engine", "use the ONNX file that the engine was built from"},
	{0, []string{"PK\x03\x04", "\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"}, "a PyTorch checkpoint or another archive",
		"export the model with torch.onnx.export; for a file from torch.export.save, use the .pt2 importer"},
	{0, []string{"\x1f\x8b"}, "a gzip archive", "unpack it"},
	{0, []string{"GGUF"}, "a GGUF file", "export the original model to ONNX"},
	{0, []string{"\x89HDF"}, "an HDF5 file, as Keras saves", "convert it with tf2onnx"},
	{4, []string{"TFL3"}, "a TensorFlow Lite model", "convert it with tf2onnx"},
	{4, []string{"ORTM"}, "a model in ONNX Runtime's own format", "use the ONNX file that it was converted from"},
	{8, []string{`{"`}, "a safetensors file, which holds weights but no graph", "export the model with torch.onnx.export"},
}

// notAModel explains why data could not be decoded.
func notAModel(path string, data []byte, cause error) error {
	e := &diag.FileError{Path: path, Err: cause, Fix: "download or export the model again"}
	for _, other := range lookalikes {
		for _, magic := range other.magics {
			if bytes.HasPrefix(data[min(other.offset, len(data)):], []byte(magic)) {
				e.Problem, e.Fix = "this is "+other.kind+", not an ONNX model", other.fix
				return e
			}
		}
	}
	switch text := bytes.TrimLeft(data, "\ufeff \t\r\n"); {
	case len(data) == 0:
		e.Problem = "the file is empty"
	case bytes.HasPrefix(text, []byte("<")):
		e.Problem, e.Fix = "this is an HTML page, not an ONNX model", "download the raw file, not the page that shows it"
	case errors.Is(cause, onnxproto.ErrTruncated) && data[0] == irVersionTag:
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
