//go:build !windows

package scratchfile

import (
	"errors"
	"os"
)

func create(folder string) (*os.File, error) {
	file, err := os.CreateTemp(folder, "trident-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
