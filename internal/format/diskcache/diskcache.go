// Package diskcache keeps compiled kernels and timings between processes, a file for each build.
//
// It needs no locks. A file is written by rename and carries a checksum, so a reader sees a whole
// entry or none; and one that is missing, damaged or just evicted is only a miss.
package diskcache

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/internal/host/atomicfile"
)

// A Key is the fingerprint of all that a build depends on.
type Key = [16]byte

// A Cache is a folder whose entries take at most Limit bytes.
type Cache struct {
	Folder string
	Limit  int64
}

// entryName matches the only files that eviction removes, since the folder may be a shared one.
var entryName = regexp.MustCompile(`^[0-9a-f]{32}\.kernels$`)

// abandonedAfter is the age at which a temporary file is taken to be that of a killed process.
const abandonedAfter = time.Hour

func (c Cache) path(key Key) string { return filepath.Join(c.Folder, fmt.Sprintf("%x.kernels", key)) }

// Read returns the values that were written under a key, or nil.
func (c Cache) Read(key Key) map[string][]byte {
	data, err := os.ReadFile(c.path(key))
	if err != nil {
		return nil
	}
	values, err := store.DecodeValues(data)
	if err != nil {
		return nil
	}
	now := time.Now()
	_ = os.Chtimes(c.path(key), now, now) // a cache that is read-only still serves
	return values
}

// Write stores values under a key, and evicts the entries that have gone unused for longest.
func (c Cache) Write(key Key, values map[string][]byte) error {
	var entry bytes.Buffer
	if err := store.EncodeValues(&entry, values); err != nil {
		return err
	}
	if int64(entry.Len()) > c.Limit {
		return fmt.Errorf("an entry of %d bytes is beyond the limit of %d", entry.Len(), c.Limit)
	}
	if err := os.MkdirAll(c.Folder, 0o700); err != nil {
		return err
	}
	// Evicting afterwards means that, of several writers, the last one sees all their entries.
	defer c.evict()
	return atomicfile.Write(c.path(key), func(w io.Writer) error {
		_, err := entry.WriteTo(w)
		return err
	})
}

// evict ignores failures: another process may be removing the same files.
func (c Cache) evict() {
	listed, _ := os.ReadDir(c.Folder)
	var entries []fs.FileInfo
	for _, file := range listed {
		switch info, err := file.Info(); {
		case err != nil:
		case entryName.MatchString(file.Name()):
			entries = append(entries, info)
		case atomicfile.IsTemporary(file.Name()) && time.Since(info.ModTime()) > abandonedAfter:
			_ = os.Remove(filepath.Join(c.Folder, file.Name()))
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := int64(0)
	for _, entry := range entries {
		if total += entry.Size(); total > c.Limit {
			_ = os.Remove(filepath.Join(c.Folder, entry.Name()))
		}
	}
}
