package driver

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/trident-compiler/trident/diag"
)

var cudaLibrary = &library{what: "the NVIDIA driver", sonames: func() []string { return []string{"libcuda.so.1"} }, sticks: true,
	advice: "install NVIDIA's driver, version 525 or later; in a container, pass --gpus all"}

// FindDriver looks for the driver.
func FindDriver() Search { return cudaLibrary.load() }

var cuGetErrorString = &function{library: cudaLibrary, name: "cuGetErrorString"}

func cu(name string) *function {
	return &function{library: cudaLibrary, name: name, describe: func(status int32) string {
		var text *byte
		_, _ = cuGetErrorString.raw(uintptr(status), uintptr(unsafe.Pointer(&text))) // without it there is still the number
		return fmt.Sprintf("%s (CUDA error %d)", staticString(text), status)
	}}
}

var (
	cuInit                   = cu("cuInit")
	cuDriverGetVersion       = cu("cuDriverGetVersion")
	cuDeviceGetCount         = cu("cuDeviceGetCount")
	cuDeviceGet              = cu("cuDeviceGet")
	cuDeviceGetName          = cu("cuDeviceGetName")
	cuDeviceGetAttribute     = cu("cuDeviceGetAttribute")
	cuDevicePrimaryCtxRetain = cu("cuDevicePrimaryCtxRetain")
	cuCtxPushCurrent         = cu("cuCtxPushCurrent_v2")
	cuCtxPopCurrent          = cu("cuCtxPopCurrent_v2")
	cuMemGetInfo             = cu("cuMemGetInfo_v2")
	cuMemAlloc               = cu("cuMemAlloc_v2")
	cuMemFree                = cu("cuMemFree_v2")
	cuMemHostAlloc           = cu("cuMemHostAlloc")
	cuMemFreeHost            = cu("cuMemFreeHost")
)

// A GPU is a device with its primary context, which is kept for the life of the process.
// Everything else in this package is called between its Enter and Leave.
type GPU struct {
	Ordinal       int
	Name          string
	Capability    int // 90 for sm_90
	Processors    int
	SharedBytes   int // the most that one block may have
	DriverVersion int // 13000 for CUDA 13.0
	device        uintptr
	context       uintptr
}

// Count returns the number of GPUs.
var Count = sync.OnceValues(func() (int, error) {
	var count int32
	err := cuInit.call(0)
	if err == nil {
		err = cuDeviceGetCount.call(uintptr(unsafe.Pointer(&count)))
	}
	return int(count), err
})

var opened = struct {
	sync.Mutex
	gpus map[int]*GPU
}{gpus: map[int]*GPU{}}

// Version returns the driver's version of CUDA, as 13000 for 13.0. It works where no GPU does.
func Version() (int, error) {
	var version int32
	err := cuDriverGetVersion.call(uintptr(unsafe.Pointer(&version)))
	return int(version), err
}

// VersionText returns "13.0" for 13000.
func VersionText(version int) string { return fmt.Sprintf("%d.%d", version/1000, version%1000/10) }

// The oldest GPU and driver that Trident runs on.
const (
	OldestCapability = 80
	oldestDriver     = 12000
)

