package scratchfile

import (
	"errors"
	"io"
	"os"
	"testing"
)

func TestAFileHoldsItsDataAndLeavesNothingBehind(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Setenv("TMP", folder)
	if _, err := folderOnDisk(); err != nil {
		t.Skip(err)
	}
	full := errors.New("the disk is full")
	if _, err := Write(func(io.Writer) error { return full }); !errors.Is(err, full) {
		t.Errorf("a failure to fill gave %v", err)
	}
	file, err := Write(func(out io.Writer) error {
		_, err := io.WriteString(out, "weights")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	got, err := io.ReadAll(io.NewSectionReader(file, 0, 100))
	if err := errors.Join(err, file.Close()); err != nil || string(got) != "weights" {
		t.Errorf("read %q, with the error %v", got, err)
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the folder holds %v, with the error %v", left, err)
	}
}
