package onnx_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/frontend/onnx"
	"github.com/trident-compiler/trident/internal/format/onnxproto"
	"github.com/trident-compiler/trident/internal/format/onnxproto/onnxtest"
)

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
	return path
}

func link(t *testing.T, target, path string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	if err := os.Symlink(target, path); err != nil {
		t.Skip("cannot make links:", err)
	}
	return path
}

func TestOtherFilesAreToldApart(t *testing.T) {
	whole := modelOf(17, input("x", f32, 2), node("Relu", "x", "y"), outputs("y"))
	deep := subgraph{outputs("y")}
	for range onnxproto.MaxNesting {
		deep = subgraph{node("If", "c", "y", attribute("then_branch", deep))}
	}
	for problem, data := range map[string]string{
		"empty":              "",
		"truncated":          string(whole[:len(whole)/2]),
		"Git LFS":            "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
		"HTML":               "\n<!DOCTYPE html><html></html>",
		"TensorRT":           "ftrt\x00\x00\x00\x00",
		"PyTorch checkpoint": "\x80\x02\x8a\x0a",
		"zip archive":        "PK\x03\x04\x00\x00",
		"safetensors":        "\x07\x00\x00\x00\x00\x00\x00\x00{\"a\":1}",
		"no graph":           string(onnxtest.Varint(1, 8)),
		"nested deeper":      string(modelOf(17, deep...)),
	} {
		_, err := onnx.Load(write(t, filepath.Join(t.TempDir(), "model.onnx"), []byte(data)))
		_ = wantError[*diag.FileError](t, err, "model.onnx", problem, "fix:")
	}
	if _, err := onnx.Load(filepath.Join(t.TempDir(), "absent.onnx")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}

// addsExternal adds the second and third floats of a file to its input.
func addsExternal(location string) []byte {
	return modelOf(17, input("x", f32, 2), onnxtest.External("w", 2, location, 4), node("Add", "x,w", "y"), outputs("y"))
}

func threeFloats(t *testing.T) []byte { return parseTensor(t, "float32[3] 10 20 30", 0).Bytes() }

func wantExternalDataLoaded(t *testing.T, path string) {
	t.Helper()
	model, err := onnx.Load(path)
	check(t, err)
	wantResults(t, model, "float32[2] 1 2", "float32[2] 21 32")
}

func TestExternalDataIsReadAtItsOffset(t *testing.T) {
	folder := t.TempDir()
	write(t, filepath.Join(folder, "data", "w.bin"), threeFloats(t))
	wantExternalDataLoaded(t, write(t, filepath.Join(folder, "model.onnx"), addsExternal("data/w.bin")))
}

func TestHuggingFaceCacheLoads(t *testing.T) {
	cache := t.TempDir()
	write(t, filepath.Join(cache, "blobs", "a1"), addsExternal("model.onnx_data"))
	write(t, filepath.Join(cache, "blobs", "b2"), threeFloats(t))
	link(t, "../../blobs/b2", filepath.Join(cache, "snapshots", "main", "model.onnx_data"))
	wantExternalDataLoaded(t, link(t, "../../blobs/a1", filepath.Join(cache, "snapshots", "main", "model.onnx")))
}

func TestExternalDataStaysInTheModelsFolder(t *testing.T) {
	root := t.TempDir()
	outside := write(t, filepath.Join(root, "outside.bin"), threeFloats(t))
	link(t, outside, filepath.Join(root, "model", "link.bin"))
	link(t, root, filepath.Join(root, "model", "up"))
	for _, location := range []string{"../outside.bin", `..\outside.bin`, outside, "link.bin", "up/outside.bin", ".", ""} {
		_, err := onnx.Load(write(t, filepath.Join(root, "model", "model.onnx"), addsExternal(location)))
		_ = wantError[*diag.FileError](t, err, "not a file inside the model's folder")
	}
}

func TestBadExternalDataIsNamed(t *testing.T) {
	folder := t.TempDir()
	path := write(t, filepath.Join(folder, "model.onnx"), addsExternal("weights.data"))
	_, err := onnx.Load(path)
	_ = wantError[*diag.FileError](t, err, "weights.data", "in the model's folder")
	_, err = onnx.Parse(addsExternal("weights.data"))
	_ = wantError[*diag.FileError](t, err, "weights.data", "onnx.Load")
	for problem, data := range map[string]string{"truncated": "12345678", "Git LFS": "version https://git-lfs.github.com/spec/v1\n"} {
		write(t, filepath.Join(folder, "weights.data"), []byte(data))
		_, err = onnx.Load(path)
		_ = wantError[*diag.FileError](t, err, "weights.data", problem)
	}
}
