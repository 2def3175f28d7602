package driver

import (
	"errors"
	"unsafe"
)

var (
	cuStreamCreate       = cu("cuStreamCreate")
	cuStreamDestroy      = cu("cuStreamDestroy_v2")
	cuStreamSynchronize  = cu("cuStreamSynchronize")
	cuMemcpyAsync        = cu("cuMemcpyAsync")
	cuMemsetD8Async      = cu("cuMemsetD8Async")
	cuStreamBeginCapture = cu("cuStreamBeginCapture_v2")
	cuStreamEndCapture   = cu("cuStreamEndCapture")
	cuGraphInstantiate   = cu("cuGraphInstantiateWithFlags")
	cuGraphDestroy       = cu("cuGraphDestroy")
	cuGraphLaunch        = cu("cuGraphLaunch")
	cuGraphExecDestroy   = cu("cuGraphExecDestroy")
	cuEventCreate        = cu("cuEventCreate")
	cuEventRecord        = cu("cuEventRecord")
	cuEventElapsedTime   = cu("cuEventElapsedTime")
	cuEventDestroy       = cu("cuEventDestroy_v2")
)

// A Stream is a CUstream.
type Stream uintptr

// Default is CU_STREAM_LEGACY. Its work is ordered with that of every stream but the non-blocking ones.
const Default Stream = 1

// NewStream returns a stream that does not wait for the default one.
func NewStream() (s Stream, err error) {
	const nonBlocking = 1
	err = cuStreamCreate.call(uintptr(unsafe.Pointer(&s)), nonBlocking)
	return s, err
}

// Close destroys the stream.
func (s Stream) Close() error { return cuStreamDestroy.call(uintptr(s)) }

// Wait returns when the stream's work is done.
func (s Stream) Wait() error { return cuStreamSynchronize.call(uintptr(s)) }

// Copy starts a copy between addresses that are each on the device or in pinned memory.
func (s Stream) Copy(dst, src uint64, bytes int64) error {
	if bytes == 0 {
		return nil
	}
	return cuMemcpyAsync.call(uintptr(dst), uintptr(src), uintptr(bytes), uintptr(s))
}

// Fill starts setting each byte of device memory.
func (s Stream) Fill(dst uint64, value byte, bytes int64) error {
	return cuMemsetD8Async.call(uintptr(dst), uintptr(value), uintptr(bytes), uintptr(s))
}

// A Graph is an executable CUDA graph.
type Graph uintptr

// Capture records what work puts in the stream, without running it.
func (s Stream) Capture(work func() error) (Graph, error) {
	const relaxed = 2 // other threads go on allocating meanwhile
	if err := cuStreamBeginCapture.call(uintptr(s), relaxed); err != nil {
		return 0, err
	}
	var recorded uintptr
	var graph Graph
	err := errors.Join(work(), cuStreamEndCapture.call(uintptr(s), uintptr(unsafe.Pointer(&recorded))))
	if err == nil {
		err = cuGraphInstantiate.call(uintptr(unsafe.Pointer(&graph)), recorded, 0)
	}
	if recorded != 0 {
		err = errors.Join(err, cuGraphDestroy.call(recorded))
	}
	return graph, err
}

// Launch starts the graph.
func (g Graph) Launch(s Stream) error { return cuGraphLaunch.call(uintptr(g), uintptr(s)) }

// Close destroys the graph, once any launch of it is done. It does nothing for 0.
func (g Graph) Close() error {
	if g == 0 {
		return nil
	}
	return cuGraphExecDestroy.call(uintptr(g))
}

// Time returns the seconds that the device spends on what work puts in the stream.
func (s Stream) Time(work func() error) (seconds float64, err error) {
	var events [2]uintptr
	for i := range events {
		if err := cuEventCreate.call(uintptr(unsafe.Pointer(&events[i])), 0); err != nil {
			return 0, err
		}
		defer func() { err = errors.Join(err, cuEventDestroy.call(events[i])) }()
	}
	var milliseconds float32
	err = errors.Join(cuEventRecord.call(events[0], uintptr(s)), work(), cuEventRecord.call(events[1], uintptr(s)), s.Wait(),
		cuEventElapsedTime.call(uintptr(unsafe.Pointer(&milliseconds)), events[0], events[1]))
	return float64(milliseconds) / 1e3, err
}
