// Package scratchfile makes files that take data out of memory. No other program can come across
// one, and it is gone when it is closed or the process ends, even by a kill.
package scratchfile

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
)

// Write returns an open file that fill has filled.
func Write(fill func(io.Writer) error) (*os.File, error) {
	folder, err := folderOnDisk()
	if err != nil {
		return nil, err
	}
	file, err := create(folder)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriter(file)
	if err := cmp.Or(fill(buffered), buffered.Flush()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
