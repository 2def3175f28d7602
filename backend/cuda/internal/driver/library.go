// Package driver loads the CUDA driver, NVRTC and cuBLASLt at run time, and calls them without cgo.
// All foreign calls of the project are here.
package driver

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// PathVariable names the environment variable that lists folders to search first.
const PathVariable = "TRIDENT_CUDA_PATH"

// A Search is the outcome of looking for a library.
type Search struct {
	Found  string   // the name or path that loaded
	Tried  []string // the places where it was looked for
	Advice string   // what to install
	Err    error
}

type library struct {
	what    string
	sonames []string // newest first
	advice  string
	// sibling is a library that this one opens by name, and that the loader may not find alone.
	sibling string

	once   sync.Once
	handle uintptr
	search Search
}

// folders returns where to look besides the loader's own path, as glob patterns.
func folders() []string {
	patterns := filepath.SplitList(os.Getenv(PathVariable))
	patterns = append(patterns, "") // the loader's path
	for _, root := range []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"} {
		if root != "" {
			patterns = append(patterns, filepath.Join(root, "lib64"), filepath.Join(root, "lib"))
		}
	}
	home, _ := os.UserHomeDir()
	for _, root := range []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), filepath.Join(home, ".local"), "/usr/local", "/usr"} {
		if filepath.IsAbs(root) {
			patterns = append(patterns, filepath.Join(root, "lib/python3*/*-packages/nvidia/*/lib"))
		}
	}
	return patterns
}

func (l *library) load() Search {
	l.once.Do(func() {
		l.search.Advice = l.advice
		var broken error // from a file that is there but does not load
		for _, pattern := range folders() {
			l.search.Tried = append(l.search.Tried, cmp.Or(pattern, "the loader's path"))
			for _, path := range l.candidates(pattern) {
				if pattern != "" && l.sibling != "" {
					siblings, _ := filepath.Glob(filepath.Join(filepath.Dir(path), l.sibling))
					for _, sibling := range siblings {
						_, _ = openLibrary(sibling) // if it fails, the library itself says what it misses
					}
				}
				handle, err := openLibrary(path)
				if err == nil {
					l.handle, l.search.Found = handle, path
					return
				}
				if pattern != "" {
					broken = err
				}
			}
		}
		l.search.Err = fmt.Errorf("%s (%s) was not found", l.what, strings.Join(l.sonames, " or "))
		if broken != nil {
			l.search.Err = fmt.Errorf("%s does not load: %w", l.what, broken)
		}
	})
	return l.search
}

func (l *library) candidates(pattern string) []string {
	if pattern == "" {
		return l.sonames
	}
	var paths []string
	for _, soname := range l.sonames {
		matches, _ := filepath.Glob(filepath.Join(pattern, soname))
		paths = append(paths, matches...)
	}
	return paths
}

// A function is a foreign function that takes integers and pointers, and returns a status.
type function struct {
	library  *library
	name     string
	describe func(status int32) string
	once     sync.Once
	address  uintptr
}

// An Error is a status other than success.
type Error struct {
	Function string
	Status   int32
	Text     string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Function, e.Text) }

//go:uintptrescapes
func (f *function) call(args ...uintptr) error {
	result, err := f.raw(args...)
	if status := int32(result); err == nil && status != 0 {
		return &Error{f.name, status, f.describe(status)}
	}
	return err
}

//go:uintptrescapes
func (f *function) raw(args ...uintptr) (uintptr, error) {
	f.once.Do(func() {
		if f.library.load().Err == nil {
			f.address = findSymbol(f.library.handle, f.name)
		}
	})
	if f.address == 0 {
		return 0, cmp.Or(f.library.search.Err, fmt.Errorf("%s has no %s: it is too old", f.library.what, f.name))
	}
	return invoke(f.address, args), nil
}

func cString(text string) *byte { return &append([]byte(text), 0)[0] }

func goString(text []byte) string {
	if end := slices.Index(text, 0); end >= 0 {
		text = text[:end]
	}
	return string(text)
}

func staticString(start *byte) string {
	length := 0
	for start != nil && *(*byte)(unsafe.Add(unsafe.Pointer(start), length)) != 0 {
		length++
	}
	return unsafe.String(start, length)
}
