package onnx

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/internal/format/lookalike"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
)

// A dataFolder reads the files that hold a model's external data. It reads each one once, under
// however many names, so that memory stays in proportion to what is on disk.
type dataFolder struct {
	modelPath string
	contents  map[string][]byte // by location, and by real path
}

// readExternalData returns the paths that it read.
func readExternalData(model *onnxproto.Model, modelPath string) ([]string, error) {
	folder := dataFolder{modelPath, map[string][]byte{}}
	for _, t := range model.Tensors {
		if t.External == nil {
			continue
		}
		data, err := folder.read(t.External.Location)
		if err != nil {
			return nil, err
		}
		if err := t.Fill(data[min(t.External.Offset, int64(len(data))):]); err != nil {
			return nil, &diag.FileError{
				Path: t.External.Location, Problem: "the model's weights file is truncated: " + err.Error(),
				Fix: "download it again, with the model that it belongs to", Err: err,
			}
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(folder.contents)), filepath.IsLocal), nil
}

func (f dataFolder) read(location string) ([]byte, error) {
	relative := filepath.FromSlash(strings.ReplaceAll(location, `\`, "/"))
	outside := &diag.FileError{
		Path: f.modelPath, Problem: fmt.Sprintf("its external data, %q, is not a file inside the model's folder", location),
		Fix: "save the model again with its weights next to it",
	}
	if !filepath.IsLocal(relative) {
		return nil, outside
	}
	if data, ok := f.contents[relative]; ok {
		return data, nil
	}
	fix := fmt.Sprintf("the model keeps its weights in %s: put that file in the model's folder", location)
	path := filepath.Join(filepath.Dir(f.modelPath), relative)
	target, err := realPath(path)
	if err != nil {
		return nil, unreadable(path, err, fix)
	}
	if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() || !f.holds(target) {
		return nil, outside
	}
	data, ok := f.contents[target]
	if !ok {
		if data, err = hostmemory.ReadFile(target); err != nil {
			return nil, unreadable(path, err, fix)
		}
	}
	if bytes.HasPrefix(data, []byte(lookalike.LFSPointer)) {
		return nil, lookalike.Refuse(path, bytes.NewReader(data), "the model's weights", "")
	}
	f.contents[relative], f.contents[target] = data, data
	return data, nil
}

// holds reports whether a real path is inside the model's folder. In a Hugging Face cache the model
// and its data are both links into one folder of blobs, so the model's real folder counts too.
func (f dataFolder) holds(target string) bool {
	named, _ := realPath(filepath.Dir(f.modelPath))
	model, _ := realPath(f.modelPath)
	return slices.ContainsFunc([]string{named, filepath.Dir(model)}, func(folder string) bool {
		relative, err := filepath.Rel(folder, target)
		return err == nil && filepath.IsLocal(relative)
	})
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
