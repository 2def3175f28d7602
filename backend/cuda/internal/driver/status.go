package driver

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// The values of CUresult that are told apart.
const (
	outOfMemory       = 2
	stubLibrary       = 34
	deviceUnavailable = 46
	noDevice          = 100
	systemNotReady    = 802
	driverMismatch    = 803
	notForward        = 804
)

// An Obstacle is why a GPU cannot be opened.
type Obstacle struct {
	Absent bool // there is no such GPU, as opposed to one that cannot be used
	Cause  error
	Fix    string // empty if none is known
}

func (o *Obstacle) Error() string { return o.Cause.Error() }

func (o *Obstacle) Unwrap() error { return o.Cause }

// obstacle explains why a GPU or the driver, which subject names, did not start.
func obstacle(subject string, err error) *Obstacle {
	reason, fix := "did not start", "see what nvidia-smi says"
	switch status := Status(err); {
	case FindDriver().Err != nil:
		return &Obstacle{Absent: FindDriver().Absent, Cause: err}
	case status == noDevice || status == stubLibrary:
		return &Obstacle{Absent: true, Cause: err}
	case status == outOfMemory:
		reason, fix = "has no memory left", "end a process that holds its memory, which nvidia-smi lists, or choose another GPU with -gpu=N"
	case status == deviceUnavailable:
		reason, fix = "is held by another process, or closed to computing", "end that process, or change the compute mode with nvidia-smi"
	case status == systemNotReady:
		reason, fix = "is not ready", "start nvidia-fabricmanager"
	case status == driverMismatch:
		reason, fix = "does not match its kernel module", "restart the machine if the driver was updated; in a container, take cuda-compat off the loader's path"
	case status == notForward:
		reason, fix = "is a forward-compatible one, which this GPU does not support", "take cuda-compat off the loader's path"
	}
	return &Obstacle{Cause: fmt.Errorf("%s %s: %w", subject, reason, err), Fix: fix}
}

// sticky lists the statuses after which every call in the process fails: an uncorrectable error of
// memory or NVLink, a contained one, a kernel's fault or timeout, a lost context, and a lost GPU.
var sticky = []int32{214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 911, 999}

var (
	inUse  atomic.Bool // a GPU has been opened, so a failure is no longer an Obstacle
	broken atomic.Pointer[error]
)

func noteIfSticky(err error) {
	if inUse.Load() && slices.Contains(sticky, Status(err)) {
		broken.CompareAndSwap(nil, &err)
	}
}

// Broken returns the first sticky error of the process, or nil.
func Broken() error {
	if err := broken.Load(); err != nil {
		return *err
	}
	return nil
}
