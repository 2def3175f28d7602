// Package hostmemory refuses an allocation that the machine could not give. Go ends the process
// when one fails, so the check has to come first. It also maps large blocks outside the heap.
package hostmemory

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/trident-compiler/trident/diag"
)

var limit = sync.OnceValue(machineLimit)

// Check returns a *diag.MemoryError if the process cannot have that many bytes more.
func Check(bytes int64) error {
	const alwaysThere = 1 << 20 // so that most programs never look the limit up
	if bytes >= 0 && (bytes <= alwaysThere || bytes <= free()) {
		return nil
	}
	if bytes >= 0 && bytes <= limit() {
		if runtime.GC(); bytes <= free() {
			return nil
		}
	}
	const drift = 4 << 20 // so that a size which is advised from Free still fits in the next try
	return &diag.MemoryError{Device: "the CPU", Needed: bytes, Free: max(free()-drift, 0)}
}

// mapped is the bytes that Map has given out, which Go's own figures leave out.
var mapped atomic.Int64

func free() int64 { return max(limit()-measure("/memory/classes/heap/objects:bytes")-mapped.Load(), 0) }

func measure(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// ReadFile is os.ReadFile, but refuses a file that memory cannot hold, and a device, which may never end.
func ReadFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil {
		err = Check(info.Size())
		if short, ok := errors.AsType[*diag.MemoryError](err); ok {
			short.Fix = "give the process more memory, since the whole file is read into it"
		} else if info.Mode()&fs.ModeDevice != 0 {
			err = errors.New("is a device, not a file")
		}
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		}
	}
	return os.ReadFile(path)
}

// PaceCollector has Go collect its garbage before that alone would take the process past its limit.
// It is for a program's main function, and leaves a GOMEMLIMIT as it is.
func PaceCollector() { debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), limit()/8*7)) }

// Reserve is Check for code that has no error to return. It panics, and [Catch] returns the error.
func Reserve(bytes int64) {
	if err := Check(bytes); err != nil {
		panic(err)
	}
}

// Catch, when deferred, returns the failure of a [Reserve].
func Catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *diag.MemoryError:
		*err = r
	default:
		panic(r)
	}
}
