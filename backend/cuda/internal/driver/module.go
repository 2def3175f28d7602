package driver

import (
	"errors"
	"slices"
	"sync/atomic"
	"unsafe"
)

var (
	cuModuleLoadData        = cu("cuModuleLoadData")
	cuModuleUnload          = cu("cuModuleUnload")
	cuModuleGetFunction     = cu("cuModuleGetFunction")
	cuFuncSetAttribute      = cu("cuFuncSetAttribute")
	cuLaunchKernelEx        = cu("cuLaunchKernelEx")
	cuTensorMapEncodeTiled  = cu("cuTensorMapEncodeTiled")
	cuTensorMapEncodeIm2col = cu("cuTensorMapEncodeIm2col")
)

var loads atomic.Int64

// Loads counts the kernels that the process has loaded, wherever they came from.
func Loads() int64 { return loads.Load() }

// A Kernel is a loaded function.
type Kernel struct{ module, function uintptr }

// LoadKernel loads a cubin, and lets its entry point have sharedBytes of dynamic shared memory.
func LoadKernel(cubin []byte, entry string, sharedBytes int) (*Kernel, error) {
	const maxDynamicShared = 8
	k := &Kernel{}
	loads.Add(1)
	if err := cuModuleLoadData.call(uintptr(unsafe.Pointer(&k.module)), uintptr(unsafe.Pointer(unsafe.SliceData(cubin)))); err != nil {
		return nil, err
	}
	err := cuModuleGetFunction.call(uintptr(unsafe.Pointer(&k.function)), k.module, uintptr(unsafe.Pointer(cString(entry))))
	if err == nil && sharedBytes > 0 {
		err = cuFuncSetAttribute.call(k.function, maxDynamicShared, uintptr(sharedBytes))
	}
	if err != nil {
		return nil, errors.Join(err, k.Close())
	}
	return k, nil
}

// IsRefusal reports whether LoadKernel failed because the driver cannot load that code.
func IsRefusal(err error) bool {
	const invalidImage, noBinaryForGPU, unsupportedVersion, invalidSource = 200, 209, 222, 300
	return slices.Contains([]int32{invalidImage, noBinaryForGPU, unsupportedVersion, invalidSource}, Status(err))
}

// Close unloads the kernel.
func (k *Kernel) Close() error { return cuModuleUnload.call(k.module) }

// These mirror CUlaunchConfig and CUlaunchAttribute.
type launchConfig struct {
	grid, block    [3]uint32
	sharedBytes    uint32
	stream         Stream
	attributes     *launchAttribute
	attributeCount uint32
}

type launchAttribute struct {
	id    uint64
	value [16]uint32
}

// A Launch is the shape of one launch.
type Launch struct {
	Blocks, Threads, SharedBytes int
	// Cluster, if above 1, is how many neighbouring blocks run together and can reach one another's shared memory.
	Cluster int
	// Overlap lets the kernel start before the one in front of it has finished. It must then wait
	// for that one itself, before it touches memory.
	Overlap bool
}

// Launch starts the kernel. The parameters are copied before it returns.
func (k *Kernel) Launch(s Stream, l Launch, parameters ...[]uint64) error {
	const clusterDimension, programmaticSerialization = 4, 6
	var call struct { // one allocation
		config     launchConfig
		attributes [2]launchAttribute
		start      [1]*uint64
	}
	attributes, starts := call.attributes[:0], call.start[:0]
	if l.Overlap {
		attributes = append(attributes, launchAttribute{programmaticSerialization, [16]uint32{1}})
	}
	if l.Cluster > 1 {
		attributes = append(attributes, launchAttribute{clusterDimension, [16]uint32{uint32(l.Cluster), 1, 1}})
	}
	call.config = launchConfig{
		grid: [3]uint32{uint32(l.Blocks), 1, 1}, block: [3]uint32{uint32(l.Threads), 1, 1}, sharedBytes: uint32(l.SharedBytes), stream: s,
		attributes: &call.attributes[0], attributeCount: uint32(len(attributes)),
	}
	for _, words := range parameters {
		starts = append(starts, &words[0])
	}
	return cuLaunchKernelEx.call(uintptr(unsafe.Pointer(&call.config)), k.function, uintptr(unsafe.Pointer(&starts[0])), 0)
}

// The CUtensorMapDataType of the elements that tensor maps move.
const (
	MapBits8  = 0
	MapBits16 = 1
	MapBits32 = 2
	MapTF32   = 11 // float32, rounded as it loads
)

// A TensorMap is the arguments of a map with the 128-byte swizzle, which gives zeros beyond the
// tensor. With Lower and Upper it is an im2col map, and Box holds its channels and pixels.
type TensorMap struct {
	Elements       int
	Address        uint64
	Shape, Strides []uint64
	Box, Steps     []uint32
	Lower, Upper   []int32
}

// Encode returns the map as a kernel takes it.
func (g *GPU) Encode(m TensorMap) ([]uint64, error) {
	const words, alignment = 16, 128
	const noInterleave, swizzle128, promote128, fillZeros = 0, 3, 2, 0
	room := make([]uint64, 2*words)
	out := room[-uintptr(unsafe.Pointer(&room[0]))%alignment/8:][:words]
	var err error
	if m.Lower == nil {
		steps := [5]uint32{1, 1, 1, 1, 1}
		err = cuTensorMapEncodeTiled.call(uintptr(unsafe.Pointer(&out[0])), uintptr(m.Elements), uintptr(len(m.Shape)), uintptr(m.Address),
			uintptr(unsafe.Pointer(&m.Shape[0])), uintptr(unsafe.Pointer(&m.Strides[0])), uintptr(unsafe.Pointer(&m.Box[0])),
			uintptr(unsafe.Pointer(&steps)), noInterleave, swizzle128, promote128, fillZeros)
	} else {
		err = cuTensorMapEncodeIm2col.call(uintptr(unsafe.Pointer(&out[0])), uintptr(m.Elements), uintptr(len(m.Shape)), uintptr(m.Address),
			uintptr(unsafe.Pointer(&m.Shape[0])), uintptr(unsafe.Pointer(&m.Strides[0])), uintptr(unsafe.Pointer(&m.Lower[0])),
			uintptr(unsafe.Pointer(&m.Upper[0])), uintptr(m.Box[0]), uintptr(m.Box[1]), uintptr(unsafe.Pointer(&m.Steps[0])),
			noInterleave, swizzle128, promote128, fillZeros)
	}
	// Drivers up to CUDA 13.1 set a bit that makes the hardware read beyond a tensor under 128 KiB.
	extent := uint64(0)
	for i, stride := range m.Strides {
		extent = max(extent, stride*m.Shape[i+1])
	}
	if g.DriverVersion <= 13010 && extent < 128<<10 {
		out[1] &^= 1 << 21
	}
	return out, err
}
