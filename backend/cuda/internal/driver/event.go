package driver

import "unsafe"

var cuStreamWaitEvent = cu("cuStreamWaitEvent")

// An Event is a CUevent: a place in a stream's work.
type Event uintptr

// NewEvent returns an event that keeps no time, which makes it cheap to record.
func NewEvent() (e Event, err error) {
	const disableTiming = 2
	err = cuEventCreate.call(uintptr(unsafe.Pointer(&e)), disableTiming)
	return e, err
}

// Record moves the event to the end of the work that is in a stream.
func (e Event) Record(s Stream) error { return cuEventRecord.call(uintptr(e), uintptr(s)) }

// Close destroys the event.
func (e Event) Close() error { return cuEventDestroy.call(uintptr(e)) }

// Follow makes the stream's later work come after the event, without the host waiting.
func (s Stream) Follow(e Event) error { return cuStreamWaitEvent.call(uintptr(s), uintptr(e), 0) }
