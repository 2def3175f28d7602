package cuda

import (
	"sync"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
)

// maxStaging bounds a stream's pinned memory. Larger tensors pass through it in pieces.
const maxStaging = 16 << 20

// A mover copies between the host and the device, through pinned memory.
type mover struct {
	active  driver.Stream
	staging []byte
	used    int // the bytes of staging that copies in flight may be reading
}

// drain waits for the stream, which frees the staging memory.
func (m *mover) drain() error {
	m.used = 0
	return m.active.Wait()
}

// reserve returns staging memory for the start of a transfer: all of it, if it is not too large.
func (m *mover) reserve(bytes int) (piece []byte, err error) {
	const pieceBytes = maxStaging / 2 // so that the copy into one can overlap the transfer of the last
	wanted, bytes := min(m.used+bytes, maxStaging), min(bytes, pieceBytes)
	if m.used+bytes > len(m.staging) {
		if err := m.drain(); err != nil {
			return nil, err
		}
		if wanted > len(m.staging) {
			if err := driver.FreePinned(m.staging); err != nil {
				return nil, err
			}
			if m.staging, err = driver.AllocPinned(min(2*wanted, maxStaging)); err != nil {
				return nil, err
			}
		}
	}
	m.used += bytes
	return m.staging[m.used-bytes : m.used], nil
}

// toDevice starts a copy. src may change as soon as it returns.
func (m *mover) toDevice(dst uint64, src []byte) error {
	for done := 0; done < len(src); {
		piece, err := m.reserve(len(src) - done)
		if err != nil {
			return err
		}
		copyInParts(piece, src[done:])
		if err := m.active.Copy(dst+uint64(done), driver.AddressOf(piece), int64(len(piece))); err != nil {
			return err
		}
		done += len(piece)
	}
	return nil
}

// toHost copies, and waits.
func (m *mover) toHost(dst []byte, src uint64) error {
	for done := 0; done < len(dst); {
		piece, err := m.reserve(len(dst) - done)
		if err == nil {
			err = m.active.Copy(driver.AddressOf(piece), src+uint64(done), int64(len(piece)))
		}
		if err == nil {
			err = m.drain()
		}
		if err != nil {
			return err
		}
		copyInParts(dst[done:][:len(piece)], piece)
		done += len(piece)
	}
	return nil
}

// copyInParts fills dst on several cores, since one copies far more slowly than the bus does.
func copyInParts(dst, src []byte) {
	const partBytes = 1 << 20
	if len(dst) < 2*partBytes {
		copy(dst, src)
		return
	}
	var parts sync.WaitGroup
	for start := 0; start < len(dst); start += partBytes {
		parts.Go(func() { copy(dst[start:min(start+partBytes, len(dst))], src[start:]) })
	}
	parts.Wait()
}
