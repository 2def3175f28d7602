package builder

import (
	"errors"
	"slices"

	"github.com/trident-compiler/trident/backend"
	"github.com/trident-compiler/trident/backend/cuda"
	"github.com/trident-compiler/trident/internal/format/store"
	"github.com/trident-compiler/trident/target"
)

// openDevice takes the device that the target asks for, and records which it was.
func (b *build) openDevice(host backend.Device) error {
	if asked := b.Target.Device; asked != target.CPU {
		insists := asked == target.CUDA && !b.inherits("device")
		switch device, err := b.openGPU(); {
		case err == nil:
			b.device, b.Target.Device = device, target.CUDA
			return nil
		case !errors.Is(err, cuda.ErrUnavailable) || insists:
			return err
		default:
			b.notef("%s, so the CPU was taken", WhyNoGPU(err))
		}
	}
	if b.device, b.Target.Device = host, target.CPU; !slices.Contains([]target.Precision{"", target.FP32, target.INT8}, b.Target.Precision) {
		b.notef("the CPU computes in fp32, not in %s", b.Target.Precision)
	}
	return nil
}

// WhyNoGPU returns one line for an error that holds [cuda.ErrUnavailable].
func WhyNoGPU(err error) string {
	var cause interface{ Reason() string }
	if errors.As(err, &cause) {
		return cause.Reason()
	}
	return err.Error()
}

// openGPU gives up, where it must, the settings of an engine file that suit only the machine it was built on.
func (b *build) openGPU() (backend.Device, error) {
	device, err := cuda.New(b.Target)
	if err == nil {
		return device, nil
	}
	portable := b.Target
	if b.inherits("gpu") {
		portable.GPU = 0
	}
	if b.inherits("tactic") {
		portable.Tactic = ""
	}
	if portable.String() != b.Target.String() {
		device, err = cuda.New(portable)
	}
	if err != nil && portable.Precision == target.FP8 && b.inherits("precision") {
		portable.Precision = target.FP16
		device, err = cuda.New(portable)
	}
	if err == nil {
		b.notef("this machine cannot serve the engine's target %q, so %q was taken", b.Target, portable)
		b.Target = portable
	}
	return device, err
}

// noteChanges says how a loaded engine differs from the one that was saved.
func (b *build) noteChanges(saved *store.Contents) {
	was, _ := target.Parse(saved.Target)
	if here := b.device.Name(); saved.Device != here && (was.Device == target.CUDA || b.Target.Device == target.CUDA) {
		b.notef("the engine was built on %s, and has been rebuilt for %s", saved.Device, here)
	}
	if saved.Compiler != "" && saved.Compiler != Version() {
		b.notef("the engine was built by Trident %s, and has been rebuilt by %s", saved.Compiler, Version())
	}
	if n := b.cache.produced.Load(); n > 0 {
		b.notef("%d kernels and timings were not in the file; save the engine again to keep them", n)
	}
}
