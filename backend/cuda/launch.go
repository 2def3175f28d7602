package cuda

import (
	"fmt"
	"math"
	"slices"

	"github.com/trident-compiler/trident/backend/cuda/internal/driver"
	"github.com/trident-compiler/trident/backend/cuda/internal/kernel"
	"github.com/trident-compiler/trident/internal/plan"
)

// A locator returns the address of a buffer.
type locator func(*plan.Buffer) uint64

func (l locator) at(p kernel.Pointer, sizes []int64) uint64 {
	return l(p.Buffer) + uint64(p.Offset.Eval(sizes)*int64(p.Buffer.DType.Size()))
}

// overlaps reports whether kernels may start before their predecessors end, inside graphs too.
func (d *device) overlaps() bool { return d.gpu.Capability >= 90 && d.gpu.DriverVersion >= 12030 }

// launch puts a kernel in a CUDA stream. A bad index is reported to s.
func (d *device) launch(s *stream, into driver.Stream, k *kernel.Kernel, turn int64, sizes []int64, locate locator) error {
	grid := d.machine.Grid(k, sizes, d.overlaps())
	if grid.Blocks <= 0 {
		return nil
	}
	if grid.Blocks > math.MaxInt32 {
		return fmt.Errorf("a %s kernel needs %d blocks, which is more than a GPU can launch", k.Name, grid.Blocks)
	}
	launch := driver.Launch{Blocks: int(grid.Blocks), Threads: k.Threads, SharedBytes: grid.Shared, Cluster: grid.Cluster}
	pointers := make([]uint64, 0, 16)
	for _, p := range k.Pointers {
		pointers = append(pointers, locate.at(p, sizes))
	}
	if k.Arguments != nil {
		for _, arg := range k.Arguments(sizes) {
			pointers = append(pointers, uint64(arg))
		}
		return d.loaded[k].Launch(into, launch, slices.Collect(slices.Chunk(slices.Clone(pointers), 1))...)
	}
	maps, err := d.encodeMaps(k, sizes, locate)
	if err != nil {
		return err
	}
	loaded := d.loaded[k]
	args := k.Args(kernel.Header{Maps: maps, Report: driver.AddressOf(s.report), FirstSite: loaded.firstSite, Turn: turn,
		Ahead: loaded.ahead, AheadBytes: loaded.aheadBytes}, pointers, sizes)
	// A graph is done only when all of its kernels are. A stream promises that only if each waits.
	launch.Overlap, s.cold = d.overlaps() && !s.cold && (s.capturing || !k.Apart), false
	return loaded.Launch(into, launch, args)
}

func (d *device) encodeMaps(k *kernel.Kernel, sizes []int64, locate locator) (words []uint64, err error) {
	for _, describe := range k.Maps {
		m := describe(sizes)
		elements := [...]int{1: driver.MapBits8, 2: driver.MapBits16, 4: driver.MapBits32}[m.Base.Buffer.DType.Size()]
		if m.Rounded {
			elements = driver.MapTF32
		}
		encoded, err := d.gpu.Encode(driver.TensorMap{Elements: elements, Address: locate.at(m.Base, sizes),
			Shape: m.Shape, Strides: m.Strides, Box: m.Box, Steps: m.Steps, Lower: m.Lower, Upper: m.Upper})
		if err != nil {
			return nil, fmt.Errorf("%w, for %+v", err, m)
		}
		words = append(words, encoded...)
	}
	return words, nil
}
