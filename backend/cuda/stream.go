package cuda

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/diag"
	"github.com/trident-compiler/trident/tensor"
)

type stream struct {
	*device
	mover
	own        driver.Stream
	report     []byte // pinned: a kernel writes the site, the index and the size of a bad index here
	capturing  bool
	recording  bool // bindings launch plainly, as part of a Replay
	recordings []recording
	cold       bool  // the next kernel overlaps with nothing, like the first of a call
	follows    bool  // the call comes after the caller's work on the device
	pending    error // from something that could not return it
	// left marks the end of the last call that did not wait. Until something has waited, that call may
	// still be using the arenas, so the next one comes after it, on whichever stream.
	left     driver.Event
	leftIn   driver.Stream
	inFlight bool
}

func (d *device) NewStream() (backend.Stream, error) { return d.newStream() }

func (d *device) newStream() (*stream, error) {
	s := &stream{device: d}
	err := d.gpu.Do(func() (err error) {
		if s.own, err = driver.NewStream(); err != nil {
			return err
		}
		if s.report, err = driver.AllocPinned(24); err != nil {
			return errors.Join(err, s.own.Close())
		}
		clear(s.report)
		if s.left, err = driver.NewEvent(); err != nil {
			return errors.Join(err, s.own.Close(), driver.FreePinned(s.report))
		}
		return nil
	})
	s.active = s.own
	return s, err
}

func (s *stream) note(err error) { s.pending = errors.Join(s.pending, err) }

func (s *stream) Begin(external uintptr) error {
	s.active, s.follows = cmp.Or(driver.Stream(external), s.own), external != 0
	s.cold = external != 0 // the kernel before it is not one of ours
	// The handle of any other stream may since have come to mean another.
	inOrder := s.active == driver.Default && s.leftIn == driver.Default
	if err := s.gpu.Enter(); err != nil || !s.inFlight || inOrder {
		return err
	}
	err := s.active.Follow(s.left)
	if err != nil {
		s.End()
	}
	return err
}

func (s *stream) Detach() error {
	// Only a wait makes sure that a kernel's report is whole.
	if s.pending != nil || binary.LittleEndian.Uint64(s.report) != 0 || s.left.Record(s.active) != nil {
		return s.Wait()
	}
	s.inFlight, s.leftIn = true, s.active
	return nil
}

func (s *stream) End() {
	s.active = s.own
	s.gpu.Leave()
}

func (s *stream) Alloc(bytes int64) (backend.Memory, error) {
	address, err := s.gpu.Alloc(bytes)
	return backend.Memory{Address: address}, err
}

func (s *stream) Free(m backend.Memory) { s.note(errors.Join(s.drain(), driver.Free(m.Address))) }

// vectorBytes is the alignment that kernels assume of a buffer.
const vectorBytes = 16

func (s *stream) Share(t *tensor.Tensor) (backend.Memory, bool) {
	if t.Device() != nil && !s.follows {
		// Every tensor of a call comes here first. The call waits for its own work anyway, so waiting
		// on the host costs less than an event would.
		s.follows = true
		s.note(driver.Default.Wait())
	}
	m, ours := t.Device().(*memory)
	if !ours || m.gpu != s.gpu || t.Len() == 0 {
		return backend.Memory{}, false
	}
	address := m.Address()
	return backend.Memory{Address: address}, address != 0 && address%vectorBytes == 0
}

func (s *stream) NewTensor(dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	return newTensor(s.gpu, dtype, shape)
}

func (s *stream) Upload(dst backend.Memory, src *tensor.Tensor) error {
	if src.Device() == nil {
		return s.toDevice(dst.Address, src.Bytes())
	}
	address, err := addressOf(src)
	if err != nil {
		return err
	}
	return s.active.Copy(dst.Address, address, byteSize(src))
}

func (s *stream) Download(dst *tensor.Tensor, src backend.Memory) error {
	if dst.Device() == nil {
		return s.toHost(dst.Bytes(), src.Address)
	}
	address, err := addressOf(dst)
	if err != nil {
		return err
	}
	return s.active.Copy(address, src.Address, byteSize(dst))
}

func (s *stream) Copy(dst, src backend.Memory, bytes int64) error {
	return s.active.Copy(dst.Address, src.Address, bytes)
}

func (s *stream) Wait() error {
	err := errors.Join(s.pending, s.drain())
	earlier := s.inFlight
	s.pending, s.inFlight = nil, false
	field := func(i int) int64 { return int64(binary.LittleEndian.Uint64(s.report[8*i:])) }
	if site := field(0); site != 0 {
		var bad error = &diag.IndexError{Node: s.sites[site-1], Index: field(1), Size: field(2)}
		if earlier {
			bad = fmt.Errorf("in this call, or an earlier one that did not wait for the GPU: %w", bad)
		}
		err = cmp.Or(err, bad)
		clear(s.report)
	}
	return err
}

func (s *stream) Close() error {
	return s.gpu.Do(func() error {
		for _, r := range s.recordings {
			s.note(r.close())
		}
		return errors.Join(s.pending, s.own.Wait(), s.own.Close(), s.left.Close(), driver.FreePinned(s.report), driver.FreePinned(s.staging))
	})
}

func (s *stream) capture(work func() error) (driver.Graph, error) {
	s.capturing = true
	defer func() { s.capturing = false }()
	return s.own.Capture(work)
}

// timeRepeated returns the seconds that work takes when it is replayed back to back from a graph.
func (s *stream) timeRepeated(repeats int, work func() error) (seconds float64, err error) {
	var g graph
	defer func() { err = errors.Join(err, g.close()) }()
	repeated := func() (err error) {
		for i := 0; i < repeats && err == nil; i++ {
			err = work()
		}
		return err
	}
	seconds = math.Inf(1)
	for range 2 {
		// The untimed launch keeps the device busy while the timed one is sent.
		if err := s.launchGraph(&g, repeated); err != nil {
			return 0, err
		}
		taken, err := s.active.Time(func() error { return s.launchGraph(&g, repeated) })
		if err != nil {
			return 0, err
		}
		seconds = min(seconds, taken/float64(repeats))
	}
	return seconds, nil
}
