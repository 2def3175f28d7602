// Package cpu is the back end that runs on the host's processors, in Go and assembly.
// Programs reach it through a target, and have no need to import it.
package cpu

import (
	"context"
	"fmt"
	"math"
	"runtime"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu/internal/kernel"
	"github.com/trident-compiler/trident/backend/cpu/internal/step"
	"github.com/trident-compiler/trident/internal/host/hostmemory"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/target"
)

type device struct {
	kernels *kernel.Set
	limit   int   // on threads, or 0 to follow GOMAXPROCS
	held    int64 // bytes of constants
}

// New returns the host as a device, with the fastest kernels that its processor can run.
func New(t target.Target) (backend.Device, error) {
	if t.Threads < 0 {
		return nil, fmt.Errorf("the number of threads is %d, but must be positive, or 0 to follow GOMAXPROCS", t.Threads)
	}
	return &device{kernels: kernel.Available()[0], limit: t.Threads}, nil
}

func (d *device) threads() int {
	if d.limit > 0 {
		return d.limit
	}
	return runtime.GOMAXPROCS(0)
}

func (d *device) Name() string {
	if d.threads() == 1 {
		return fmt.Sprintf("cpu (%s, 1 thread)", d.kernels.Name)
	}
	return fmt.Sprintf("cpu (%s, %d threads)", d.kernels.Name, d.threads())
}

// Choose is [backend.Tactics.Choose] for the CPU.
func Choose(n *ir.Node) (tactic string, objection error) { return step.Choose(n) }

// LargestWeight returns the magnitude that weights should be rounded to, for this processor to
// multiply 8-bit integers at its fastest.
func LargestWeight() int {
	if kernel.Available()[0].HasSmallQuads {
		return step.SmallWeights
	}
	return math.MaxInt8
}

func (d *device) Compile(ctx context.Context, runs [][]*plan.Step, _ backend.Cache) (_ []backend.Executable, err error) {
	defer hostmemory.Catch(&err)
	compiler, constants := step.NewCompiler(d.kernels, d.threads()), map[*plan.Buffer][]byte{}
	executables := make([]backend.Executable, len(runs))
	for i, steps := range runs {
		e := &executable{}
		for _, s := range steps {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			compiled, err := compiler.Compile(s)
			if err != nil {
				return nil, err
			}
			e.add(compiled, constants)
		}
		executables[i] = e
	}
	d.held = compiler.PackedBytes()
	for _, data := range constants {
		d.held += int64(len(data))
	}
	return executables, nil
}

func (d *device) ConstantBytes() int64 { return d.held }

func (d *device) NewStream() (backend.Stream, error) {
	return &stream{device: d, latest: map[*executable]*binding{}}, nil
}

func (d *device) Close() error { return nil }
