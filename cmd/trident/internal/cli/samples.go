package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/tensor"
)

const samplesUsage = "a folder with the inputs of one call in each .npy, .npz or .pb file, or in each subfolder"

// A sample is where the inputs of one call are, and their shapes. They are read again for each use,
// so that a folder need not fit in memory.
type sample struct {
	path   string
	files  []string // as readInputs takes them
	shapes [][]int
}

// listSamples checks each entry of a folder.
func (s *subject) listSamples(folder string) (samples []sample, err error) {
	if folder == "" {
		return nil, errors.New("say where the samples are, with --samples=DIR")
	}
	defer showProgress(s.cmd, "reading the samples")()
	paths, err := visibleEntries(folder)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		found := sample{path: path, files: s.filesOf(path)}
		if len(found.files) == 0 {
			continue
		}
		inputs, err := s.readSample(found)
		if err != nil {
			return nil, err
		}
		for _, t := range inputs {
			found.shapes = append(found.shapes, t.Shape())
		}
		samples = append(samples, found)
	}
	if len(samples) == 0 {
		return nil, fmt.Errorf("%s is empty of samples\n  fix: --samples takes %s", folder, samplesUsage)
	}
	return samples, nil
}

func (s *subject) readSample(found sample) ([]*tensor.Tensor, error) {
	inputs, err := s.readInputs(found.files)
	if err != nil {
		return nil, fmt.Errorf("sample %s: %w", found.path, err)
	}
	return inputs, nil
}

// filesOf returns the files of one entry. In a subfolder, one that is named for an input fills it,
// and the others go in order. Beside input_0, as in ONNX's test data, output_0 is no input.
func (s *subject) filesOf(path string) (files []string) {
	inner, err := visibleEntries(path)
	if err != nil {
		return slices.DeleteFunc([]string{path}, s.isStray)
	}
	numbered := func(file, prefix string) bool { return digits.ReplaceAllString(stem(file), "0") == prefix+"0" }
	isTestData := slices.ContainsFunc(inner, func(file string) bool { return numbered(file, "input_") })
	for _, file := range inner {
		switch {
		case s.isStray(file):
		case slices.Contains(s.names, stem(file)):
			files = append(files, stem(file)+"="+file)
		case isTestData && numbered(file, "output_"):
			s.sources.add("a sample's output", file)
		default:
			files = append(files, file)
		}
	}
	return files
}

// isStray reports whether a file neither holds tensors nor is named as if it did.
func (s *subject) isStray(path string) bool {
	if hasExtension(path, ".npy", ".npz", ".pb") {
		return false
	}
	_, err := readTensors(path)
	if err != nil {
		s.notef("%s is left out: it holds no tensor", path)
	}
	return err != nil
}

func visibleEntries(folder string) (paths []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, store.PathError(folder, err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	slices.SortFunc(paths, compareNumbered)
	return paths, nil
}