// Open returns the GPU with an ordinal, or an *Obstacle.
func Open(ordinal int) (*GPU, error) {
	opened.Lock()
	defer opened.Unlock()
	if g := opened.gpus[ordinal]; g != nil {
		return g, nil
	}
	count, err := Count()
	if err != nil {
		return nil, obstacle("the NVIDIA driver", err)
	}
	if ordinal < 0 || ordinal >= count {
		return nil, &Obstacle{Absent: true, Cause: fmt.Errorf("there is no GPU %d: the driver sees %d", ordinal, count)}
	}
	g, err := describe(ordinal)
	switch {
	case err != nil:
		return nil, obstacle(fmt.Sprintf("GPU %d", ordinal), err)
	case g.Capability < OldestCapability:
		return nil, &Obstacle{Cause: fmt.Errorf("%s is sm_%d, and Trident needs sm_%d or later", g.Name, g.Capability, OldestCapability), Fix: "choose a newer GPU with -gpu=N"}
	case g.DriverVersion < oldestDriver:
		return nil, &Obstacle{Cause: fmt.Errorf("the driver of %s is for CUDA %s, and Trident needs %s or later", g.Name, VersionText(g.DriverVersion), VersionText(oldestDriver)),
			Fix: "install NVIDIA's driver, version 525 or later"}
	}
	if err := cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&g.context)), g.device); err != nil {
		return nil, obstacle(g.Name, err)
	}
	opened.gpus[ordinal] = g
	inUse.Store(true)
	return g, nil
}

// describe returns a GPU that has no context yet.
func describe(ordinal int) (*GPU, error) {
	var device int32
	version, err := Version()
	err = errors.Join(err, cuDeviceGet.call(uintptr(unsafe.Pointer(&device)), uintptr(ordinal)))
	attribute := func(which uintptr) int {
		var value int32
		err = cmp.Or(err, cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&value)), which, uintptr(device)))
		return int(value)
	}
	const processors, major, minor, sharedOptIn = 16, 75, 76, 97
	g := &GPU{Ordinal: ordinal, Capability: 10*attribute(major) + attribute(minor), Processors: attribute(processors), SharedBytes: attribute(sharedOptIn),
		DriverVersion: version, device: uintptr(device)}
	name := make([]byte, 256)
	err = cmp.Or(err, cuDeviceGetName.call(uintptr(unsafe.Pointer(&name[0])), uintptr(len(name)), g.device))
	g.Name = goString(name)
	return g, err
}

// Enter pins the goroutine to its thread, and makes the GPU current there.
func (g *GPU) Enter() error {
	runtime.LockOSThread()
	err := cuCtxPushCurrent.call(g.context)
	if err != nil {
		runtime.UnlockOSThread()
	}
	return err
}

// Leave gives the thread back the context that it had.
func (g *GPU) Leave() {
	_ = cuCtxPopCurrent.call(0) // it fails only if Enter did
	runtime.UnlockOSThread()
}

// Do runs work between Enter and Leave.
func (g *GPU) Do(work func() error) error {
	if err := g.Enter(); err != nil {
		return err
	}
	defer g.Leave()
	return work()
}

// Memory returns the free and total bytes.
func (g *GPU) Memory() (free, total int64, err error) {
	err = cuMemGetInfo.call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, total, err
}

// Alloc returns device memory, or a *diag.MemoryError.
func (g *GPU) Alloc(bytes int64) (address uint64, err error) {
	err = cuMemAlloc.call(uintptr(unsafe.Pointer(&address)), uintptr(max(bytes, 1)))
	if Status(err) == outOfMemory {
		free, _, _ := g.Memory()
		return 0, &diag.MemoryError{Device: g.Name, Needed: bytes, Free: free}
	}
	return address, err
}

// Free releases device memory that no work in flight uses.
func Free(address uint64) error { return cuMemFree.call(uintptr(address)) }

// AllocPinned returns page-locked host memory, which kernels can reach at the same address.
func AllocPinned(bytes int) ([]byte, error) {
	const portableAndMapped = 1 | 2
	var start *byte
	if err := cuMemHostAlloc.call(uintptr(unsafe.Pointer(&start)), uintptr(bytes), portableAndMapped); err != nil {
		return nil, err
	}
	return unsafe.Slice(start, bytes), nil
}

// AddressOf returns where pinned memory is.
func AddressOf(pinned []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(pinned))))
}

// FreePinned releases what AllocPinned returned. It does nothing for nil.
func FreePinned(pinned []byte) error {
	if pinned == nil {
		return nil
	}
	return cuMemFreeHost.call(uintptr(AddressOf(pinned)))
}
