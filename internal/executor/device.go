package executor

import (
	"errors"
	"fmt"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cpu"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/environment"
	"github.com/trident-compiler/trident/target"
)

// openDevice takes the device that the target asks for, and records which it was.
func (e *Engine) openDevice(options Options) (err error) {
	var device backend.Device
	asked := e.target.Device
	insists := asked == target.CUDA && e.sourceOf("device") != environment.FromFile
	if asked != target.CPU {
		device, err = cuda.New(e.target)
		switch {
		case err == nil:
			e.target.Device = target.CUDA
		case !errors.Is(err, cuda.ErrUnavailable) || insists:
			return err
		case asked != target.CUDA:
			e.notes = append(e.notes, "no usable GPU was found, so the CPU was taken")
		}
	}
	if device == nil {
		if device, err = cpu.New(e.target); err != nil {
			return err
		}
		if e.target.Device = target.CPU; e.target.Precision != "" && e.target.Precision != target.FP32 {
			e.notes = append(e.notes, fmt.Sprintf("the CPU computes in fp32, not in %s", e.target.Precision))
		}
	}
	e.devices = []backend.Device{device}
	if asked == target.CUDA && options.Device != "" && options.Device != device.Name() {
		e.notes = append(e.notes, fmt.Sprintf("the engine was built on %s, and has been rebuilt for %s", options.Device, device.Name()))
	}
	return nil
}

func (e *Engine) sourceOf(key string) string {
	for _, s := range e.settings {
		if s.Key == key {
			return s.Source
		}
	}
	return ""
}
