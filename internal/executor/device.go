package executor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/environment"
	"github.com/trident-compiler/trident/internal/store"
	"github.com/trident-compiler/trident/target"
)

func (e *Engine) notef(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

// openDevice takes the device that the target asks for, and records which it was.
func (e *Engine) openDevice() (err error) {
	var device backend.Device
	if asked := e.target.Device; asked != target.CPU {
		insists := asked == target.CUDA && !e.inherits("device")
		switch device, err = e.openGPU(); {
		case err == nil:
			e.target.Device = target.CUDA
		case !errors.Is(err, cuda.ErrUnavailable) || insists:
			return err
		default:
			e.notef("no usable GPU was found, so the CPU was taken")
		}
	}
	if device == nil {
		if device, err = cpu.New(e.target); err != nil {
			return err
		}
		if e.target.Device = target.CPU; e.target.Precision != "" && e.target.Precision != target.FP32 {
			e.notef("the CPU computes in fp32, not in %s", e.target.Precision)
		}
	}
	e.devices = []backend.Device{device}
	return nil
}

// openGPU gives up, where it must, the settings of an engine file that suit only the machine it was built on.
func (e *Engine) openGPU() (backend.Device, error) {
	device, err := cuda.New(e.target)
	portable := e.target
	if e.inherits("gpu") {
		portable.GPU = 0
	}
	if e.inherits("tactic") {
		portable.Tactic = ""
	}
	if err == nil || portable.String() == e.target.String() {
		return device, err
	}
	if device, err = cuda.New(portable); err == nil {
		e.notef("this machine cannot serve the engine's target %q, so %q was taken", e.target, portable)
		e.target = portable
	}
	return device, err
}

// inherits reports whether a setting comes from an engine file, and not from the user.
func (e *Engine) inherits(key string) bool {
	return slices.ContainsFunc(e.settings, func(s environment.Setting) bool { return s.Key == key && s.Source == environment.FromFile })
}

// noteChanges says how a loaded engine differs from the one that was saved.
func (e *Engine) noteChanges(saved *store.Contents) {
	was, _ := target.Parse(saved.Target)
	if here := e.devices[0].Name(); saved.Device != here && (was.Device == target.CUDA || e.target.Device == target.CUDA) {
		e.notef("the engine was built on %s, and has been rebuilt for %s", saved.Device, here)
	}
	if saved.Compiler != "" && saved.Compiler != compilerVersion() {
		e.notef("the engine was built by Trident %s, and has been rebuilt by %s", saved.Compiler, compilerVersion())
	}
	if n := e.cache.produced.Load(); n > 0 {
		e.notef("%d kernels and timings were not in the file; save the engine again to keep them", n)
	}
}
