package driver

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

var nvrtcLibrary = &library{what: "NVRTC", sonames: suitingTheDriver("libnvrtc"), sibling: "libnvrtc-builtins.so.1?.?", unsuitable: lacksAGPU,
	advice: "install the CUDA toolkit, conda-forge's cuda-nvrtc or pip's nvidia-cuda-nvrtc (12.1 or later; for a CUDA 12 driver, nvidia-cuda-nvrtc-cu12), and name its folder in " + PathVariable + " if it is not found"}

// FindNVRTC looks for the kernel compiler.
func FindNVRTC() Search { return nvrtcLibrary.load() }

func nvrtc(name string) *function {
	return &function{library: nvrtcLibrary, name: name, describe: func(status int32) string { return fmt.Sprintf("NVRTC error %d", status) }}
}

var (
	nvrtcCreateProgram     = nvrtc("nvrtcCreateProgram")
	nvrtcCompileProgram    = nvrtc("nvrtcCompileProgram")
	nvrtcGetProgramLogSize = nvrtc("nvrtcGetProgramLogSize")
	nvrtcGetProgramLog     = nvrtc("nvrtcGetProgramLog")
	nvrtcGetCUBINSize      = nvrtc("nvrtcGetCUBINSize")
	nvrtcGetCUBIN          = nvrtc("nvrtcGetCUBIN")
	nvrtcDestroyProgram    = nvrtc("nvrtcDestroyProgram")
)

// A Compiler is what one copy of NVRTC can do.
type Compiler struct {
	Version       int   // 12010 for 12.1
	architectures []int // ascending
}

const oldestNVRTC = 12010

// NVRTC describes the copy that was found.
func NVRTC() (Compiler, error) {
	if err := FindNVRTC().Err; err != nil {
		return Compiler{}, err
	}
	return describeNVRTC(nvrtcLibrary.handle), nil
}

func describeNVRTC(handle uintptr) Compiler {
	var major, minor, count int32
	callIfThere(handle, "nvrtcVersion", uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
	callIfThere(handle, "nvrtcGetNumSupportedArchs", uintptr(unsafe.Pointer(&count)))
	known := make([]int32, count+1)
	callIfThere(handle, "nvrtcGetSupportedArchs", uintptr(unsafe.Pointer(&known[0])))
	c := Compiler{Version: int(1000*major + 10*minor)}
	for _, architecture := range known[:count] {
		c.architectures = append(c.architectures, int(architecture))
	}
	return c
}

//go:uintptrescapes
func callIfThere(handle uintptr, name string, args ...uintptr) {
	if address := findSymbol(handle, name); address != 0 {
		invoke(address, args)
	}
}

// ArchitectureFor returns the latest architecture that the compiler knows and whose code a GPU
// runs, which is one of the same major version.
func (c Compiler) ArchitectureFor(capability int) (int, error) {
	if c.Version < oldestNVRTC {
		return 0, fmt.Errorf("NVRTC is %s, and Trident needs %s or later", VersionText(c.Version), VersionText(oldestNVRTC))
	}
	for _, known := range slices.Backward(c.architectures) {
		if known <= capability && known/10 == capability/10 {
			return known, nil
		}
	}
	needed := "a later one"
	if since, ok := map[int]string{10: "12.8", 11: "13.0", 12: "12.8"}[capability/10]; ok {
		needed = since + " or later"
	}
	return 0, fmt.Errorf("NVRTC %s does not know sm_%d, which needs %s", VersionText(c.Version), capability, needed)
}

func lacksAGPU(handle uintptr) error {
	compiler := describeNVRTC(handle)
	_, err := compiler.ArchitectureFor(OldestCapability)
	count, _ := Count() // without a GPU there is none to suit
	for ordinal := range count {
		if g, failed := describe(ordinal); err == nil && failed == nil && g.Capability >= OldestCapability {
			_, err = compiler.ArchitectureFor(g.Capability)
		}
	}
	return err
}

// Compile returns the cubin of CUDA source, and the compiler's messages. It needs no GPU.
func Compile(source string, options ...string) (cubin []byte, log string, err error) {
	var program uintptr
	if err := nvrtcCreateProgram.call(uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(cString(source))), 0, 0, 0, 0); err != nil {
		return nil, "", err
	}
	defer func() { err = errors.Join(err, nvrtcDestroyProgram.call(uintptr(unsafe.Pointer(&program)))) }()
	fetch := func(sizeOf, get *function) ([]byte, error) {
		var size uint64
		if err := sizeOf.call(program, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
			return nil, err
		}
		data := make([]byte, size)
		return data, get.call(program, uintptr(unsafe.Pointer(&data[0])))
	}
	pointers := make([]*byte, len(options))
	for i, option := range options {
		pointers[i] = cString(option)
	}
	failure := nvrtcCompileProgram.call(program, uintptr(len(options)), uintptr(unsafe.Pointer(unsafe.SliceData(pointers))))
	messages, err := fetch(nvrtcGetProgramLogSize, nvrtcGetProgramLog)
	if log = goString(messages); failure != nil || err != nil {
		return nil, log, fmt.Errorf("%w\n%s", errors.Join(failure, err), log)
	}
	cubin, err = fetch(nvrtcGetCUBINSize, nvrtcGetCUBIN)
	return cubin, log, err
}
