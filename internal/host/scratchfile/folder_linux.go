package scratchfile

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// folderOnDisk returns the temporary folder. Many systems keep /tmp in memory, and /var/tmp on disk.
func folderOnDisk() (string, error) {
	folder := os.TempDir()
	if folder == "/tmp" && inMemory(folder) {
		folder = "/var/tmp"
	}
	if inMemory(folder) {
		return "", fmt.Errorf("%s is itself in memory", folder)
	}
	return folder, nil
}

func inMemory(folder string) bool {
	var system unix.Statfs_t
	return unix.Statfs(folder, &system) == nil && system.Type == unix.TMPFS_MAGIC
}
