// Package atomicfile replaces a file whole, or not at all.
package atomicfile

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const prefix, suffix = ".trident-", ".tmp"

// IsTemporary reports whether a file's name is one that Write uses, and that a kill leaves behind.
func IsTemporary(name string) bool {
	return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// Write fills a new file beside path and renames it over path. A kill or a full disk leaves the
// old file as it was. What [IsStream] is written to instead.
func Write(path string, fill func(io.Writer) error) error {
	if IsStream(path) {
		if err := writeStream(path, fill); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
		return nil
	}
	path = Resolve(path)
	old, err := os.Stat(path)
	if err == nil && old.IsDir() {
		return fmt.Errorf("cannot write %s: it is a folder", path)
	}
	temporary := filepath.Join(filepath.Dir(path), prefix+rand.Text()+suffix)
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	buffered := bufio.NewWriter(file)
	if err = fill(buffered); err == nil {
		err = errors.Join(buffered.Flush(), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // the first error is the one to report
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// Resolve returns where a write to path lands, even through a link to a file that is not there yet.
// It stops at a name for an open descriptor.
func Resolve(path string) string {
	const mostLinks = 40
	for range mostLinks {
		folder, name := filepath.Split(path)
		if resolved, err := filepath.EvalSymlinks(cmp.Or(folder, ".")); err == nil {
			path = filepath.Join(resolved, name)
		}
		next, err := os.Readlink(path)
		if err != nil || descriptor.MatchString(path) {
			break
		}
		if !filepath.IsAbs(next) {
			next = filepath.Dir(path) + string(filepath.Separator) + next // Join would clean away a .. after a link
		}
		path = next
	}
	return path
}

var descriptor = regexp.MustCompile(`^/(dev|proc/.+)/fd/\d+$`)

// IsStream reports whether path is a pipe, a device, or a file that the process has been given open.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || descriptor.MatchString(Resolve(path)) || Names(path, os.Stdout) || Names(path, os.Stderr))
}

// Names reports whether path leads to an open file.
func Names(path string, file *os.File) bool {
	named, errNamed := os.Stat(path)
	open, errOpen := file.Stat()
	return errNamed == nil && errOpen == nil && os.SameFile(named, open)
}

func writeStream(path string, fill func(io.Writer) error) (err error) {
	// Opened again, a redirected stream would have a position of its own.
	file := os.Stdout
	if Names(path, os.Stderr) {
		file = os.Stderr
	} else if !Names(path, os.Stdout) {
		if file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err != nil {
			return errors.Unwrap(err)
		}
		defer func() { err = errors.Join(err, file.Close()) }()
	}
	buffered := bufio.NewWriter(file)
	if err := fill(buffered); err != nil {
		return err
	}
	return buffered.Flush()
}
