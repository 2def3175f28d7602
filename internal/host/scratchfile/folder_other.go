//go:build !linux

package scratchfile

import "os"

func folderOnDisk() (string, error) { return os.TempDir(), nil }
