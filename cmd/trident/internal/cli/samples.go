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

// readSampleFolder returns the inputs of one call for each entry of a folder, and the entries' paths.
// In a subfolder, a file that is named for an input fills it, and the others go in order.
func (s *subject) readSampleFolder(folder string) (samples [][]*tensor.Tensor, paths []string, err error) {
	if folder == "" {
		return nil, nil, errors.New("say where the samples are, with --samples=DIR")
	}
	if paths, err = visibleEntries(folder); err != nil {
		return nil, nil, err
	}
	if len(paths) == 0 {
		return nil, nil, fmt.Errorf("%s is empty\n  fix: --samples takes %s", folder, samplesUsage)
	}
	for _, path := range paths {
		args := []string{path}
		if inner, err := visibleEntries(path); err == nil {
			args = inner
			for i, file := range inner {
				if stem := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)); slices.Contains(s.names, stem) {
					args[i] = stem + "=" + file
				}
			}
		}
		inputs, err := s.readInputs(args)
		if err != nil {
			return nil, nil, fmt.Errorf("sample %s: %w", path, err)
		}
		samples = append(samples, inputs)
	}
	return samples, paths, nil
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
	return paths, nil
}
