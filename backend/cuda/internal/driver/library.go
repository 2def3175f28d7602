// Package driver loads the CUDA driver, NVRTC and cuBLASLt at run time, and calls them without cgo.
// All foreign calls of the project are here.
package driver

import (
	"cmp"
	"errors"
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
	Absent bool // no file of the library is there
}

type library struct {
	what string
	// sonames returns the names to look for, the preferred first.
	sonames func() []string
	advice  string
	// sibling is a library that this one opens by name, and that the loader may not find alone.
	sibling string
	// unsuitable, if not nil, says why a copy that loads is taken only if there is no other.
	unsuitable func(handle uintptr) error

	sticks bool // some of its errors outlast the call; see Broken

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
		sonames := l.sonames()
		var broken error // from a file that is there but does not load
		for _, pattern := range folders() {
			l.search.Tried = append(l.search.Tried, cmp.Or(pattern, "the loader's path"))
			for _, path := range candidates(pattern, sonames) {
				handle, err := l.open(path)
				if err != nil {
					if pattern != "" {
						broken = err
					}
					continue
				}
				suits := l.unsuitable == nil || l.unsuitable(handle) == nil
				if suits || l.handle == 0 {
					l.handle, l.search.Found = handle, path
				}
				if suits {
					return
				}
			}
		}
		switch {
		case l.handle != 0:
		case broken != nil:
			l.search.Err = fmt.Errorf("%s does not load: %w", l.what, broken)
		default:
			l.search.Absent, l.search.Err = true, fmt.Errorf("%s (%s) was not found", l.what, strings.Join(sonames, " or "))
			if strings.HasSuffix(sonames[0], ".12") {
				l.search.Err = fmt.Errorf("%w, and a later one cannot be used with a driver for CUDA 12", l.search.Err)
			}
		}
	})
	return l.search
}

func (l *library) open(path string) (uintptr, error) {
	if folder, _ := filepath.Split(path); folder != "" && l.sibling != "" {
		siblings, _ := filepath.Glob(filepath.Join(folder, l.sibling))
		for _, sibling := range siblings {
			_, _ = openLibrary(sibling) // if it fails, the library itself says what it misses
		}
	}
	return openLibrary(path)
}

// suitingTheDriver names the versions of a toolkit's library whose code the driver can load: none
// of a later major version than its own.
func suitingTheDriver(name string) func() []string {
	return func() []string {
		if version, err := Version(); err == nil && version < 13000 {
			return []string{name + ".so.12"}
		}
		return []string{name + ".so.13", name + ".so.12"}
	}
}

func candidates(pattern string, sonames []string) []string {
	if pattern == "" {
		return sonames
	}
	var paths []string
	for _, soname := range sonames {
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

// Status returns the status in an error, or 0.
func Status(err error) int32 {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Status
	}
	return 0
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s", e.Function, e.Text) }

//go:uintptrescapes
func (f *function) call(args ...uintptr) error {
	result, err := f.raw(args...)
	if status := int32(result); err == nil && status != 0 {
		err = &Error{f.name, status, f.describe(status)}
		if f.library.sticks {
			noteIfSticky(err)
		}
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
