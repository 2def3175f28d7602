package cuda

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
)

// ErrUnavailable is in the error of anything that needs a GPU where Trident can use none.
var ErrUnavailable = errors.New("no usable CUDA GPU")

type unavailable struct{ *driver.Obstacle }

func (u unavailable) Is(err error) bool { return err == ErrUnavailable }

func (u unavailable) Error() string {
	problem := fmt.Sprintf("%v: %v", ErrUnavailable, u.Cause)
	if !u.Absent {
		problem = u.Reason()
	}
	return fmt.Sprintf("%s\n  fix: %s; or use the target cpu", problem, cmp.Or(u.Fix, `"trident doctor" says what is missing`))
}

// Reason is one line, for a note: that no GPU was found, or why the one that is there cannot be used.
func (u unavailable) Reason() string {
	if u.Absent {
		return "no usable GPU was found"
	}
	return fmt.Sprintf("the GPU cannot be used (%v)", u.Cause)
}

// Broken returns nil, or the error after which CUDA fails every call of this process, such as a
// kernel's fault or a memory error that could not be corrected. Only a new process mends that.
func Broken() error {
	if err := driver.Broken(); err != nil {
		return fmt.Errorf("the GPU has failed: %w\n  fix: start the process again", err)
	}
	return nil
}

func open(ordinal int) (*driver.GPU, error) {
	gpu, err := driver.Open(ordinal)
	if obstacle, ok := errors.AsType[*driver.Obstacle](err); ok {
		return nil, unavailable{obstacle}
	}
	return gpu, err
}

// compiledArchitecture returns what NVRTC compiles for to serve a GPU, or why it cannot serve it.
func compiledArchitecture(gpu *driver.GPU) (int, *driver.Obstacle) {
	compiler, err := driver.NVRTC()
	architecture := 0
	if err == nil {
		architecture, err = compiler.ArchitectureFor(gpu.Capability)
	}
	if err != nil {
		return 0, &driver.Obstacle{Cause: fmt.Errorf("kernels must be compiled for %s, but %w", gpu.Name, err), Fix: driver.FindNVRTC().Advice}
	}
	return architecture, nil
}
