//go:build cu

package cu

// These are the two queries that gorgonia.org/cu lacks.

/*
#cgo LDFLAGS: -lcuda
#include <cuda.h>
#include <stdint.h>

static CUresult stream_context(uintptr_t stream, CUcontext *context) {
	return cuStreamGetCtx((CUstream)stream, context);
}

static CUresult pointer_facts(CUdeviceptr pointer, CUcontext *context, CUdeviceptr *start, size_t *size) {
	CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
	void *results[] = {context, start, size};
	return cuPointerGetAttributes(3, wanted, results, pointer);
}
*/
import "C"

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/engine"
	"github.com/trident-compiler/trident/tensor"
)

// ErrOtherContext is in the error for a buffer or a stream that is not of the primary context.
var ErrOtherContext = errors.New("it belongs to another CUDA context than the GPU's primary one\n  fix: make it inside Context.Do")

// A Context is a hold on a GPU's primary context. It is safe for concurrent use.
type Context struct {
	device  cu.Device
	primary cu.CUContext
	open    atomic.Bool
}

// Open returns the context in which engines on a device run.
func Open(device cu.Device) (*Context, error) {
	primary, err := device.RetainPrimaryCtx()
	if err != nil {
		return nil, fmt.Errorf("opening GPU %d: %w", int(device), err)
	}
	c := &Context{device: device, primary: primary}
	c.open.Store(true)
	return c, nil
}

// Close gives up the hold. Free the buffers and streams that were made in Do first.
func (c *Context) Close() error {
	if !c.open.Swap(false) {
		return nil
	}
	return c.device.ReleasePrimaryCtx()
}

// Do runs work on a locked thread whose current context is the primary one, and then restores the
// thread's own.
func (c *Context) Do(work func() error) (err error) {
	if !c.open.Load() {
		return errors.New("the context is not open")
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := cu.CurrentContext()
	if err != nil {
		return err
	}
	if err := cu.SetCurrentContext(c.primary); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cu.SetCurrentContext(previous)) }()
	return work()
}

// Wrap returns a tensor over the caller's memory, which must outlive it. It checks that the
// allocation is large enough. An engine uses it in place if pointer is a multiple of 16.
func (c *Context) Wrap(pointer cu.DevicePtr, dtype tensor.DType, shape ...int) (t *tensor.Tensor, err error) {
	var (
		owner C.CUcontext
		start C.CUdeviceptr
		size  C.size_t
	)
	err = c.Do(func() error {
		if err := failure(C.pointer_facts(C.CUdeviceptr(pointer), &owner, &start, &size)); err != nil {
			return err
		}
		if size == 0 {
			return errors.New("CUDA did not allocate it")
		}
		if owner != nil && !isCurrent(owner) { // memory from a pool has no context
			return ErrOtherContext
		}
		if t, err = cuda.GPU(c.device).Wrap(uint64(pointer), dtype, shape...); err != nil {
			return err
		}
		if left, needed := uint64(start)+uint64(size)-uint64(pointer), uint64(t.Len()*dtype.Size()); left < needed {
			return fmt.Errorf("%v needs %d bytes, but the allocation has %d from there", t, needed, left)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the buffer at %v: %w", pointer, err)
	}
	return t, nil
}

// Run is [engine.Engine.RunInto] on the caller's stream, after the work that is already in it. It
// waits for the stream. The engine must be on this context's GPU.
func (c *Context) Run(ctx context.Context, e *engine.Engine, stream cu.Stream, outputs []*tensor.Tensor, inputs ...*tensor.Tensor) error {
	if e == nil {
		return errors.New("the engine is nil")
	}
	handle := uintptr(unsafe.Pointer(stream.C()))
	return c.Do(func() error {
		if stream == cu.NoStream { // CUDA cannot capture a graph on the default stream
			if err := stream.Synchronize(); err != nil {
				return err
			}
			return e.RunInto(ctx, outputs, inputs...)
		}
		var owner C.CUcontext
		err := failure(C.stream_context(C.uintptr_t(handle), &owner))
		if err == nil && !isCurrent(owner) {
			err = ErrOtherContext
		}
		if err != nil {
			return fmt.Errorf("the stream: %w", err)
		}
		return e.RunOnStream(ctx, handle, outputs, inputs...)
	})
}

// Pointer returns the address of a tensor on a GPU, or 0. It is valid while t is reachable and open.
func Pointer(t *tensor.Tensor) cu.DevicePtr {
	if t == nil || t.Device() == nil {
		return 0
	}
	return cu.DevicePtr(t.Device().Address())
}

func isCurrent(owner C.CUcontext) bool {
	var current C.CUcontext
	return C.cuCtxGetCurrent(&current) == C.CUDA_SUCCESS && current == owner
}

func failure(result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	var name *C.char
	C.cuGetErrorName(result, &name)
	return fmt.Errorf("CUDA error %d, %s", int(result), C.GoString(name))
}
