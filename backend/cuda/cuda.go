// Package cuda is the back end for NVIDIA GPUs, from sm_80 on, under Linux. It loads the driver and
// NVRTC when it is first used, so a program that imports it needs no cgo, and starts without a GPU.
//
// Programs use it to keep tensors on the GPU, through [GPU], and to find out what is installed,
// through [Diagnose].
package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/ir"
	"github.com/trident-compiler/trident/internal/plan"
	"github.com/trident-compiler/trident/target"
)

// A device is one engine's share of a GPU.
type device struct {
	gpu     *driver.GPU
	machine *kernel.Machine

	// Compile fills these, and they do not change afterwards.
	modules   map[[2]string]*driver.Kernel // by source and entry point
	loaded    map[*kernel.Kernel]loadedKernel
	sites     []string // the origins of index checks; a kernel reports its position here plus 1
	blocks    []*block // that hold the constants, which other engines may share
	constants map[*plan.Buffer]uint64
	tuned     map[*kernel.Stage][]timing
	lt        driver.Lt
}

type loadedKernel struct {
	*driver.Kernel
	firstSite int
	// The constants that the steps after it read, up to those of the next product.
	ahead, aheadBytes uint64
}

// New returns the device that an engine compiles for and runs on. Programs have no use for it.
func New(t target.Target) (backend.Device, error) {
	var compiler sync.WaitGroup
	if driver.FindDriver().Err == nil {
		compiler.Go(func() { driver.FindNVRTC() }) // it loads while the context is made
	}
	gpu, err := open(t.GPU)
	if compiler.Wait(); err != nil {
		return nil, err
	}
	// A saved engine brings its kernels, so only a choice between devices needs the compiler now.
	if _, missing := compiledArchitecture(gpu); missing != nil && t.Device != target.CUDA {
		return nil, unavailable{missing}
	}
	if t.Tactic == target.WGMMA && gpu.Capability != 90 {
		return nil, fmt.Errorf("the target asks for -tactic=wgmma, which needs sm_90, but %s is sm_%d", gpu.Name, gpu.Capability)
	}
	if t.Precision == target.FP8 && gpu.Capability < 89 {
		return nil, fmt.Errorf("the target asks for -precision=fp8, which needs sm_89 or later, but %s is sm_%d\n  fix: use -precision=int8, which takes the same calibration, or -precision=fp16", gpu.Name, gpu.Capability)
	}
	d := &device{gpu: gpu}
	startLibrary := sync.OnceValue(func() error { return gpu.Do(d.startLibrary) })
	if t.Tactic == target.CuBLASLt && startLibrary() != nil {
		return nil, fmt.Errorf("the target asks for -tactic=cublaslt, but %w", startLibrary())
	}
	d.machine = &kernel.Machine{Capability: gpu.Capability, Processors: gpu.Processors, SharedBytes: gpu.SharedBytes, Target: t,
		HasCuBLASLt: func() bool { return startLibrary() == nil }}
	return d, nil
}

func (d *device) startLibrary() error {
	handle, err := driver.NewLt()
	if err == nil {
		d.lt = handle
	}
	return err
}

func (d *device) Name() string { return fmt.Sprintf("%s (sm_%d)", d.gpu.Name, d.gpu.Capability) }

// Choose is [backend.Tactics.Choose] for a GPU, which need not be present. Programs have no use for it.
func Choose(n *ir.Node) (tactic string, objection error) { return kernel.Choose(n) }

func (d *device) Close() error {
	return d.gpu.Do(func() (err error) {
		err = d.unload()
		for _, b := range d.blocks {
			if b.leave() {
				err = errors.Join(err, driver.Free(b.address))
			}
		}
		d.blocks = nil
		if d.lt != 0 {
			err = errors.Join(err, d.lt.Close())
		}
		return err
	})
}
