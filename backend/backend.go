// Package backend is the contract between the engine and a device; packages cpu and cuda
// implement it. Its types refer to Trident's internal packages, so programs have no use for it.
//
// A device sees only straight runs of steps. The engine owns control flow, sizes that depend on
// data, the layout of the arena and the cache of bindings.
package backend

import (
	"context"

	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/internal/sym"
	"github.com/trident-compiler/trident/tensor"
)

// Alignment is the multiple of bytes at which temporary buffers and scratch space start.
const Alignment = 256

// A Device compiles and runs the steps of one engine. It is safe for concurrent use.
type Device interface {
	// Name says what the device is, for people.
	Name() string
	// Compile prepares each run of steps, and packs their constants. It is called once.
	// The device keeps no reference to the Data of a constant that it has packed.
	Compile(ctx context.Context, runs [][]*plan.Step, cache Cache) ([]Executable, error)
	// ConstantBytes returns the memory that constants take since Compile, packed or not.
	ConstantBytes() int64
	// NewStream returns what one caller at a time needs to run things.
	NewStream() (Stream, error)
	// Close releases all that Compile made. Every stream has been closed.
	Close() error
}

// A Cache keeps what is slow to make again, such as compiled kernels and timings. It is saved
// with the engine. A key covers everything that its value depends on.
type Cache interface {
	// Get returns the value under key, calling produce if there is none. The first value stands.
	Get(key string, produce func() ([]byte, error)) ([]byte, error)
}

// An Executable is a compiled run of steps. It does not change after the build.
type Executable interface {
	// Scratch returns the bytes of arena that a step needs for itself while it runs.
	Scratch(step int) sym.Expr
	// Tactic names the kernel of a step, for reports.
	Tactic(step int) string
	// Bind fixes the sizes and places for use on one stream. It never compiles.
	Bind(s Stream, layout *Layout) (Binding, error)
}

// A Tuner is an Executable that can choose among its kernels by timing them.
type Tuner interface {
	// Tune is called during the build, for several sizes. Where the cache has no timings it calls
	// bind, whose blocks hold nothing in particular. Its choices do not change any result.
	Tune(ctx context.Context, sizes []int64, cache Cache, bind func() (Binding, []Memory, error)) error
}

// A Layout gives the concrete sizes of a run of steps, and says where its buffers are.
type Layout struct {
	Sizes   []int64 // by symbol ID
	Buffers []Place // by buffer ID; meaningless for constants
	Scratch []Place // by step
}

// A Place is a byte offset into one of the blocks that are given to Launch.
type Place struct {
	Block  int
	Offset int64
}

// A Binding is an Executable at concrete sizes.
type Binding interface {
	// Launch starts the steps, and need not wait for them. Blocks may differ from call to call.
	// In a steady state it allocates nothing.
	Launch(ctx context.Context, blocks []Memory) error
	// Profile runs the steps one at a time, and returns the seconds that each took.
	Profile(ctx context.Context, blocks []Memory) ([]float64, error)
	Close()
}

// Memory is the start of a block: Host on the CPU, Address on any other device.
type Memory struct {
	Host    []byte
	Address uint64
}

// At returns the memory that starts offset bytes into m.
func (m Memory) At(offset int64) Memory {
	if m.Address != 0 {
		return Memory{Address: m.Address + uint64(offset)}
	}
	return Memory{Host: m.Host[offset:]}
}

// A Detacher is a Stream whose work can go on after the call that started it.
type Detacher interface {
	// Detach takes the place of a call's last Wait. The stream's later work comes after this call's,
	// and a later Wait or Detach reports what goes wrong in it.
	Detach() error
}

// A Replayer is a Stream that can repeat what it has done without the host.
type Replayer interface {
	// Replay calls work, or repeats its effect on the device. The work only launches and copies, and
	// all of its sizes and addresses follow from the owner and the key.
	Replay(owner any, key []int64, work func() error) error
}

// DefaultStream is CUDA's handle for its default stream, which callers know as 0.
const DefaultStream = 1

// A Stream does work in order. One goroutine uses it at a time, between Begin and End.
type Stream interface {
	// Begin starts a call. If external is not 0, it is a stream of the caller's to work on.
	Begin(external uintptr) error
	End()

	// Alloc returns uninitialised memory at a multiple of Alignment, or a *diag.MemoryError.
	Alloc(bytes int64) (Memory, error)
	// Free releases memory once the work started so far is done with it.
	Free(m Memory)
	// Share returns t's own memory if steps can use it in place.
	Share(t *tensor.Tensor) (Memory, bool)
	// NewTensor returns an uninitialised tensor that Share accepts, and that outlives the stream.
	NewTensor(dtype tensor.DType, shape []int) (*tensor.Tensor, error)

	// Upload copies all of a tensor, wherever it is, to dst.
	Upload(dst Memory, src *tensor.Tensor) error
	// Download fills a tensor, wherever it is, from src. A host tensor is filled on return.
	Download(dst *tensor.Tensor, src Memory) error
	Copy(dst, src Memory, bytes int64) error

	// Wait returns when all work is done, with a *diag.IndexError if a step met a bad index.
	Wait() error
	Close() error
}
